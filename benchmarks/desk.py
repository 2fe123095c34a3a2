"""The desk's pages, `ab show` and `stats`, on a large archive and a full store.

    python benchmarks/desk.py PROJECT [--articles 200000] [--views 10000000] [--workers 1]

It serves a scratch copy of the project. While an editor loads one page again and again, a site asks
for a list every 10 ms, and those are timed too. Last, it times how long a pin takes to reach every
worker.
"""

import argparse
import asyncio
import json
import os
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
from box import with_pages
from full_store import fill_store
from http_load import TOKEN, end_of_log, fill, running_service
from lxml import html
from measure import CITYDESK, Run, command_row, show

from citydesk.project.folder import Project

PAGES = {
    "Now": "",
    "Now, under a story": "?under=old-7",
    "Now, a search that finds nothing": "?find=zzzz",
    "Results": "/results",
    "Labels": "/labels",
    "Health": "/health",
    "Changes": "/changes",
}
LOADS, CONNECTIONS = 20, 16


def archive(size, random):
    hours = pd.to_timedelta(random.uniform(24, 20 * 365 * 24, size), "h")
    return pd.DataFrame(
        {
            "article_id": [f"old-{number}" for number in range(size)],
            "title": "",
            "category": random.choice([f"section-{number}" for number in range(30)], size),
            "locality": random.choice(["local", "nonlocal"], size),
            "published_at": pd.Timestamp.now("UTC") - hours,
        }
    )


def client(server):
    url, headers = f"http://127.0.0.1:{server.port}", {"Authorization": f"Bearer {TOKEN}"}
    return httpx.AsyncClient(base_url=url, headers=headers, timeout=120, trust_env=False)


async def timed(site, path):
    began = time.perf_counter()
    (await site.get(path)).raise_for_status()
    return 1000 * (time.perf_counter() - began)


async def submit(editor, page, path, **fields):
    token = html.fromstring((await editor.get(page)).text).forms[0].fields["csrf_token"]
    assert (await editor.post(path, data={"csrf_token": token, **fields})).status_code == 303


async def lists_during(site, work):
    task, times = asyncio.create_task(work), []
    while not task.done():
        times.append(await timed(site, "/v1/recommendations?k=4"))
        await asyncio.sleep(0.01)
    return task.result(), "{:.1f} / {:.1f} / {:.1f}".format(*np.percentile(times, [50, 99, 100]))


async def time_pages(editor, site):
    async def loads(path):
        times = []
        for _ in range(LOADS):
            times.append(await timed(editor, f"/desk{path}"))
            await asyncio.sleep(0.2)
        return times

    print(f"{'In ms':34}{'first':>8}{'median':>8}{'slowest':>8}  lists: p50 / p99 / slowest")
    await timed(site, "/v1/recommendations?reading=old-7")  # builds the index of headlines
    print(f"{'No editor':58}  {(await lists_during(site, asyncio.sleep(5)))[1]}")
    for name, path in PAGES.items():
        (first, *later), lists = await lists_during(site, loads(path))
        print(f"{name:34}{first:8.0f}{np.median(later):8.0f}{max(later):8.0f}  {lists}")


async def time_a_pin(editor, sites):
    async def shown(site):
        while '"old-9"' not in (await site.get("/v1/recommendations?k=1")).text:
            await asyncio.sleep(0.01)

    for site in sites:
        await timed(site, "/v1/recommendations?reading=old-7")
    until = f"{datetime.now(UTC) + timedelta(days=2):%Y-%m-%dT%H:%M}"
    await submit(editor, "/desk/changes", "/desk/pin", story="old-9", until=until)
    began = time.perf_counter()
    await asyncio.gather(*map(shown, sites))
    print(f"A pin is on {len(sites)} connections after {time.perf_counter() - began:.2f} s.")


async def time_desk(server):
    editor, *sites = (client(server) for _ in range(CONNECTIONS + 1))
    await submit(editor, "/desk/login", "/desk/login", password=TOKEN)
    await time_pages(editor, sites[0])
    await time_a_pin(editor, sites)


def commands(server, views):
    os.environ["CITYDESK_STORE"] = server.store
    result = json.loads(Run([CITYDESK, "ab", "show", "--json"], server.root).output)
    assert sum(arm["views"] for arm in result["arms"].values()) == views
    for line in ("ab show", "stats --days 42"):
        work = f"citydesk {line}, on {views:,} boxes seen"
        yield command_row(work, [CITYDESK, *line.split()], server.root, repeats=3)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("project", type=Path)
    parser.add_argument("--articles", type=int, default=200_000, help="added to the project's")
    parser.add_argument("--views", type=int, default=10_000_000)
    parser.add_argument("--workers", type=int, default=1)
    args = parser.parse_args()
    project, random = Project.find(args.project), np.random.default_rng(0)
    articles, clicks, _ = end_of_log(project, 1)
    articles = with_pages(pd.concat([articles, archive(args.articles, random)]), random)
    with tempfile.TemporaryDirectory(dir=project.state) as folder:
        fill_store(store := Path(folder, "store.db"), args.views)
        with running_service(project, args.workers, f"sqlite:///{store}") as server:
            fill(server, articles, clicks)
            asyncio.run(time_desk(server))
            show(commands(server, args.views))


if __name__ == "__main__":
    main()
