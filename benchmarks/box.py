"""Page views a second over /box, each stored, with its list and its impression.

    python benchmarks/box.py PROJECT [--workers 2] [--rate 1000] [--click-share 1] [--ab-test]

As serve.py, but the readers call as the script does, each from an address of their own behind a
proxy. Three in ten have consented. A view names the story before it in its visit as its referrer.
Stories with no headline get a made-up one. At the end it counts the store's rows.
"""

import argparse
import json
import sys
import time
from collections import Counter
from contextlib import closing
from ipaddress import IPv4Address
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa
from http_load import SITE, WARM_UP, add_arguments, end_of_log, fill, measure, running_service
from pydantic_core import from_json

from citydesk.data.tables import now
from citydesk.evaluation.ab.design import ALL_BOXES, ABTest
from citydesk.project.folder import Project
from citydesk.serving.box.limits import BOX_CLICKS
from citydesk.store import schema
from citydesk.store.ab_tests import start_test
from citydesk.store.store import Store
from citydesk.stream.events import VISIT_GAP
from citydesk.tracking.registry import CHAMPION, Registry

CONSENTING = 0.3
HEADERS = (
    "Host: recs.example\r\n"
    "User-Agent: Mozilla/5.0 (Linux; Android 10; K) AppleWebKit/537.36 (KHTML, like Gecko) "
    "Chrome/{chrome}.0.0.0 Mobile Safari/537.36\r\n"
    "Accept: */*\r\nAccept-Encoding: gzip, deflate, br, zstd\r\nAccept-Language: en-US,en;q=0.9\r\n"
    "Content-Type: text/plain;charset=UTF-8\r\nOrigin: {site}\r\nReferer: {site}/\r\n"
    "Sec-Fetch-Dest: empty\r\nSec-Fetch-Mode: cors\r\nSec-Fetch-Site: cross-site\r\n"
    "X-Forwarded-For: {address}\r\nX-Forwarded-Host: recs.example\r\nX-Forwarded-Proto: https\r\n"
)


class PageView(NamedTuple):
    head: str
    body: str
    clicks: bool  # in its box
    rows: list[tuple]  # the reader and the story of each click that it leaves in the store


def with_pages(articles, random):
    words = ["".join(letters) for letters in random.choice([*"abcdeilmnoprstu"], (20_000, 6))]
    often = 1 / np.arange(10, len(words) + 10)
    made_up = [
        " ".join(row) for row in random.choice(words, (len(articles), 8), p=often / sum(often))
    ]
    urls = [f"{SITE}/news/{n}/{title.replace(' ', '-')}/" for n, title in enumerate(made_up)]
    titles = articles["title"].where(articles["title"] != "", made_up)
    return articles.assign(title=titles, url=urls, image=[f"{url}photo.jpg" for url in urls])


def page_views(clicks, urls, click_share, random):
    readers, latest, clicked = {}, {}, Counter()
    for view, click in enumerate(clicks.itertuples()):
        if click.reader_id not in readers:
            address, chrome = IPv4Address("10.0.0.1") + len(readers), random.integers(120, 140)
            head = "HTTP/1.1\r\n" + HEADERS.format(chrome=chrome, site=SITE, address=address)
            consents = random.random() < CONSENTING
            readers[click.reader_id] = head, random.bytes(16).hex() if consents else None
        (head, reader), url = readers[click.reader_id], urls[click.article_id]
        moment, (before, then) = click.time.value // 1000, latest.get(click.reader_id, ("", 0))
        latest[click.reader_id], before = (url, moment), before * (moment - then < VISIT_GAP)
        body = {"url": url, "referrer": before or "https://www.google.com/", "reader": reader}
        rows = [(reader or view, story) for story in (before, url) if story]
        body = json.dumps(body | {"boxes": ["default"]})
        # The service counts no more than this from one address.
        has_room = clicked[click.reader_id] < BOX_CLICKS.daily - 1
        clicked[click.reader_id] += (clicks_box := random.random() < click_share and has_room)
        yield PageView(head, body, clicks_box, rows)


async def play(connection, view):
    answer = await connection.call("view", f"POST /box/view {view.head}", view.body)
    (box,) = from_json(answer)["boxes"]
    if not box["articles"]:
        sys.exit("A box was empty.")
    named = f'"list_id": "{box["list_id"]}"'
    await connection.call("seen", f"POST /box/seen {view.head}", f"{{{named}}}")
    if view.clicks:
        await connection.call("click", f"POST /box/click {view.head}", f'{{{named}, "place": 1}}')


def start_even_test(project, store):
    """Both arms are the champion, so that only the test's own cost shows."""
    number = Registry.of(project, project.params.tracking).version_of(CHAMPION)
    start_test(store, ABTest("cost", ALL_BOXES, [CHAMPION, number], [0.5, 0.5], 20_000, now()))


def stored_rows(store):
    counts = sa.select(sa.func.count())
    queries = {
        "views": counts.select_from(schema.clicks),
        "lists": counts.select_from(schema.lists),
        "list_clicks": counts.select_from(schema.list_clicks),
        "lists_in_test": counts.where(schema.lists.c.test != ""),
    }
    with store.transaction() as db:
        return {name: db.scalar(query) for name, query in queries.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add_arguments(parser)
    parser.add_argument("--views", type=int, default=12_000)
    parser.add_argument("--click-share", type=float, default=0.03, help="of the boxes")
    parser.add_argument("--ab-test", action="store_true", help="while a test is running")
    args = parser.parse_args()
    project, random = Project.find(args.project), np.random.default_rng(0)
    articles, earlier, timed = end_of_log(project, WARM_UP + args.views)
    articles = with_pages(articles, random)
    urls = dict(zip(articles["article_id"], articles["url"], strict=True))
    views = list(page_views(timed, urls, args.click_share, random))
    with (
        running_service(project, args.workers, args.store) as server,
        closing(Store(server.store)) as store,
    ):
        if args.ab_test:
            start_even_test(project, store)
        fill(server, articles, earlier)
        before, result = stored_rows(store), measure(server, play, views, args)
        time.sleep(1)  # for the rows that nobody waits for
        stored = {name: count - before[name] for name, count in stored_rows(store).items()}
    print(json.dumps(result | {"stored": stored}))
    sent = {
        "views": len({row for view in views for row in view.rows}),
        "lists": len(views),
        "list_clicks": sum(view.clicks for view in views),
        "lists_in_test": len(views) * args.ab_test,
    }
    if stored != sent:
        sys.exit(f"The store should have gained {sent}.")


if __name__ == "__main__":
    main()
