"""A WordPress site's posts, through its REST API."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import batched, chain, count
from typing import Any, NamedTuple
from urllib.parse import urljoin

import httpx
import pandas as pd
from tqdm import tqdm

from citydesk.data.tables import is_unpublished, timestamp, web_address
from citydesk.errors import CitydeskError
from citydesk.ingest.html_tree import linked, parse_html
from citydesk.ingest.markup import plain_text
from citydesk.ingest.summary import ArticleSummary
from citydesk.ingest.web import StatusError, connect, fetch, host_of, redact_url
from citydesk.ingest.wordpress_categories import WordPressCategory, category_columns

MAX_PAGES = 2_000
PAGE_SIZE = 100  # the most that WordPress gives
POLL_SIZE = 20
MODIFIED = "modified_gmt"
API_RELATION = "https://api.w.org/"  # every page of a site links to its API under this name

_ROUTE = re.compile(r"(/wp-json|[?&]rest_route=)(?:/wp/v2(?:/([\w-]+))?)?/?(?=$|[?&])")
_WHOLE_POSTS = {
    "_fields": "id,link,status,date_gmt,modified_gmt,title,excerpt,content,categories,meta,"
    "_links,_embedded",  # WordPress embeds only what it also links to
    "_embed": "wp:featuredmedia",
}
_STATE = "id,link,status,excerpt,content.protected"
_FILTER = re.compile(r"(?:modified_)?(?:after|before)|categories|tags|author|search|sticky|offset")
# In order of id, a post that is published meanwhile moves no other to another page.
_BY_ID = {"orderby": "id", "order": "asc"}

JsonObject = dict[str, Any]
ApiQuery = Mapping[str, str | int]


class PostState(NamedTuple):
    is_published: bool
    url: str  # empty if WordPress does not show the post


def is_api(address: str) -> bool:
    return bool(_ROUTE.search(_unescaped(address)))


def linked_api(content: bytes, response: httpx.Response) -> str | None:
    """The API that a web page names. A page cache may keep the <link> tag and lose the header."""
    # A WordPress feed links to the API too, but then the feed is what was asked for.
    if "html" not in response.headers.get("Content-Type", ""):
        return None
    page = str(response.url)
    if is_api(api := response.links.get(API_RELATION, {}).get("url", "")):
        return urljoin(page, api)
    tagged = filter(is_api, linked(parse_html(content), API_RELATION, page))
    return next((api for api in tagged if host_of(api) == host_of(page)), None)


def find_api(address: str) -> str | None:
    if is_api(address):
        return address
    with connect() as client:
        return linked_api(*fetch(client, address))


def post_states(api: str, ids: Sequence[str], published: Sequence[str]) -> dict[str, PostState]:
    with connect() as client:
        return WordPressApi(client, api, ArticleSummary()).states(ids, published)


class WordPressApi:
    def __init__(self, client: httpx.Client, address: str, summary: ArticleSummary) -> None:
        self._client, self._summary = client, summary
        address = _unescaped(address)
        route = _ROUTE.search(address)
        assert route
        root = f"{address[: route.end(1)]}/wp/v2"
        self._posts_url = f"{root}/{route[2] or 'posts'}{address[route.end() :]}"
        self._categories_url = f"{root}/categories"  # the posts' filters do not apply here

    def all_posts(self) -> pd.DataFrame:
        return self._table(self._pages(self._posts_url, _WHOLE_POSTS | _BY_ID))

    def latest_posts(self, since: int | None = None) -> pd.DataFrame:
        """The last to be modified, and when. With `since`, all that changed after that time."""
        if since is None:
            return self._table(self._first_page("modified", PAGE_SIZE), [MODIFIED])
        # A scheduled post goes live without being modified, so the newest by date are read too.
        changed = chain(
            self._after(since, "modified", "modified_after"), self._after(since, "date", "after")
        )
        return self._table(changed, [MODIFIED]).drop_duplicates("article_id", keep="last")

    def states(self, ids: Sequence[str], published: Sequence[str]) -> dict[str, PostState]:
        """A site in trouble may find nothing, so it is also asked for `published` posts.

        The posts that it gave no credible answer for are left out.
        """
        url = httpx.URL(self._posts_url)
        unfiltered = [(k, v) for k, v in url.params.multi_items() if not _FILTER.match(k)]
        states, size = dict[str, PostState](), PAGE_SIZE - len(published)
        for batch in batched(ids, size, strict=False):
            asked = dict.fromkeys([*batch, *published], PostState(False, ""))
            params = {"include": ",".join(asked), "_fields": _STATE, **_BY_ID}
            found: dict[str, PostState] = {}
            for post in self._pages(str(url.copy_with(params=unfiltered)), params):
                if (name := str(post["id"])) not in asked or name in found:
                    return {}  # a cache that ignores the question
                found[name] = PostState(not is_unpublished(_status(post)), post.get("link", ""))
            if found:
                states |= asked | found
        return states

    def _first_page(self, order: str, size: int) -> list[JsonObject]:
        return self._page(self._posts_url, {**_WHOLE_POSTS, "orderby": order, "per_page": size})[0]

    def _after(self, since: int, order: str, parameter: str) -> Iterator[JsonObject]:
        yield from (posts := self._first_page(order, POLL_SIZE))
        moment = f"{timestamp(since):%Y-%m-%dT%H:%M:%S}"
        if len(posts) >= POLL_SIZE and (posts[-1].get(f"{order}_gmt") or "") > moment:
            # Posts of one second come in no fixed order, so paging by time could skip some.
            yield from self._pages(
                self._posts_url, _WHOLE_POSTS | _BY_ID | {parameter: f"{moment}Z"}
            )

    def _table(self, posts: Iterable[JsonObject], extra: Sequence[str] = ()) -> pd.DataFrame:
        try:
            rows: list[JsonObject] = [
                _article(post) | {name: post.get(name) for name in extra} for post in posts
            ]
            categories = self._categories() if any(row["category"] for row in rows) else {}
            return pd.DataFrame([r | category_columns(r["category"], categories) for r in rows])
        except KeyError, TypeError, AttributeError:
            raise _not_wordpress(self._posts_url) from None

    def _categories(self) -> dict[int, WordPressCategory]:
        try:
            found = self._pages(self._categories_url, {"_fields": "id,name,parent"})
            return {
                c["id"]: WordPressCategory(plain_text(c["name"]), c.get("parent", 0)) for c in found
            }
        except StatusError as error:
            if error.status not in (401, 403, 404):  # what security plugins answer
                raise
            refusal = f"{redact_url(self._categories_url)} answered {error.status}"
            self._summary.note([f"{refusal}, so the posts have no categories. Open that address."])
            return {}

    def _page(self, url: str, params: ApiQuery) -> tuple[list[JsonObject], int]:
        """The records, and the count of pages. That is 0 where a proxy has removed it."""
        content, response = fetch(self._client, url, params)
        stated = response.headers.get("X-WP-TotalPages", "")
        return _records(content, url), int(stated) if stated.isdecimal() else 0

    def _pages(self, url: str, params: ApiQuery) -> Iterator[JsonObject]:
        name, total = redact_url(url), 0
        with tqdm(
            desc="Reading WordPress", unit=" pages", delay=2, leave=False, disable=None
        ) as bar:
            for number in count(1):
                paging = {"per_page": PAGE_SIZE, "page": number}
                try:
                    records, stated = self._page(url, {**params, **paging})
                except StatusError as error:
                    if error.status != 400 or number == 1:
                        raise
                    if not total:
                        return  # past the end
                    raise _ends_early(name, number, total, "answered 400") from None
                yield from records
                total = stated or total
                bar.total = total or None
                bar.update()
                if not records and total >= number:
                    if total == number:
                        raise _ends_early(name, number, total, "is empty")
                    # WordPress counts the posts before a plugin hides some of them.
                    self._summary.note([f"{name} gave an empty page, so posts may be missing."])
                elif not records or 0 < total <= number:
                    return
                if (total or number) > MAX_PAGES:
                    raise CitydeskError(
                        f"{name} has more than the limit of {MAX_PAGES * PAGE_SIZE:,} posts. "
                        "Add ?after=2026-01-01T00:00:00 to the address, with a date that suits."
                    )


def _unescaped(address: str) -> str:
    return re.sub("%2F", "/", address, flags=re.IGNORECASE)


def _records(content: bytes, url: str) -> list[JsonObject]:
    text = content.decode("utf-8-sig", errors="replace")
    try:
        records = json.loads(text)
    except json.JSONDecodeError as error:
        is_after = error.msg == "Extra data" and text.lstrip().startswith("[")
        raise _not_wordpress(url, text[error.pos :] if is_after else text) from None
    if not isinstance(records, list):
        raise _not_wordpress(url, text)
    return records


def _not_wordpress(url: str, stray: str = "") -> CitydeskError:
    quote = " ".join(stray[:200].split())
    return CitydeskError(
        f"{redact_url(url)} did not answer with WordPress's JSON"
        + (f" alone. It sent {quote!r}" if quote else "")
        + ". Check that its REST API is open and that no plugin writes into it, "
        "or give the site's RSS feed."
    )


def _ends_early(name: str, number: int, total: int, fault: str) -> CitydeskError:
    return CitydeskError(
        f"{name} promises {total:,} pages (X-WP-TotalPages), but page {number:,} {fault}. "
        "Try again, or check the site's cache and firewall."
    )


def _article(post: JsonObject) -> JsonObject:
    def text(field: str) -> str:
        return plain_text((post.get(field) or {}).get("rendered", ""))

    media = (post.get("_embedded") or {}).get("wp:featuredmedia") or [{}]
    return {
        "article_id": str(post["id"]),
        "url": post.get("link", ""),
        "title": text("title"),
        "subtitle": text("excerpt"),
        "body": text("content"),
        "image": web_address(media[0].get("source_url") or ""),
        "paywalled": _is_paywalled(post.get("meta") or {}),
        "published_at": post.get("date_gmt") or "",
        "status": _status(post),
        "category": post.get("categories") or [],
    }


def _status(post: JsonObject) -> str:
    is_locked = any((post.get(field) or {}).get("protected") for field in ("content", "excerpt"))
    return "private" if is_locked else post.get("status", "")


def _is_paywalled(meta: JsonObject) -> bool | None:
    """WordPress has no paywall of its own. Jetpack's shows in the API."""
    access = meta.get("_jetpack_newsletter_access")
    return None if access is None else access not in ("", "everybody")
