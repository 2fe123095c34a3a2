"""What serve.py and box.py share: a service to measure, a log to play to it, and the client."""

import asyncio
import gc
import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import httpx
import numpy as np
import pandas as pd
import psutil
import uvloop

from citydesk.project.folder import Project
from citydesk.project.params import OVERRIDES

TOKEN = secrets.token_hex()
SITE = "https://news.example"
SETTINGS = ["retrain=false", "feed=null", "hosts=[]", f"origins=[{SITE}]", "proxies=[127.0.0.1]"]
KEPT_STATE = "reader_log", "reader_articles", "reader_summary", "tracking_identity", "id_file"
WARM_UP, EARLIER_CLICKS = 500, 30_000


class Server(NamedTuple):
    port: int
    process: psutil.Process
    store: str
    root: Path

    def cpu_seconds(self):
        processes = self.process, *self.process.children(recursive=True)
        return sum(sum(one.cpu_times()[:2]) for one in processes)


@contextmanager
def scratch_project(project):
    """The same champion and log, with a state of its own. /tmp may be in memory, so not there."""
    with tempfile.TemporaryDirectory(dir=project.state) as folder:
        scratch = Project(Path(folder))
        scratch.state.mkdir()
        for entry in project.root.iterdir():
            if entry != project.state:
                (scratch.root / entry.name).symlink_to(entry)
        for name in KEPT_STATE:
            if getattr(project, name).exists():
                shutil.copy2(getattr(project, name), getattr(scratch, name))
        yield scratch


@contextmanager
def running_service(project, workers=1, store=None):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "citydesk.cli", "serve", f"--port={port}"]
    with scratch_project(project) as scratch:
        store = store or f"sqlite:///{scratch.state}/store.db"
        settings = json.dumps(["data.articles=null", *(f"serving.{one}" for one in SETTINGS)])
        variables = {"CITYDESK_TOKEN": TOKEN, "CITYDESK_STORE": store, OVERRIDES: settings}
        process = subprocess.Popen(
            [*command, f"--workers={workers}"],
            cwd=scratch.root,
            env=os.environ | variables,
            stderr=subprocess.PIPE,
            text=True,
        )
        try:
            for _ in range(workers):
                if not any("startup complete" in line for line in process.stderr):
                    sys.exit("The service did not start. Run `citydesk serve` to see why.")
            time.sleep(0.5)
            yield Server(port, psutil.Process(process.pid), store, scratch.root)
        finally:
            process.terminate()
            process.communicate()


def add_arguments(parser):
    parser.add_argument("project", type=Path)
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--connections", type=int, help="16, or 128 with --rate")
    parser.add_argument("--rate", type=float, help="arrivals a second, in place of flat out")
    parser.add_argument("--store", help="the URL of an empty PostgreSQL database")


def end_of_log(project, requests):
    """Under fresh ids: a day's articles, some clicks that end now, and the clicks after those."""
    clicks = pd.read_parquet(project.clicks).drop_duplicates(["reader_id", "article_id"])
    if len(clicks) < 2 * requests:
        sys.exit(f"The log is too short. Ask for {len(clicks) // 2 - WARM_UP} or fewer.")
    start = clicks["time"].iloc[-requests]
    shift = pd.Timestamp.now("UTC") - start
    clicks = clicks[clicks["time"] > start - pd.Timedelta(days=1)]
    clicks = clicks.astype(dict.fromkeys(clicks.columns.drop("time"), "str"))
    articles = pd.read_parquet(project.articles)
    articles = articles[articles["article_id"].isin(clicks["article_id"].unique())]
    articles = articles[["article_id", "category", "locality", "title", "published_at"]].assign(
        article_id="again-" + articles["article_id"],
        locality=articles["locality"].replace("", "nonlocal"),  # or labelling would be timed too
        published_at=articles["published_at"].clip(upper=start) + shift,
    )
    clicks = clicks.assign(
        reader_id="again-" + clicks["reader_id"],
        article_id="again-" + clicks["article_id"],
        time=clicks["time"] + shift,
    )
    return articles, clicks[:-requests][-EARLIER_CLICKS:], clicks[-requests:]


def fill(server, articles, clicks):
    headers, url = {"Authorization": f"Bearer {TOKEN}"}, f"http://127.0.0.1:{server.port}/v1"
    with httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=False) as site:
        for path, table, batch in (("articles", articles, 1_000), ("clicks", clicks, 10_000)):
            for first in range(0, len(table), batch):
                rows = table[first : first + batch].to_json(orient="records", date_format="iso")
                site.post(path, content=rows).raise_for_status()
    time.sleep(0.5)  # for the other workers


class Connection(asyncio.Protocol):
    """Bare HTTP, so that the load generator takes little of the processor."""

    def __init__(self, seconds):
        self.seconds, self.received, self.answer = seconds, b"", None
        self.loop = asyncio.get_running_loop()
        self.due = None  # a call that is sent late is timed from here

    def connection_made(self, transport):
        self.transport = transport

    def connection_lost(self, error):
        if self.answer and not self.answer.done():
            self.answer.set_exception(ConnectionError("The service hung up."))

    def data_received(self, data):
        self.received += data
        head, has_head, body = self.received.partition(b"\r\n\r\n")
        length = head.partition(b"content-length: ")[2].partition(b"\r")[0]
        if has_head and len(body) == int(length or 0):
            self.received = b""
            self.answer.set_result((int(head[9:12]), body))

    async def call(self, name, head, body=""):
        """`head` is the request line and the headers, and `body` is ASCII."""
        began, self.due = self.due or time.perf_counter(), None
        self.answer = self.loop.create_future()
        self.transport.write(f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode())
        status, answer = await self.answer
        self.seconds[name].append(time.perf_counter() - began)
        if status >= 300:
            sys.exit(f"A {name} was answered with {status}: {answer.decode()}")
        return answer


def measure(server, play, arrivals, args):
    """Await `play(connection, arrival)` for each. The first few only warm the service up."""
    connections = args.connections or (128 if args.rate else 16)
    gc.freeze()  # a collection here would pass for a pause of the service
    seconds, elapsed, spent = uvloop.run(_run(server, play, arrivals, connections, args.rate))
    timed = len(arrivals) - WARM_UP
    return {
        "workers": args.workers,
        "connections": connections,
        "timed": timed,
        "per_second": round(timed / elapsed),
        **{f"{name}_ms": _milliseconds(times) for name, times in seconds.items()},
        "server_cpu_ms_each": round(1e3 * spent / timed, 3),
    }


async def _run(server, play, arrivals, count, rate):
    seconds, connections, loop = defaultdict(list), [], asyncio.get_running_loop()
    for _ in range(count):
        connections.append(Connection(seconds))
        await loop.create_connection(lambda: connections[-1], "127.0.0.1", server.port)
        await asyncio.sleep(0.01)  # one worker would accept the whole of a burst
    await _drive(connections, play, arrivals[:WARM_UP], rate)
    seconds.clear()
    spent, began = server.cpu_seconds(), time.perf_counter()
    await _drive(connections, play, arrivals[WARM_UP:], rate)
    elapsed, spent = time.perf_counter() - began, server.cpu_seconds() - spent
    for connection in connections:
        connection.transport.close()
    return seconds, elapsed, spent


async def _drive(connections, play, arrivals, rate):
    """At a rate, they arrive at random, whether or not the service keeps up."""
    gaps = np.random.default_rng(0).exponential(1 / (rate or np.inf), len(arrivals))
    pending = zip((time.perf_counter() + gaps.cumsum()).tolist(), arrivals, strict=True)

    async def keep_busy(connection):
        for due, arrival in pending:
            if rate:
                await asyncio.sleep(due - time.perf_counter())
                connection.due = min(due, time.perf_counter())
            await play(connection, arrival)

    await asyncio.gather(*map(keep_busy, connections))


def _milliseconds(seconds):
    shares = {"p50": 0.5, "p90": 0.9, "p99": 0.99, "max": 1}
    return {name: round(1e3 * np.quantile(seconds, share), 1) for name, share in shares.items()}
