"""The stories that only a log knows, where the source is a feed or there is none."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping

from citydesk.data.article_index import ArticleIndex
from citydesk.data.slugs import parent_path, stable_id
from citydesk.data.urls import Address, parse_url, split_host
from citydesk.ingest.pages import find_sections, is_section

MAX_SUBPAGES = 10  # a page with more beneath it is a folder of numbered stories
MAX_SLUGS = 3  # a number in more addresses is a section's, not a renamed story's
_SCRIPT_NAME = re.compile(r"[^\W\d_]+(?:[-_][^\W\d_]+)?(?:\.\w+)?")


def name_pages(
    views: Mapping[str, int], unknown: Collection[str], article_pattern: str | None
) -> dict[str, str]:
    """The id of the story at each unknown URL. A home or section page has none.

    `views` counts every URL of the log. A story is named by its most read address.
    """
    addresses = {url: parse_url(url) for url in views}
    naming = _naming_parameters(addresses, views)
    pages = {url: _page(address, naming) for url, address in addresses.items()}
    counts = Counter[str]()
    for url, page in pages.items():
        counts[page] += views[url]
    parents = _parents(counts, article_pattern)
    pages = {url: parents.get(pages[url], pages[url]) for url in unknown}
    sections = find_sections([page for page in counts if page not in parents], article_pattern)
    stories = _merge_spellings({page: counts[page] for page in set(pages.values()) - sections})
    return {url: stories[page] for url, page in pages.items() if page in stories}


def _page(address: Address, naming: Collection[str]) -> str:
    canonical = address.canonical()
    query = tuple(pair for pair in address.query if pair[0] in naming or pair in canonical.query)
    return str(canonical._replace(query=query))


def _naming_parameters(addresses: Mapping[str, Address], views: Mapping[str, int]) -> set[str]:
    """The 'serial' of readStory.html?serial=501: it varies, and its few pages never lack it."""
    on_slug, using = Counter[str](), defaultdict[str, Counter[str]](Counter)
    values = defaultdict[str, set[str]](set)
    for url, address in addresses.items():
        slug = address.path.rpartition("/")[2]
        on_slug[slug] += views[url]
        for name, value in address.query:
            using[name][slug] += views[url]
            values[name].add(value)
    return {
        name
        for name, slugs in using.items()
        if len(slugs) <= MAX_SLUGS
        and len(values[name]) > len(slugs)
        and all(_SCRIPT_NAME.fullmatch(s) and n > 0.9 * on_slug[s] for s, n in slugs.items())
    }


def _parents(pages: Collection[str], article_pattern: str | None) -> dict[str, str]:
    """The first page of each that is a further page of another."""
    parents = {}
    for page in pages:
        host, path = split_host(page)
        while path := parent_path(path) or "":
            if host + path in pages and not is_section(host + path, article_pattern):
                parents[page] = host + path
    numbered = Counter(parent for page, parent in parents.items() if page[-1].isdigit())
    return {page: parent for page, parent in parents.items() if numbered[parent] <= MAX_SUBPAGES}


def _merge_spellings(views: Mapping[str, int]) -> dict[str, str]:
    paths = {page: split_host(page)[1].lower() for page in views}
    slugs = Counter(map(stable_id, set(paths.values())))
    crowded = {p for p in views if (key := stable_id(paths[p])) and slugs[key] > MAX_SLUGS}
    index, stories = ArticleIndex(), {}
    for page in sorted(views, key=lambda p: (p.startswith("/"), p not in crowded, -views[p], p)):
        story = index.find(page)
        if not story or (page in crowded and paths[story] != paths[page]):
            index.add([story := page], [page])
        stories[page] = story
    return stories
