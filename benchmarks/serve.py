"""Recommendations a second over /v1, each followed by a durable impression and a durable click.

    python benchmarks/serve.py PROJECT [--workers 2] [--requests 8000] [--rate 500]

It starts `citydesk serve` on loopback with a store of its own, so the project is left as it was.
The end of the project's log is played again: first some to fill the live counts, and then
the timed part. Without --rate, each connection sends its next call as soon as the last is
answered. Prints one JSON object.
"""

import argparse
import json
import sys
from urllib.parse import urlencode

from http_load import TOKEN, WARM_UP, add_arguments, end_of_log, fill, measure, running_service
from pydantic_core import from_json

from citydesk.project.folder import Project

HEAD = f"HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {TOKEN}\r\n"
LENGTH = 10


def calls_for(click):
    query = urlencode({"k": LENGTH, **{k: v for k, v in click.items() if k != "article_id"}})
    return f"GET /v1/recommendations?{query} {HEAD}", json.dumps([click])


async def play(connection, calls):
    ask, click = calls
    answer = from_json(await connection.call("recommendation", ask))
    seen = f'[{{"list_id": "{answer["list_id"]}"}}]'
    receipts = (
        await connection.call("impression", f"POST /v1/impressions {HEAD}", seen),
        await connection.call("click", f"POST /v1/clicks {HEAD}", click),
    )
    if len(answer["articles"]) != LENGTH or any(from_json(r)["accepted"] != 1 for r in receipts):
        sys.exit(f"A list was short, or a row was not stored: {answer}, {receipts}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add_arguments(parser)
    parser.add_argument("--requests", type=int, default=8_000)
    args = parser.parse_args()
    project = Project.find(args.project)
    articles, earlier, timed = end_of_log(project, WARM_UP + args.requests)
    calls = [calls_for(click) for click in timed.drop(columns="time").to_dict("records")]
    with running_service(project, args.workers, args.store) as server:
        fill(server, articles, earlier)
        print(json.dumps(measure(server, play, calls, args)))


if __name__ == "__main__":
    main()
