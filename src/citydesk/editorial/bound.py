"""The editors' rules as arrays over one catalogue, kept current as it changes."""

import fnmatch
import re
from collections.abc import Mapping
from unicodedata import normalize
from urllib.parse import unquote

import numpy as np

from citydesk.data.arrays import Array
from citydesk.data.catalogue import Catalogue
from citydesk.data.tables import HOUR, NEVER, SECOND, category_key
from citydesk.editorial.rules import ANY_CATEGORY, EditorialRules


class BoundRules:
    def __init__(
        self, rules: EditorialRules, addresses: Mapping[str, str], catalogue: Catalogue
    ) -> None:
        self.catalogue = catalogue
        self.blocked: Array = np.zeros(0, bool)
        self.caps = self._lifetimes = self._expires = np.zeros(0)
        self._undated: Array = np.zeros(0, int)
        self._pins: list[tuple[int, int, float]] = []
        self._patterns: list[re.Pattern[str]] | None = None
        self.change_to(rules, addresses)

    def change_to(self, rules: EditorialRules, addresses: Mapping[str, str]) -> None:
        """Matching every address is slow, so that is kept while the patterns stay."""
        self._rules, self._addresses, self._revision = rules, addresses, -1
        if (patterns := list(map(_url_pattern, rules.block.urls))) != self._patterns:
            self._patterns, self._matched = patterns, -1
            self._blocked_urls: Array = np.zeros(0, bool)

    def codes(self, name: str) -> list[int]:
        """Its story, and any that has come to the same address under a new id."""
        found = map(self.catalogue.code, (name, self._addresses.get(name, "")))
        return [code for code in dict.fromkeys(found) if code >= 0]

    def pins(self, at: int) -> dict[int, int]:
        """The place of each article that is pinned now. An article's first live pin counts."""
        places: dict[int, int] = {}
        for article, place, until in self._pins:
            if at < until:
                places.setdefault(article, place)
        return places

    def passes(self, articles: Array | slice, at: int) -> Array:
        """Which of these articles, or of all, are neither blocked nor too old."""
        if not len(self._undated):
            return self._expires[articles] >= at
        if isinstance(articles, slice):
            passed = self._expires >= at
            passed[self._undated] = self.passes(self._undated, at)  # a click may have dated them
            return passed
        return self._expiry(articles) >= at

    def _expiry(self, articles: Array | slice) -> Array:
        catalogue = self.catalogue
        ends = catalogue.appeared(articles) + self._lifetimes[catalogue.category[articles]]
        return np.where(self.blocked[articles], -np.inf, ends)

    def refreshed(self) -> BoundRules:
        catalogue, rules = self.catalogue, self._rules
        if catalogue.revision == self._revision:
            return self
        self._match_urls()
        self._lifetimes = self._by_category(rules.max_age_hours) * HOUR
        self.caps = self._by_category(rules.max_per_category)
        banned = {category_key(name) for name in rules.block.categories}
        by_category = np.array([name in banned for name in self._categories()])
        self.blocked = self._blocked_urls | by_category[catalogue.category]
        self.blocked[[code for name in rules.block.articles for code in self.codes(name)]] = True
        self._expires = self._expiry(slice(None))
        self._undated = np.flatnonzero((catalogue.published == NEVER) & np.isfinite(self._expires))
        self._pins = [
            (article, pin.place, pin.until.timestamp() * SECOND)
            for pin in rules.pins
            for article in self.codes(pin.article)[-1:]
            if not self.blocked[article]
        ]
        self._revision = catalogue.revision
        return self

    def _match_urls(self) -> None:
        catalogue = self.catalogue
        added = len(catalogue) - len(self._blocked_urls)
        self._blocked_urls = np.pad(self._blocked_urls, (0, added))
        if self._patterns:
            for code in np.flatnonzero(catalogue.revised > self._matched).tolist():
                # An article known only from clicks has its address as its id.
                urls = _decoded(catalogue.urls(code) or catalogue.ids.names[code]).split("\n")
                self._blocked_urls[code] = any(
                    pattern.match(f"{url}/") for pattern in self._patterns for url in urls
                )
        self._matched = catalogue.revision

    def _categories(self) -> list[str]:
        """The last entry serves articles with no category, whose code is -1."""
        return [category_key(name) for name in self.catalogue.categories.names] + [""]

    def _by_category(self, limits: Mapping[str, float]) -> Array:
        limits = {category_key(name): limit for name, limit in limits.items()}
        default = limits.get(ANY_CATEGORY, np.inf)
        return np.array([limits.get(name, default) for name in self._categories()], float)


def _url_pattern(pattern: str) -> re.Pattern[str]:
    """Matches anywhere in a URL, whatever its scheme, case and escapes. Only * is special."""
    bare = re.sub(r"(?i)^(https?://)?(www\.)?", "", _decoded(pattern))
    literal = re.sub(r"([?\[])", r"[\1]", bare)
    return re.compile(fnmatch.translate(f"*{literal}*"), re.IGNORECASE)


def _decoded(url: str) -> str:
    return normalize("NFC", unquote(url))
