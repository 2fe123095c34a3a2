"""Where a site is: the origins that its pages have in a reader's browser."""

from collections import Counter
from collections.abc import Iterable, Sequence

import httpx

LEAST_SHARE = 0.2  # of the stories, for a second origin. A feed may link to other publishers
MOST_URLS = 5_000


def origin_of(address: str) -> str:
    """As a browser writes it. Empty for anything but a whole web address."""
    try:
        url = httpx.URL(address.strip())
    except httpx.InvalidURL, UnicodeError:
        return ""
    is_web = url.scheme in ("http", "https") and url.raw_host
    return f"{url.scheme}://{url.netloc.decode()}" if is_web else ""


def origins_of(story_urls: Sequence[str], source: str | None) -> list[str]:
    """The stories' links decide, since a feed may lie on any host."""
    sample = story_urls[:: 1 + len(story_urls) // MOST_URLS]
    found = Counter(filter(None, map(origin_of, sample))).most_common()
    least = min(LEAST_SHARE * sum(n for _, n in found), found[0][1]) if found else 0
    own = [origin for origin, stories in found if stories >= least]
    return own or list(filter(None, [origin_of(source or "")]))


def with_spellings(sites: Iterable[str]) -> set[str]:
    """A site is the same with or without www, and over https."""
    origins = set()
    for origin in filter(None, map(origin_of, sites)):
        scheme, _, host = origin.partition("://")
        bare = host.removeprefix("www.")
        origins |= {f"{s}://{www}{bare}" for s in (scheme, "https") for www in ("", "www.")}
    return origins
