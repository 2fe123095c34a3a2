"""Serve a site from nothing and let it train itself, with the memory of all its processes.

    python benchmarks/first_day.py FOLDER CLICKS.parquet ARTICLES.parquet

FOLDER must be new. The log is dated up to now and posted in two parts, the second twice the first.
So one run takes place beside the starter, and the next beside a champion.
"""

import json
import queue
import re
import subprocess
import sys
import threading
import time
from pathlib import Path

import httpx
import pandas as pd
from measure import CITYDESK, Memory, Row, Run, duration, show

BATCH = 10_000
IDLE_SECONDS = 20  # with no run under way, after which none is due and the champion is served


def rows(folder, clicks, articles):
    shift = pd.Timestamp.now("UTC") - pd.to_datetime(clicks["time"], utc=True).max()
    for table, column in ((clicks, "time"), (articles, "published_at")):
        if column in table:
            table[column] = pd.to_datetime(table[column], utc=True) + shift
    folder.mkdir()
    articles.to_parquet(folder / "articles.parquet")
    init = Run([CITYDESK, "init", ".", "--articles", "articles.parquet"], folder)
    yield Row("citydesk init", duration(init.seconds), init.memory.peak_mb())
    started, command = time.perf_counter(), [CITYDESK, "serve", "--port=0"]
    server = subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True)
    try:
        with Memory(server.pid) as memory, connect(server, folder) as site:
            listed = len(answer(site)["articles"])
            took = duration(time.perf_counter() - started)
            yield Row(f"From `serve` to a list of {listed}", took, memory.peak_mb())
            lines = queue.Queue()
            threading.Thread(target=lambda: [*map(lines.put, server.stderr)], daemon=True).start()
            for start, end in ((0, len(clicks) // 3), (len(clicks) // 3, len(clicks))):
                post(site, clicks[start:end])
                yield from runs(lines, memory, end)
                serving = f"version {answer(site)['model_version']}"
                idle = memory.peak_mb(time.perf_counter() - IDLE_SECONDS / 4)
                yield Row("The service alone, afterwards", serving, idle)
            yield Row("All of it", duration(time.perf_counter() - started), memory.peak_mb())
    finally:
        server.terminate()
        server.wait()


def connect(server, folder):
    for line in server.stderr:
        if address := re.search(r"running on (http\S+)", line):
            token = (folder / ".citydesk/token").read_text().strip()
            headers = {"Authorization": f"Bearer {token}"}
            return httpx.Client(base_url=address[1], headers=headers, timeout=60, trust_env=False)
    sys.exit("The service did not start. Run `citydesk serve` to see why.")


def answer(site):
    return site.get("/v1/recommendations").raise_for_status().json()


def post(site, clicks):
    for start in range(0, len(clicks), BATCH):
        batch = clicks[start : start + BATCH].to_json(orient="records", date_format="iso")
        site.post("/v1/clicks", json=json.loads(batch)).raise_for_status()


def runs(lines, memory, posted):
    began = None
    while True:
        try:
            line = lines.get(timeout=None if began else IDLE_SECONDS)
        except queue.Empty:
            return
        if "WARNING" in line:
            sys.exit(line)
        if "Retraining." in line:
            began = time.perf_counter()
        elif began and re.search("Retraining has ended|too small", line):
            took = duration(time.perf_counter() - began)
            yield Row(
                f"A run beside the service, {posted:,} clicks posted", took, memory.peak_mb(began)
            )
            began = None


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    log, table = map(pd.read_parquet, sys.argv[2:])
    show(rows(Path(sys.argv[1]), log.sort_values("time"), table))
