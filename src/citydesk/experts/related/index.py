"""An inverted index of a catalogue's text. It follows the catalogue, and is never stored.

Each term lists its articles in the order that they came on offer. So the index as of any moment
is the start of each list, and a question knows neither later articles nor their frequencies.
"""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from citydesk.compiled import compiled, inlined
from citydesk.data.arrays import Array, grown
from citydesk.data.catalogue import Catalogue
from citydesk.data.tables import NEVER
from citydesk.experts.related.terms import ALL, MOST_TERMS, TERM, TERMS, slug, terms_of

EVERY_ARTICLE = TERMS  # one more term, which each article with any text has
START, LENGTH, ROOM = range(3)  # of a term's list among the postings
CHUNK = 4096  # articles whose text is cut at a time


class Tables(NamedTuple):
    entries: Array  # [article, MOST_TERMS]
    counts: Array  # [article, HEADLINE or ALL]
    since: Array  # by article: when it came on offer. NEVER if it is in no list
    lists: Array  # [term, START or LENGTH or ROOM]
    postings: Array


class Scratch(NamedTuple):
    """A search leaves the first three as it found them, all zero."""

    by_term: Array
    shared: Array  # by article, like the rest
    best: Array
    touched: Array
    matches: Array


class TextIndex:
    def __init__(self) -> None:
        self.has_text, self._revision, self._undated = False, -1, np.empty(0, np.intp)

    def follow(self, catalogue: Catalogue) -> None:
        if catalogue.revision != self._revision:
            self._update(catalogue, np.flatnonzero(catalogue.revised > self._revision))
            self._revision = catalogue.revision
            if self.has_text:
                has_terms = self.tables.counts[: len(catalogue), ALL] > 0
                self._undated = np.flatnonzero(has_terms & (catalogue.published == NEVER))
        if len(undated := self._undated):  # these come on offer with their first click
            moved = _on_offer_since(catalogue, undated) != self.tables.since[undated]
            self._update(catalogue, undated[moved])

    def _update(self, catalogue: Catalogue, changed: Array) -> None:
        if not self.has_text:
            if any(map(any, _text(catalogue, changed))):
                self._build(catalogue)
        elif len(changed) > 200 + len(catalogue) // 100:
            self._build(catalogue)  # quicker than making room in the middle of each list
        elif len(changed):
            self._make_room(len(catalogue))
            _remove(self.tables, changed)
            self._describe(catalogue, changed)
            self._post(changed)

    def _build(self, catalogue: Catalogue) -> None:
        by_article = np.zeros((0, MOST_TERMS), np.int32), np.zeros((0, 2), np.int32)
        lists, every = np.zeros((TERMS + 1, 3), np.int32), np.arange(len(catalogue))
        self.tables = Tables(*by_article, np.zeros(0, np.int64), lists, np.zeros(0, np.int32))
        self._make_room(len(catalogue))
        for start in range(0, len(every), CHUNK):
            self._describe(catalogue, every[start : start + CHUNK])
        self._used = _reserve(self.tables)
        self.tables = self.tables._replace(postings=np.zeros(2 * self._used, np.int32))
        self._post(self.tables.since[every].argsort(kind="stable"))
        self.has_text = True

    def _make_room(self, articles: int) -> None:
        entries, counts, since, *rest = self.tables
        if articles >= len(since):  # a search writes one past its last article
            articles += 1 + articles // 8  # memory that is not written costs nothing
            by_article = grown(entries, articles, 0), grown(counts, articles, 0)
            self.tables = Tables(*by_article, grown(since, articles, NEVER), *rest)
            room = len(self.tables.since)
            scores = (np.zeros(size, np.float32) for size in (TERMS, room, room))
            self.scratch = Scratch(*scores, *np.zeros((2, room), np.int32))

    def _describe(self, catalogue: Catalogue, articles: Array) -> None:
        entries, counts = terms_of(*_text(catalogue, articles))
        self.tables.entries[articles], self.tables.counts[articles] = entries, counts
        since = _on_offer_since(catalogue, articles)
        self.tables.since[articles] = np.where(counts[:, ALL] > 0, since, NEVER)

    def _post(self, articles: Array) -> None:
        postings, self._used = _insert(self.tables, self._used, articles)
        self.tables = self.tables._replace(postings=postings)


_INDEXES = WeakKeyDictionary[Catalogue, TextIndex]()


def text_index(catalogue: Catalogue) -> TextIndex:
    """Built when it is first needed, and shared by every ranker over the catalogue."""
    index = _INDEXES.get(catalogue) or _INDEXES.setdefault(catalogue, TextIndex())
    index.follow(catalogue)
    return index


def _text(catalogue: Catalogue, articles: Array) -> tuple[list[str], list[str]]:
    """Headlines and subtitles. For a story with no headline, its address may spell one out."""
    headlines, subtitles, urls = (catalogue.text[name] for name in ("title", "subtitle", "url"))
    codes, ids = articles.tolist(), catalogue.ids.names

    def untitled(code: int) -> str:
        address = urls[code] or ids[code]
        return f"{slug(address)} {subtitles[code]}".strip() if "/" in address else subtitles[code]

    rest = [subtitles[code] if headlines[code] else untitled(code) for code in codes]
    return [headlines[code] for code in codes], rest


def _on_offer_since(catalogue: Catalogue, articles: Array) -> Array:
    published = catalogue.published[articles]
    appeared = np.where(published == NEVER, catalogue.first_click[articles] + 1, published)
    return np.minimum(np.maximum(appeared, catalogue.admitted[articles] + 1), NEVER)


@inlined
def listed_by(tables: Tables, term: int, time: int) -> int:
    """How many articles had the term at this time."""
    start, low, high = tables.lists[term, START], 0, tables.lists[term, LENGTH]
    if high == 0 or tables.since[tables.postings[start + high - 1]] <= time:
        return high
    while low < high:
        middle = (low + high) // 2
        if tables.since[tables.postings[start + middle]] <= time:
            low = middle + 1
        else:
            high = middle
    return low


@inlined
def _lists_of(tables: Tables, article: int) -> int:
    return tables.counts[article, ALL] + 1 if tables.since[article] < NEVER else 0


@inlined
def _term(tables: Tables, article: int, number: int) -> int:
    return tables.entries[article, number - 1] & TERM if number else EVERY_ARTICLE


@compiled
def _reserve(tables: Tables) -> int:
    """Give each list the room that it is going to need, and return their total."""
    for article in range(len(tables.since)):
        for number in range(_lists_of(tables, article)):
            tables.lists[_term(tables, article, number), ROOM] += 1
    used = 0
    for term in range(len(tables.lists)):
        room = tables.lists[term, ROOM] * 17 // 16
        if room:  # the others' memory stays unwritten
            tables.lists[term, START], tables.lists[term, ROOM] = used, room
            used += room
    return used


@compiled
def _insert(tables: Tables, used: int, articles: Array) -> tuple[Array, int]:
    """A full list moves to the end of the postings, which may have to grow."""
    postings, lists, since = tables.postings, tables.lists, tables.since
    for article in articles:
        for number in range(_lists_of(tables, article)):
            term = _term(tables, article, number)
            start, length = lists[term, START], lists[term, LENGTH]
            if length == lists[term, ROOM]:
                room, old = length + length // 2 + 2, postings
                if used + room > len(postings):
                    postings = np.zeros(2 * (used + room), np.int32)
                    for at in range(used):
                        postings[at] = old[at]
                for at in range(length):
                    postings[used + at] = old[start + at]
                lists[term, START], lists[term, ROOM], start, used = used, room, used, used + room
            at = start + length
            while at > start and (since[postings[at - 1]], postings[at - 1]) > (
                since[article],
                article,
            ):
                postings[at], at = postings[at - 1], at - 1
            postings[at], lists[term, LENGTH] = article, length + 1
    return postings, used


@compiled
def _remove(tables: Tables, articles: Array) -> None:
    postings = tables.postings
    for article in articles:
        for number in range(_lists_of(tables, article)):
            term = _term(tables, article, number)
            last = at = tables.lists[term, START] + tables.lists[term, LENGTH] - 1
            while postings[at] != article:
                at -= 1
            for later in range(at, last):
                postings[later] = postings[later + 1]
            tables.lists[term, LENGTH] -= 1
