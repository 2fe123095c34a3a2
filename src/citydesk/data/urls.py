"""One article, one id, however its address was written."""

import re
from collections.abc import Iterable
from functools import lru_cache
from unicodedata import normalize
from urllib.parse import unquote

_HOST = r"(?:(?:[\w-]+\.)+(?:[^\W\d_]{2,}|xn--\w+)|localhost|\d+(?:\.\d+){3})(?::\d+)?"
_URL = re.compile(rf"https?://|/|{_HOST}[/?]|www\.", re.IGNORECASE)
_SCHEME = re.compile(r"^(?:https?:)?//(?:[^/@]*@)?", re.IGNORECASE)
_AMP_CACHE = re.compile(
    r"^(?:[^/]+\.cdn\.ampproject\.org/[cv]|(?:www\.)?google\.[a-z.]+/amp)/(?:s/)?"
)
_HOST_NOISE = re.compile(r"^(?:(?:www\d?|m|amp)\.)+(?=.+\.)|\.?:(?:80|443)$|\.$")
_PATH_NOISE = re.compile(r"/amp(?=/|$)|\.amp(?=\.html?$|$)|/index\.(?:html?|php)$|;jsessionid=.*")
_ESCAPES = str.maketrans({"%": "%25", "?": "%3F", "#": "%23", " ": "%20"})

# Any site invents tracking parameters, so where the path names the story only these count.
_NAMES_ARTICLE = re.compile(r"p|id|aid|nid|page_id|(?:article|story|post|news|item)(?:[_-]?id)?")
# The path of "/" or "/story.php" names no story, so there every parameter counts but these.
_TRACKING = re.compile(
    r"(?:utm|mtm|pk|mc|hsa|ns|at|gad|fb|amp|itm)_.*|_.*|.*clid|[gw]braid|igshid|mkt_tok|srsltid"
    r"|amp|usqp|output(?:type)?|ref(?:err?er)?|source|src|cmp(?:id)?|campaign|share|ocid|ito|xtor"
    r"|[is]cid|smid|(?:php|j)sess(?:ion)?id|"
)
_SCRIPT = re.compile(r"(?:^[^/]*/?|\.(?:php|aspx?|jsp|cfm|cgi|dll)|/(?:article|story|view))$")
_WORDPRESS_SHORTLINK = re.compile(r"/\?p=(\d+)$")


def is_url(text: str) -> bool:
    """True for https://x.no/a, x.no/a and /a."""
    return bool(_URL.match(text))


def canonical_url(url: str) -> str:
    """Host, path and the parameters that name the article: 'x.no/news/fire', 'x.no/?p=123'."""
    address, _, query = url.strip().partition("#")[0].partition("?")
    page, is_script = _canonical_page(address)
    kept = set()
    for parameter in query.replace("&amp;", "&").split("&") if query else ():
        name, _, value = parameter.partition("=")
        name, value = name.lower(), value.strip()
        if value and (not _TRACKING.fullmatch(name) if is_script else _names_article(name)):
            kept.add(f"{name}={value}")
    return f"{page}?{'&'.join(sorted(kept))}" if kept else page


@lru_cache(maxsize=1024)
def _names_article(parameter: str) -> bool:
    return bool(_NAMES_ARTICLE.fullmatch(parameter))


@lru_cache(maxsize=2**16)
def _canonical_page(address: str) -> tuple[str, bool]:
    host, _, path = _AMP_CACHE.sub("", _SCHEME.sub("", address)).partition("/")
    path = re.sub("/+", "/", normalize("NFC", f"/{unquote(path)}")).rstrip("/").translate(_ESCAPES)
    while (shorter := _PATH_NOISE.sub("", path).rstrip("/")) != path:
        path = shorter
    page = _HOST_NOISE.sub("", host.lower()) + (path or "/")
    return page, bool(_SCRIPT.search(page))


def split_host(page: str) -> tuple[str, str]:
    """The host of a canonical URL, which may be empty, and the rest."""
    host, _, rest = page.partition("/")
    return host, f"/{rest}"


class ArticleIndex:
    """Finds an article by its id, or by any spelling of its URL."""

    def __init__(self, ids: Iterable[str] = (), urls: Iterable[str] = ()) -> None:
        self._ids: set[str] = set()
        self._by_page: dict[str, str] = {}
        self._by_path: dict[str, str | None] = {}  # None: two sites share the path
        self._hosts: set[str] = set()
        self.add(ids, urls)

    def add(self, ids: Iterable[str], urls: Iterable[str]) -> None:
        for article, url in zip(ids, urls, strict=True):
            self._ids.add(article)
            for page in map(canonical_url, filter(is_url, (article, url))):
                host, path = split_host(page)
                self._hosts.add(host)
                if path == "/":
                    continue  # a placeholder: the home page is no article
                self._by_page[page] = article
                if self._by_path.setdefault(path, article) != article:
                    self._by_path[path] = None

    def find(self, name: str) -> str | None:
        if name in self._ids:
            return name
        if name in self._by_page or not is_url(name):
            return self._by_page.get(name)
        page = canonical_url(name)
        host, path = split_host(page)
        # Either side may have been exported without its host.
        found = self._by_page.get(page) or (self._by_page if host else self._by_path).get(path)
        post = wordpress_id(page)
        if not found and post in self._ids and self.is_on_site(page):
            return post
        return found

    def resolve(self, name: str) -> str:
        """The id of a known article, or else the id that a new one gets."""
        return self.find(name) or plain_id(name)

    def is_on_site(self, page: str) -> bool:
        host = split_host(page)[0]
        return not host or bool(self._hosts & {host, ""})


def wordpress_id(url: str) -> str | None:
    """The 123 of x.no/?p=123, which is a post's short link and its id in the site's feed."""
    shortlink = _WORDPRESS_SHORTLINK.search(url)
    return shortlink[1] if shortlink else None


def plain_id(name: str) -> str:
    """An id as it is, and a URL in its canonical form."""
    return canonical_url(name) if is_url(name) else name
