"""Recommendations a second over HTTP, with a durable click posted after each.

    python benchmarks/serve.py PROJECT [--workers 2] [--connections 16] [--requests 30000]

It starts `citydesk serve` on loopback with a store of its own, so the project is left as it was.
The end of the project's log is played again under fresh ids: first a day of it, dated up to now,
to fill the live counts, and then the timed part. Each connection sends its next call as soon as
the last is answered. Prints one JSON object.
"""

import argparse
import asyncio
import json
import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlencode

import httpx
import numpy as np
import pandas as pd
import psutil
import uvloop

from citydesk.project.folder import Project

TOKEN = secrets.token_hex()
WARM_UP = 500


@contextmanager
def running_service(project, workers, store):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "citydesk.cli", "serve", f"--port={port}"]
    # The store goes beside the project, since a temporary folder may be in memory.
    with tempfile.TemporaryDirectory(dir=project.state) as folder:
        store = store or f"sqlite:///{folder}/store.db"
        variables = os.environ | {"CITYDESK_TOKEN": TOKEN, "CITYDESK_STORE": store}
        server = subprocess.Popen(
            [*command, f"--workers={workers}"],
            cwd=project.root,
            env=variables,
            stderr=subprocess.PIPE,
            text=True,
        )
        try:
            for _ in range(workers):
                if not any("startup complete" in line for line in server.stderr):
                    sys.exit("The service did not start. Run `citydesk serve` to see why.")
            time.sleep(0.5)
            yield port, psutil.Process(server.pid)
        finally:
            server.terminate()
            server.communicate()


def end_of_log(project, requests):
    """Articles, a day of clicks that ends now, and the clicks after it."""
    clicks = pd.read_parquet(project.clicks).drop_duplicates(["reader_id", "article_id"])
    if len(clicks) < 2 * requests:
        sys.exit(f"The log is too short. Use --requests {len(clicks) // 2 - WARM_UP} or fewer.")
    start = clicks["time"].iloc[-requests]
    shift = pd.Timestamp.now("UTC") - start
    clicks = clicks[clicks["time"] > start - pd.Timedelta(days=1)]
    clicks = clicks.astype(dict.fromkeys(clicks.columns.drop("time"), "str"))
    articles = pd.read_parquet(project.articles)
    articles = articles[articles["article_id"].isin(clicks["article_id"].unique())]
    articles = articles[["article_id", "category", "locality", "title", "published_at"]].assign(
        article_id="again-" + articles["article_id"],
        published_at=articles["published_at"].clip(upper=start) + shift,
    )
    clicks = clicks.assign(
        reader_id="again-" + clicks["reader_id"],
        article_id="again-" + clicks["article_id"],
        time=clicks["time"] + shift,
    )
    return articles, clicks[:-requests], clicks[-requests:].drop(columns="time")


def post_all(port, path, table, batch):
    for first in range(0, len(table), batch):
        rows = table[first : first + batch].to_json(orient="records", date_format="iso")
        httpx.post(
            f"http://127.0.0.1:{port}{path}",
            content=rows,
            headers={"Authorization": f"Bearer {TOKEN}"},
            timeout=60,
            trust_env=False,
        ).raise_for_status()


def calls_for(click):
    """Written out beforehand, so that the load generator takes little of the processor."""
    head = f"HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {TOKEN}\r\n"
    query = urlencode({"k": 10, **{k: v for k, v in click.items() if k != "article_id"}})
    body = json.dumps([click])
    ask = f"GET /v1/recommendations?{query} {head}\r\n"
    tell = f"POST /v1/clicks {head}Content-Length: {len(body)}\r\n\r\n{body}"
    return ask.encode(), tell.encode()


async def drive(port, pairs, connections):
    """Seconds for each recommendation and each click, and the number of wrong answers."""
    pending, seconds, failures = iter(pairs), ([], []), 0

    async def connection(number):
        nonlocal failures
        await asyncio.sleep(0.01 * number)  # one worker would accept the whole of a burst
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for pair in pending:
            for call, times, articles in zip(pair, seconds, (10, 0), strict=True):
                began = time.perf_counter()
                writer.write(call)
                head = await reader.readuntil(b"\r\n\r\n")
                length = head.partition(b"content-length: ")[2].partition(b"\r")[0]
                body = await reader.readexactly(int(length))
                times.append(time.perf_counter() - began)
                failures += head[9:12] != b"200" or body.count(b'"article_id"') != articles
        writer.close()

    await asyncio.gather(*map(connection, range(connections)))
    return *seconds, failures


def milliseconds(seconds):
    shares = {"p50": 0.5, "p90": 0.9, "p99": 0.99, "max": 1}
    return {name: round(1e3 * np.quantile(seconds, share), 1) for name, share in shares.items()}


def processor_seconds(server):
    return sum(sum(p.cpu_times()[:2]) for p in (server, *server.children(recursive=True)))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("project", type=Path)
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--connections", type=int, default=16)
    parser.add_argument("--requests", type=int, default=30_000)
    parser.add_argument("--store", help="the URL of an empty PostgreSQL database")
    args = parser.parse_args()
    project = Project.find(args.project)
    articles, earlier, timed = end_of_log(project, WARM_UP + args.requests)
    pairs = [calls_for(click) for click in timed.to_dict("records")]
    with running_service(project, args.workers, args.store) as (port, server):
        post_all(port, "/v1/articles", articles, 1_000)
        post_all(port, "/v1/clicks", earlier, 10_000)
        uvloop.run(drive(port, pairs[:WARM_UP], args.connections))
        began, spent = time.perf_counter(), processor_seconds(server)
        asked, told, failures = uvloop.run(drive(port, pairs[WARM_UP:], args.connections))
        elapsed, spent = time.perf_counter() - began, processor_seconds(server) - spent
    result = {
        "workers": args.workers,
        "connections": args.connections,
        "requests": len(asked),
        "readers": timed["reader_id"][WARM_UP:].nunique(),
        "recommendations_per_second": round(len(asked) / elapsed),
        "recommendation_ms": milliseconds(asked),
        "click_ms": milliseconds(told),
        "server_cpu_ms_per_pair": round(1e3 * spent / len(asked), 2),
        "failures": failures,
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
