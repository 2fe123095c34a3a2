"""How long `citydesk serve` takes to answer, with an empty store and with a full one.

    python benchmarks/restart.py PROJECT [--clicks 2000000]

It works in a copy. The project's log is stored again and again under fresh ids, ending now, with
no run in between. The service then runs for two minutes, and is killed with SIGKILL.
"""

import argparse
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import httpx
import pandas as pd
from memory import again

from citydesk.data.tables import NEVER, microseconds
from citydesk.project.folder import Project
from citydesk.store.rows import StoredClick, Writes
from citydesk.store.store import Store

PAGE, LIFE_SECONDS = 50_000, 120


@contextmanager
def service(project):
    """Gives the seconds until its first answer."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "citydesk.cli", "serve", f"--port={port}"]
    started = time.perf_counter()
    server = subprocess.Popen(command, cwd=project.root, stderr=subprocess.DEVNULL)
    try:
        while server.poll() is None:
            with suppress(httpx.TransportError):
                httpx.get(f"http://127.0.0.1:{port}/healthz", timeout=None, trust_env=False)
                break
            time.sleep(0.2)
        else:
            sys.exit("The service did not start. Run `citydesk serve` to see why.")
        yield time.perf_counter() - started
    finally:
        server.kill()
        server.wait()


def start_seconds(project):
    with service(project) as seconds:
        return seconds


def fill(project, total):
    clicks = pd.read_parquet(project.reader_log).drop_duplicates(["reader_id", "article_id"])
    clicks, articles = clicks[-total:], pd.read_parquet(project.reader_articles)
    first, last = clicks["time"].iloc[[0, -1]]
    rounds, span = -(-total // len(clicks)), last - first + pd.Timedelta(seconds=1)
    with closing(Store(project.store)) as store:
        for number in range(rounds):
            shift = pd.Timestamp.now("UTC") - last - (rounds - 1 - number) * span
            store.write(Writes(articles=stored_articles(again(articles, f"{number}-", shift))))
            own = again(clicks[: total - number * len(clicks)], f"{number}-", shift)
            for start in range(0, len(own), PAGE):
                store.write(Writes(stored_clicks(own[start : start + PAGE])))


def stored_articles(articles):
    times = [
        None if time == NEVER else time for time in microseconds(articles["published_at"]).tolist()
    ]
    rows = articles[["article_id", "category", "title"]].assign(label="").to_dict("records")
    return [row | {"published_at": time} for row, time in zip(rows, times, strict=True)]


def stored_clicks(clicks):
    context = clicks.drop(columns=["reader_id", "article_id", "time"]).astype("str").fillna("")
    columns = clicks["reader_id"], clicks["article_id"], microseconds(clicks["time"]).tolist()
    return list(map(StoredClick, *columns, context.to_dict("records"), strict=True))


def main(root, clicks):
    with tempfile.TemporaryDirectory() as folder:
        project = Project(shutil.copytree(root, Path(folder, "copy"), symlinks=True))
        start_seconds(project)  # warms the caches
        empty = start_seconds(project)
        fill(project, clicks)
        with service(project) as replayed:
            time.sleep(LIFE_SECONDS)
        restarted = start_seconds(project)
        print(f"Empty store: {empty:.1f} s")
        print(f"{clicks:,} clicks, all replayed: {replayed:.1f} s ({replayed / empty:.2f} times)")
        print(f"After the kill: {restarted:.1f} s ({restarted / empty:.2f} times)")
        print(f"Snapshot: {project.snapshot.stat().st_size / 1e6:.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("project", type=Path)
    parser.add_argument("--clicks", type=int, default=2_000_000)
    args = parser.parse_args()
    main(args.project.resolve(), args.clicks)
