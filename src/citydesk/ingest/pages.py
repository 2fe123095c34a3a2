"""What a canonical URL alone tells about a page."""

import re
from calendar import monthrange
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from statistics import median_low
from time import strptime
from typing import NamedTuple

import numpy as np
import pandas as pd

from citydesk.data.arrays import Array
from citydesk.data.slugs import stable_id
from citydesk.data.tables import DAY, NEVER, SECOND, timestamps
from citydesk.data.urls import as_link, is_url, parse_url, split_host
from citydesk.ingest.formats.table import name_key

MIN_READERS = 3  # of a page that no source lists, before it counts as a story

_USUAL = 5
_LISTING = re.compile(
    r"^(?:/[^/]+)?/(?:tags?|authors?|search|wp-admin)(?:[/?]|$)"
    r"|^/(?:categor(?:y|ies)|kategori|topics?|feed)(?:[/?]|$)"
    r"|^/sections?/[^/]+$|/page/\d+$|/feed$|^/wp-login|^(?:/[^/\d]+)?/(?:19|20)\d\d(?:/\d\d?){1,2}$|^/(?:19|20)\d\d$"
    r"|[?&](?:s|q|cat|tag|author|paged|page_id|preview)="
    r"|^/(?:(?:about|contact)-us|(?:privacy|cookie)-policy|terms-of-\w+|my-account)$"
)
_MONTH = r"(?:\d\d?|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_DATE = re.compile(rf"/(?:19|20)\d\d(?:[/-]{_MONTH}(?:[/-]\d\d?)?)?(?=/)", re.IGNORECASE)
_PERIOD = re.compile(
    rf"/((?:19|20)\d\d)(?:[/-]({_MONTH})(?:[/-](\d\d?))?|(\d\d)(\d\d))[/-]", re.IGNORECASE
)
_SHORT_NAME = re.compile(r"/(?:[a-z]+[-_]|[a-z]+(?=\d))?(?:[a-z]+|\d{1,3})")
_EXTENSION = re.compile(r"\.(?:s?html?|ghtml|php|aspx?|ece|cms)$")
_FILE = re.compile(r"\.(?:jpe?g|png|gif|webp|svg|ico|pdf|css|js|json|xml|txt|zip|mp[34])$")
# A whole folder or a short name, so that a headline may hold these words.
_PRIVATE = re.compile(
    r"^/(?:profile|preview|register|users?|404|errors?)(?:[/?.]|$)"
    r"|/(?:(?:my|user)[-_]?)?(?:accounts?|settings|preferences|subscriptions?)(?:[/?]|$)"
    r"|/(?:(?:log|sign)[-_]?(?:in|out|up|on)|o?auth|sso|admin|checkout|cart|token|subscribe"
    r"|magic[-_]?link|opt[-_]?out|wp-(?:content|json|includes)|(?:page-)?not-found"
    r"|(?:e?mail[-_])?(?:verify|confirm|activate|reset)(?:[-_](?:e?mail|account|subscription))?"
    r")(?:[/?.]|$)"
    r"|/(?:[a-z]+[-_]){0,2}[a-z]*(?:unsub(?:scribe)?|passw(?:or)?d)[a-z]*(?:[-_]\w+)?(?:[/?.]|$)"
    r"|/(?:unsubscribe|(?:reset|forgot|lost|change)[-_]password|password[-_]reset)[-_]"
    r"|[?&](?:token|e?mail|password|unsubscribe)=|=(?:unsubscribe|(?:lost|reset)_?pass)"
    r"|\w(?:@|%40)[\w-]+\.\w",
    re.IGNORECASE,
)


class _Shape(NamedTuple):
    is_dated: bool
    has_words: bool
    extension: str
    parameters: tuple[str, ...]
    folders: int
    has_id: bool

    def is_like(self, known: _Shape) -> bool:
        """A subsection more or less makes no other kind of page, nor does a number in a slug."""
        depths = (self.folders, known.folders)
        return (
            self[:4] == known[:4]
            and max(depths) - min(depths) <= (min(depths) > 0 or self.is_dated)
            and (self.has_id == known.has_id or (self.has_id and self.has_words))
        )


class SiteShape:
    """Where a site's known stories are, and what their addresses look like."""

    def __init__(self, urls: Iterable[str], article_pattern: str | None = None) -> None:
        known = [parse_url(url) for url in urls if is_url(url)]
        self._pattern = article_pattern
        self.hosts = {address.host for address in known} - {""}
        self._parameters = {name for address in known for name, _ in address.query}
        # What a feed adds to its links may be missing from a click.
        pages = {str(form) for address in known for form in (address.page(), address.canonical())}
        self._shapes = set(map(_shape, pages))

    def page(self, url: str) -> str:
        """The canonical form, with only the parameters that known stories have."""
        address = parse_url(url).page()
        query = tuple(pair for pair in address.query if pair[0] in self._parameters)
        return str(address._replace(query=query))

    def fits(self, page: str) -> bool:
        """On the site's own host and shaped like its stories. A path alone is on the site."""
        if not is_url(page):
            return False
        page = self.page(page)
        if split_host(page)[0] not in {"", *self.hosts}:
            return False
        if is_private(page) or is_section(page, self._pattern):
            return False
        return bool(self._pattern) or self.has_shape(page)

    def has_shape(self, page: str) -> bool:
        return any(map(_shape(page).is_like, self._shapes))


def usual_pages(pages: Iterable[str]) -> list[str]:
    """One of each shape that several have."""
    alike = defaultdict(list)
    for page in pages:
        alike[_shape(page)].append(page)
    return [min(some) for some in alike.values() if len(some) >= _USUAL]


@lru_cache(maxsize=2**16)
def _shape(page: str) -> _Shape:
    path, _, query = split_host(page)[1].partition("?")
    parts = _parts(_DATE.sub("", path))
    is_dated, extension = bool(_DATE.search(path)), _EXTENSION.search(path)
    has_id = bool(stable_id(path) or (parts and not _words(parts[-1])))
    # Under a date, one word is a headline too.
    is_headline = any(len(_words(part)) > (not is_dated) for part in parts[-1 - has_id :])
    return _Shape(
        is_dated,
        is_headline or any(letter >= "\u0e00" for letter in path),
        extension[0] if extension else "",
        tuple(parameter.rpartition("=")[0] for parameter in query.split("&") if parameter),
        len(parts) - 1,
        has_id or not (is_headline or _looks_generic(page, max_words=1)),
    )


def is_private(page: str) -> bool:
    """An account, password or unsubscribe link, a file, or an address that names a reader."""
    path = split_host(page)[1]
    return bool(_PRIVATE.search(path) or _FILE.search(path.partition("?")[0].lower()))


def is_section(page: str, article_pattern: str | None = None) -> bool:
    """A home page, a list of articles or a one-word page such as /sport, on any site.

    A site's own pattern for its articles replaces that rule of thumb.
    """
    if article_pattern:
        return not re.search(article_pattern, page)
    path = split_host(page)[1]
    if _LISTING.search(path):
        return True
    if "?" in path:
        return not re.search(r"=[^&]*[\d-]", path) or bool(re.fullmatch(r"/\?page=\d+", path))
    return len(_parts(page)) <= 1 and _looks_generic(page, max_words=1)


def find_sections(pages: Sequence[str], article_pattern: str | None = None) -> set[str]:
    """`is_section`, and what only the site's other pages give away."""
    if article_pattern:
        return {page for page in pages if is_section(page, article_pattern)}
    others = [page for page in pages if not is_section(page)]
    beneath = Counter(folder for page in others for folder in _folders_above(page))
    usual_depth = median_low([len(_parts(page)) for page in others] or [0])
    wordy = 2 * sum(not _looks_generic(page, max_words=1) for page in others) > len(others)

    def holds_others(page: str) -> bool:
        # A story too can have a page or two beneath it, such as its comments.
        is_folder = len(_parts(page)) < usual_depth and len(_words(_parts(page)[-1])) <= 3
        return beneath[page] >= (1 if is_folder or _looks_generic(page, max_words=3) else 10)

    def unlike_articles(page: str) -> bool:
        # /local-news and /sport/football count only where most stories look different.
        parts = _parts(page)
        if len(parts) == 1 < usual_depth:
            return bool(_SHORT_NAME.fullmatch(split_host(page)[1]))
        return wordy and _looks_generic(page, max_words=1) and not any(map(str.isdigit, parts))

    stories = {p for p in others if "?" in p or not (holds_others(p) or unlike_articles(p))}
    return set(pages) - stories


def describe(page: str) -> dict[str, str]:
    """The first folders that are no date give the category, and the slug gives the words."""
    *folders, slug = _parts(_DATE.sub("", page)) or [""]
    if len(folders) > 1 and not _words(slug) and len(_words(folders[-1])) > 2:
        slug = folders.pop()  # /news/fire-at-the-mill/12345
    category, subcategory, *_ = (*(f for f in folders if not re.fullmatch(r"\d{4,}", f)), "", "")
    return {
        "category": category,
        "subcategory": subcategory,
        "title": " ".join(_words(slug)),
        "url": as_link(page),
    }


def archive_dates(pages: Iterable[str], first_read: Array | int) -> Array:
    """NEVER, unless a page's path says that it is older than its first click."""
    dates = np.array([_dated_until(page) for page in pages], np.int64)
    return np.where(dates < first_read - DAY, dates, NEVER)  # a day covers any time zone


def _dated_until(page: str) -> int:
    """The last second of the day or the month that the path names, or NEVER."""
    if not (date := _PERIOD.search(page)):
        return NEVER
    month, day = date[2] or date[4], date[3] or date[5]
    try:
        number = int(month) if month.isdigit() else strptime(month, "%b").tm_mon
        last = int(day) if day else monthrange(int(date[1]), number)[1]
        return (
            int(datetime(int(date[1]), number, last, 23, 59, 59, tzinfo=UTC).timestamp()) * SECOND
        )
    except ValueError:
        return NEVER


def articles_at(
    pages: Sequence[str], categories: Iterable[str], first_read: int = -NEVER
) -> pd.DataFrame:
    """An article table of pages that are known by their address alone."""
    table = pd.DataFrame([{"article_id": page, **describe(page)} for page in pages])
    dates = timestamps(archive_dates(pages, first_read))
    return table.assign(category=spelled_as(table["category"], categories), published_at=dates)


def spelled_as(folders: pd.Series, categories: Iterable[str]) -> pd.Series:
    """The folder 'local-news' is the category 'Local News', where the site has that one."""
    spelled = {name_key(name): name for name in categories if name_key(name)}
    return folders.map(lambda folder: spelled.get(name_key(folder), folder)).astype("str")


def _parts(page: str) -> list[str]:
    path = _EXTENSION.sub("", split_host(page)[1].partition("?")[0])
    return [part.replace("%20", " ") for part in path.split("/") if part]


def _folders_above(page: str) -> list[str]:
    return [page[: slash.start()] for slash in re.finditer("/", page)]


def _words(slug: str) -> list[str]:
    """Without the ids that sites add to a slug. A date has no words."""
    words = [word for word in re.split(r"[-_+ ,.]+", slug) if not re.search(r"\d{5}|^$", word)]
    return words if any(not word.isdigit() for word in words) else []


def _looks_generic(page: str, max_words: int) -> bool:
    """The last part is a few plain words: no number, no id such as 'xQbT', no long headline."""
    slug = "".join(_parts(page)[-1:])
    plain = slug[1:] == slug[1:].lower() and not re.search(r"\d", slug) and "?" not in page
    # Scripts without spaces fit a whole headline into one word.
    unspaced = len(slug) > 4 and any(letter >= "\u0e00" for letter in slug)
    return plain and not unspaced and len(_words(slug)) <= max_words
