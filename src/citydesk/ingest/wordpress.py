"""A WordPress site's posts, through its REST API."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import httpx
import pandas as pd
from tqdm import tqdm

from citydesk.errors import CitydeskError
from citydesk.ingest.markup import plain_text
from citydesk.ingest.web import StatusError, fetch, redact_url

MAX_PAGES = 2_000
PAGE_SIZE = 100  # the most that WordPress gives
API_RELATION = "https://api.w.org/"  # every page of a site links to its API under this name

_ROUTE = re.compile(r"(/wp-json|[?&]rest_route=)(?:/wp/v2(?:/([\w-]+))?)?/?(?=$|[?&])")
_POST_FIELDS = "id,link,status,date_gmt,title,excerpt,content,categories"

JsonObject = dict[str, Any]


def is_api(address: str) -> bool:
    return bool(_ROUTE.search(_unescaped(address)))


def read_posts(client: httpx.Client, address: str, newest_only: bool) -> pd.DataFrame:
    address = _unescaped(address)
    posts_url = _ROUTE.sub(lambda route: f"{route[1]}/wp/v2/{route[2] or 'posts'}", address)
    # In order of id, a post that is published meanwhile moves no other to another page.
    order = {"orderby": "modified"} if newest_only else {"orderby": "id", "order": "asc"}
    try:
        pages = _pages(client, posts_url, {"_fields": _POST_FIELDS, **order}, newest_only)
        posts = [_article(post) for post in pages]
        categories = _categories(client, address) if any(p["category"] for p in posts) else {}
        return pd.DataFrame(
            [post | _category_columns(post["category"], categories) for post in posts]
        )
    except (KeyError, TypeError, AttributeError):
        raise _not_wordpress(address) from None


def _unescaped(address: str) -> str:
    return re.sub("%2F", "/", address, flags=re.IGNORECASE)


def _pages(
    client: httpx.Client, url: str, params: dict[str, str], first_only: bool = False
) -> Iterator[JsonObject]:
    with tqdm(desc="Reading WordPress", unit=" pages", delay=2, leave=False) as bar:
        for number in range(1, MAX_PAGES + 2):
            paging = {"per_page": PAGE_SIZE, "page": number}
            try:
                content, response = fetch(client, url, params | paging)
            except StatusError as error:
                if error.status == 400 and number > 1:
                    return  # past the end
                raise
            records = _records(content, response)
            yield from records
            # A proxy may have removed the count. Then we read on until the pages run out.
            stated = response.headers.get("X-WP-TotalPages", "")
            bar.total = int(stated) if stated.isdecimal() else None
            bar.update()
            if first_only or not records or number >= (bar.total or number + 1):
                return
            if (bar.total or number) > MAX_PAGES:
                raise CitydeskError(
                    f"{redact_url(url)} has more than the limit of {MAX_PAGES * PAGE_SIZE:,} "
                    "posts. Add ?after=2026-01-01T00:00:00 to the address, with a date that suits."
                )


def _records(content: bytes, response: httpx.Response) -> list[JsonObject]:
    with suppress(ValueError):
        if isinstance(records := json.loads(content), list):
            return records
    raise _not_wordpress(str(response.url))


def _not_wordpress(address: str) -> CitydeskError:
    return CitydeskError(
        f"{redact_url(address)} did not answer with WordPress's JSON. "
        "Check that its REST API is open, or give the site's RSS feed."
    )


def _article(post: JsonObject) -> JsonObject:
    def text(field: str) -> str:
        return plain_text((post.get(field) or {}).get("rendered", ""))

    is_locked = (post.get("content") or {}).get("protected")
    return {
        "article_id": str(post["id"]),
        "url": post.get("link", ""),
        "title": text("title"),
        "subtitle": text("excerpt"),
        "body": text("content"),
        "published_at": post.get("date_gmt") or "",
        "status": "private" if is_locked else post.get("status", ""),
        "category": post.get("categories") or [],
    }


def _categories(client: httpx.Client, address: str) -> dict[int, JsonObject]:
    route = _ROUTE.search(address)
    assert route
    url = f"{address[: route.end(1)]}/wp/v2/categories"  # the posts' filters do not apply here
    return {c["id"]: c for c in _pages(client, url, {"_fields": "id,name,parent"})}


def _category_columns(numbers: list[int], categories: dict[int, JsonObject]) -> dict[str, str]:
    """The top of the deepest category's branch, the level below it, and all names as tags."""

    def name(number: int) -> str:
        return plain_text(categories[number]["name"]) if number in categories else str(number)

    def branch(number: int) -> list[int]:
        line = [number]
        while (parent := categories.get(line[0], {}).get("parent")) and parent not in line:
            line.insert(0, parent)
        return line

    filed = [number for number in numbers if name(number) != "Uncategorized"]
    deepest: list[int] = max(map(branch, filed), key=len, default=[])
    category, subcategory, *_ = (*map(name, deepest), "", "")
    return {"category": category, "subcategory": subcategory, "tags": "|".join(map(name, filed))}
