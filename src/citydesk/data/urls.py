"""The forms of an address, from the one that a source wrote to the canonical one."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple
from unicodedata import normalize
from urllib.parse import unquote

_HOST = r"(?:(?:[\w-]+\.)+(?:[^\W\d_]{2,}|xn--\w+)|localhost|\d+(?:\.\d+){3})(?::\d+)?"
_URL = re.compile(rf"https?://|/|{_HOST}[/?]|www\.", re.IGNORECASE)
_SCHEME = re.compile(r"^(?:https?:)?//(?:[^/@]*@)?", re.IGNORECASE)
_AMP_CACHE = re.compile(
    r"^(?:[^/]+\.cdn\.ampproject\.org/[cv]|(?:www\.)?google\.[a-z.]+/amp)/(?:s/)?"
)
_TRANSLATED = ".translate.goog"
_HOST_NOISE = re.compile(r"^(?:(?:www\d?|m|amp)\.)+(?=.+\.)|\.?:(?:80|443)$|\.$")
_AMP = re.compile(r"/amp(?=/|$)|\.amp(?=\.html?$|$)")
_PATH_NOISE = re.compile(rf"{_AMP.pattern}|/index\.(?:html?|php)$|;jsessionid=.*")
_ESCAPES = str.maketrans({"%": "%25", "?": "%3F", "#": "%23", " ": "%20"})

# Any site invents tracking parameters, so where the path names the story only these count.
_NAMES_ARTICLE = re.compile(r"p|id|aid|nid|page_id|(?:article|story|post|news|item)(?:[_-]?id)?")
# The path of "/" or "/story.php" names no story, so there every parameter counts but these.
_TRACKING = re.compile(
    r"(?:utm|mtm|pk|mc|hsa|ns|at|gad|fb|amp|itm)_.*|_.*|.*clid|[gw]braid|igshid|mkt_tok|srsltid"
    r"|amp|usqp|output(?:type)?|ref(?:err?er)?|source|src|cmp(?:id)?|campaign|share|ocid|ito|xtor"
    r"|[is]cid|smid|(?:php|j)sess(?:ion)?id|"
)
# Names that mostly track, but on some sites number the stories.
_REFERENCE = re.compile(r"(?:ref|source|src|campaign|_id)=[a-z]{0,3}-?\d{2,}", re.IGNORECASE)
_FROM_FEED = re.compile(r"(?:.*=)?(?:rss|atom|feed)(?:[_-]?feed)?", re.IGNORECASE)
_SCRIPT = re.compile(r"(?:^[^/]*/?|\.(?:php|aspx?|jsp|cfm|cgi|dll)|/(?:article|story|view))$")
_WORDPRESS_SHORTLINK = re.compile(r"/\?p=(\d+)$")
_PLACEHOLDERS = frozenset(("undefined", "null", "nan", "none", "[object object]"))

Parameters = tuple[tuple[str, str], ...]


class Address(NamedTuple):
    """A URL without its scheme, tracking parameters and other differences of spelling."""

    host: str  # may be empty
    path: str
    query: Parameters  # sorted. The 501 of '?501' has an empty name
    is_amp: bool
    fragment: str

    def __str__(self) -> str:
        path = f"{self.path.rstrip('/')}/amp" if self.is_amp else self.path
        query = "&".join(f"{name}={value}" if name else value for name, value in self.query)
        return self.host + path + (query and f"?{query}") + (self.fragment and f"#{self.fragment}")

    def page(self) -> Address:
        return Address(self.host, self.path, self.query, False, "")

    def canonical(self) -> Address:
        """With only the parameters that name an article on any site."""
        query = self.query
        if query and _SCRIPT.search(self.host + self.path):
            query = tuple(pair for pair in query if not _TRACKING.fullmatch(pair[0]))
        elif query:
            query = tuple(pair for pair in query if _NAMES_ARTICLE.fullmatch(pair[0]))
        return Address(self.host, self.path, query, False, "")


def is_url(text: str) -> bool:
    """True for https://x.no/a, x.no/a and /a."""
    return bool(_URL.match(text))


def is_placeholder(name: str) -> bool:
    """What a script sends where it has no id, such as 'undefined'."""
    return name.strip().lower() in _PLACEHOLDERS


def parse_url(url: str) -> Address:
    rest, _, fragment = url.strip().partition("#")
    location, _, query = rest.partition("?")
    # Anyone's browser can send addresses, and long ones would swell the cache.
    parse = _parse_location if len(location) < 300 else _parse_location.__wrapped__
    host, path, is_amp = parse(location)
    if fragment and not _parse_query(fragment):
        fragment = ""  # such as #xtor=RSS-1
    return Address(host, path, _parse_query(query) if query else (), is_amp, fragment)


def canonical_url(url: str) -> str:
    """Host, path and the parameters that name the article: 'x.no/news/fire', 'x.no/?p=123'."""
    return str(parse_url(url).canonical())


def full_url(url: str) -> str:
    """The canonical form with every parameter that is not known to track."""
    return str(parse_url(url).page())


def exact_url(url: str) -> str:
    """All that may tell two stories apart: also a fragment, and /amp."""
    return str(parse_url(url))


def as_link(page: str) -> str:
    """A URL in any of these forms, as a browser can open it."""
    return page if page.lower().startswith(("/", "http://", "https://")) else f"https://{page}"


def _parse_query(query: str) -> Parameters:
    kept = set()
    for parameter in query.replace("&amp;", "&").split("&"):
        name, equals, value = parameter.partition("=")
        name, value = name.lower(), value.strip()
        if _FROM_FEED.fullmatch(parameter) or (_tracks(name) and not _REFERENCE.match(parameter)):
            continue
        if value or not equals:
            kept.add((name, value) if equals else ("", parameter.strip()))
    return tuple(sorted(kept - {("", "")}))


@lru_cache(maxsize=1024)
def _tracks(parameter: str) -> bool:
    return bool(_TRACKING.fullmatch(parameter))


@lru_cache(maxsize=2**16)
def _parse_location(location: str) -> tuple[str, str, bool]:
    host, _, path = _AMP_CACHE.sub("", _SCHEME.sub("", location)).partition("/")
    path = "/".join(["", *filter(None, normalize("NFC", unquote(path)).split("/"))])
    path, is_amp = path.translate(_ESCAPES), False
    while (shorter := _PATH_NOISE.sub("", path).rstrip("/")) != path:
        path, is_amp = shorter, is_amp or bool(_AMP.search(path))
    return _plain_host(host), path or "/", is_amp


@lru_cache(maxsize=1024)
def _plain_host(host: str) -> str:
    host = host.lower()
    if host.endswith(_TRANSLATED):  # quay--post-example.translate.goog is quay-post.example
        parts = host.removesuffix(_TRANSLATED).split("--")
        host = "-".join(part.replace("-", ".") for part in parts)
    return _HOST_NOISE.sub("", host)


def split_host(page: str) -> tuple[str, str]:
    """The host of a canonical URL, which may be empty, and the rest."""
    host, _, rest = page.partition("/")
    return host, f"/{rest}"


def wordpress_id(url: str) -> str | None:
    """The 123 of x.no/?p=123, which is a post's short link and its id in the site's feed."""
    shortlink = _WORDPRESS_SHORTLINK.search(url)
    return shortlink[1] if shortlink else None


def distinct_ids(names: Sequence[str]) -> list[str]:
    """The ids of one source's rows. URLs that share a canonical form keep what tells them apart."""
    parsed = {name: parse_url(name) for name in names if is_url(name)}
    shared = Counter(address.canonical() for address in set(parsed.values()))
    ids = {n: str(a if shared[a.canonical()] > 1 else a.canonical()) for n, a in parsed.items()}
    return [ids.get(name, name) for name in names]
