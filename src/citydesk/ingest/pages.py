"""What a canonical URL alone tells about a page."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import median_low

import pandas as pd

from citydesk.data.urls import split_host
from citydesk.ingest.formats.table import name_key

_LISTING = re.compile(
    r"^(?:/[^/]+)?/(?:tags?|authors?|search|wp-admin)(?:[/?]|$)"
    r"|^/(?:categor(?:y|ies)|kategori|topics?|feed)(?:[/?]|$)"
    r"|^/sections?/[^/]+$|/page/\d+$|/feed$|^/wp-login|^(?:/[^/\d]+)?/(?:19|20)\d\d(?:/\d\d?){1,2}$|^/(?:19|20)\d\d$"
    r"|[?&](?:s|q|cat|tag|author|paged|page_id|preview)="
    r"|^/(?:(?:about|contact)-us|(?:privacy|cookie)-policy|terms-of-\w+|my-account)$"
)
_MONTH = r"(?:\d\d?|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_DATE = re.compile(rf"/(?:19|20)\d\d(?:[/-]{_MONTH}(?:[/-]\d\d?)?)?(?=/)", re.IGNORECASE)
_SHORT_NAME = re.compile(r"/(?:[a-z]+[-_]|[a-z]+(?=\d))?(?:[a-z]+|\d{1,3})")
_EXTENSION = re.compile(r"\.(?:s?html?|ghtml|php|aspx?|ece|cms)$")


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
        "url": f"https://{page}" if split_host(page)[0] else page,
    }


def articles_at(pages: Sequence[str], categories: Iterable[str]) -> pd.DataFrame:
    """An article table of pages that are known by their address alone."""
    table = pd.DataFrame([{"article_id": page, **describe(page)} for page in pages])
    return table.assign(category=spelled_as(table["category"], categories))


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
