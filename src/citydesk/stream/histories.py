"""Who has read what: each reader's first reads, as a linked list from the latest back."""

from typing import NamedTuple

import numpy as np

from citydesk.compiled import compiled, inlined
from citydesk.data.arrays import Array, grown
from citydesk.data.catalogue import Catalogue
from citydesk.data.tables import DAY
from citydesk.stream.events import Events

CLICK_DEPTH, LONGEST_SESSION = 20, 500


class Links(NamedTuple):
    latest: Array  # by reader: their latest read, or -1
    count: Array  # type: ignore[assignment]  # by reader
    reader: Array  # by read, like the rest; -1 once erased
    article: Array
    time: Array
    referrer: Array
    earlier: Array


class Clicks(NamedTuple):
    """In time order. An article of -1 marks a question."""

    reader: Array
    article: Array
    time: Array
    referrer: Array

    def select(self, rows: Array) -> "Clicks":
        return Clicks(*[column[rows] for column in self])


class Reads:
    def __init__(self) -> None:
        none = np.empty(0, np.int32)
        self.links = Links(none, none, none, none, np.empty(0, np.int64), none, none)
        self.size = 0

    def record(self, clicks: Clicks, catalogue: Catalogue) -> Array:
        """Add the first reads. For each event: its previous read, reads so far, if it counts."""
        readers, reads = clicks.reader.max(initial=-1) + 1, self.size + len(clicks.time)
        if readers > len(self.links.latest) or reads > len(self.links.time):
            latest, count, *by_read = self.links
            by_reader = grown(latest, readers, -1), grown(count, readers, 0)
            self.links = Links(*by_reader, *[grown(column, reads, -1) for column in by_read])
        self.size, found = _record(
            self.links, self.size, *clicks, catalogue.first_click, catalogue.retired
        )
        return found

    def events(self, clicks: Clicks, context: Array, referrer_column: int, found: Array) -> Events:
        """The events that count, each with its reader's past."""
        return Events(*_gather(self.links, *clicks[:3], context, referrer_column, found))

    def in_time_order(self) -> Clicks:
        """Every remembered read."""
        links = self.links
        kept = np.nonzero(links.reader[: self.size] >= 0)[0]
        kept = kept[links.time[kept].argsort(kind="stable")]
        return Clicks(links.reader, links.article, links.time, links.referrer).select(kept)

    def erase(self, reader: int) -> None:
        links = self.links
        if 0 <= reader < len(links.latest):
            read = links.latest[reader]
            while read >= 0:
                links.reader[read] = links.article[read] = links.time[read] = -1
                read = links.earlier[read]
            links.latest[reader], links.count[reader] = -1, 0

    def drop_retired(self, catalogue: Catalogue) -> None:
        clicks = self.in_time_order()
        self.links.latest[:], self.links.count[:], self.size = -1, 0, 0
        self.record(clicks, catalogue)


@inlined
def _has_read(links: Links, reader: int, article: int, first_click: int) -> bool:
    read = links.latest[reader]
    # Most articles are young, so the search soon passes the first click on this one.
    while read >= 0 and links.time[read] >= first_click:
        if links.article[read] == article:
            return True
        read = links.earlier[read]
    return False


@compiled
def _record(
    links: Links,
    size: int,
    readers: Array,
    articles: Array,
    times: Array,
    referrers: Array,
    first_click: Array,
    retired: Array,
) -> tuple[int, Array]:
    found = np.zeros((len(times), 3), np.int32)
    for event in range(len(times)):
        reader, article, time = readers[event], articles[event], times[event]
        if reader < 0:
            found[event, 2] = 1
            continue
        if article >= 0 and (
            retired[article] or _has_read(links, reader, article, first_click[article])
        ):
            continue
        # A click follows those of its own moment; a question does not see them.
        horizon = time if article >= 0 else time - 1
        later, previous, count = -1, links.latest[reader], links.count[reader]
        while previous >= 0 and links.time[previous] > horizon:
            later, previous, count = previous, links.earlier[previous], count - 1
        found[event, 0], found[event, 1], found[event, 2] = previous, count, 1
        if article < 0:
            continue
        links.reader[size], links.article[size], links.time[size] = reader, article, time
        links.referrer[size], links.earlier[size] = referrers[event], previous
        if later < 0:
            links.latest[reader] = size
        else:
            links.earlier[later] = size
        links.count[reader] += 1
        first_click[article] = min(first_click[article], time)
        size += 1
    return size, found


@compiled
def _gather(
    links: Links, readers: Array, articles: Array, times: Array, contexts: Array,
    referrer_column: int, found: Array,
) -> tuple[Array, ...]:  # fmt: skip
    events = room = 0
    for row in range(len(times)):
        events += found[row, 2]
        room += found[row, 1] if articles[row] < 0 else min(found[row, 1], LONGEST_SESSION)
    time, reader = np.empty(events, np.int64), np.empty(events, np.int32)
    context = np.empty((events, contexts.shape[1]), np.int32)
    article, question = np.empty(events, np.int32), np.empty(events, np.int32)
    reads, start = np.empty(events, np.int32), np.empty(events + 1, np.int64)
    past_article, past_time = np.empty(room, np.int32), np.empty(room, np.int64)
    past_referrer = np.empty(room, np.int32)
    event = asked = end = 0
    for row in range(len(times)):
        if not found[row, 2]:
            continue
        time[event], reader[event], article[event] = times[row], readers[row], articles[row]
        read, midnight = found[row, 0], times[row] // DAY * DAY
        for column in range(contexts.shape[1]):
            context[event, column] = contexts[row, column]
        if referrer_column >= 0:  # a click's own would give the answer away
            context[event, referrer_column] = links.referrer[read] if found[row, 1] else -1
        is_click = articles[row] >= 0
        question[event], reads[event], start[event] = -1 if is_click else asked, found[row, 1], end
        asked += not is_click
        for depth in range(min(found[row, 1], LONGEST_SESSION) if is_click else found[row, 1]):
            if is_click and depth >= CLICK_DEPTH and links.time[read] < midnight:
                break
            past_article[end], past_time[end] = links.article[read], links.time[read]
            past_referrer[end] = links.referrer[read]
            read, end = links.earlier[read], end + 1
        event += 1
    start[events] = end
    past = past_article[:end], past_time[:end], past_referrer[:end]
    return (time, reader, context, article, question, reads, start, *past)
