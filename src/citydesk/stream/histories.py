"""Who has read what: each reader's first reads, as a linked list from the latest back."""

from typing import NamedTuple

import numpy as np

from citydesk.compiled import compiled, inlined
from citydesk.data.arrays import Array, grown
from citydesk.data.catalogue import Catalogue
from citydesk.data.context import REFERRER
from citydesk.data.log import Log
from citydesk.data.tables import DAY
from citydesk.stream.events import Events

CLICK_DEPTH, LONGEST_SESSION = 20, 500
# What is found for each event: its reader's previous read, their reads so far, if it counts, and
# its `Events.story_before`.
PREVIOUS, READS, COUNTS, STORY_BEFORE = range(4)
SKIPPED = -2  # in `earlier`: this click of a borrowed log is no first read


class Links(NamedTuple):
    latest: Array  # by reader: their latest read, or -1
    length: Array  # by reader
    has_history_only: Array  # by reader
    reader: Array  # by read, like the rest; -1 once erased
    article: Array
    time: Array
    context: Array
    history_only: Array
    earlier: Array


class Histories:
    """It takes logs in time order, in which an article of -1 marks a question."""

    def __init__(self, catalogue: Catalogue, context: tuple[str, ...]) -> None:
        self.catalogue, self.context, self.size = catalogue, context, 0
        self.links, self.borrowed = _no_links(len(context)), False

    def borrow(self, log: Log) -> None:
        """Point into this log instead of copying it. Its clicks must be the first to come."""
        earlier = np.full(len(log), SKIPPED, np.int32)
        self.links = Links(*self.links[:3], *_columns(log), log.history_only, earlier)
        self.borrowed = True

    def reserve(self, log: Log) -> None:
        if self.borrowed and self.size + np.count_nonzero(log.article >= 0) > len(self.links.time):
            self._rebuild()
        readers = log.reader.max(initial=-1) + 1
        reads = 0 if self.borrowed else self.size + len(log)
        if readers > len(self.links.latest) or reads > len(self.links.time):
            latest, by_read = self.links.latest, self.links[3:]
            by_reader = grown(latest, readers, -1), *[grown(c, readers, 0) for c in self.links[1:3]]
            self.links = Links(*by_reader, *[grown(column, reads, 0) for column in by_read])

    def record(self, log: Log) -> Array:
        """Add the first reads, and return what is found for each event."""
        self.reserve(log)
        self.size, found = _record(
            self.links,
            self.size,
            *_columns(log),
            log.history_only,
            self.catalogue.first_click,
            self.catalogue.last_click,
            self.catalogue.retired,
            self.borrowed,
        )
        return found

    def events(self, log: Log, depth: Array | None = None) -> Events:
        """Record the log, and return the events that count, each with its reader's past."""
        found = self.record(log)
        if depth is not None:  # by event: as if there were no read before the latest so many
            found[:, READS] = np.minimum(found[:, READS], depth)
        referrer = self.context.index(REFERRER) if REFERRER in self.context else -1
        return Events(*_gather(self.links, *_columns(log), referrer, found))

    def log(self) -> Log:
        """Every remembered read, in time order."""
        links = self.links
        kept = np.nonzero(((links.reader >= 0) & (links.earlier != SKIPPED))[: self.size])[0]
        every = Log(*_columns(links), self.context, self.catalogue, links.history_only)
        return every.select(kept[links.time[kept].argsort(kind="stable")])

    @property
    def counted(self) -> int:
        return self.size - int(np.count_nonzero(self.links.history_only[: self.size]))

    def erase(self, reader: int) -> None:
        if self.borrowed:
            self._rebuild()
        links = self.links
        if 0 <= reader < len(links.latest):
            read = links.latest[reader]
            while read >= 0:
                for column in _columns(links):
                    column[read] = -1
                read = links.earlier[read]
            links.latest[reader], links.length[reader] = -1, 0

    def drop_retired(self) -> None:
        self._rebuild()

    def _rebuild(self) -> None:
        """Record the remembered reads anew, in arrays of its own."""
        log, links = self.log(), self.links
        links.latest[:], links.length[:], self.size, self.borrowed = -1, 0, 0, False
        self.links = Links(*links[:3], *_no_links(len(self.context))[3:])
        self.record(log)


def _no_links(contexts: int) -> Links:
    none, times, flags = np.empty(0, np.int32), np.empty(0, np.int64), np.empty(0, bool)
    return Links(none, none, flags, none, none, times, none.reshape(0, contexts), flags, none)


def _columns(reads: Log | Links) -> tuple[Array, Array, Array, Array]:
    return reads.reader, reads.article, reads.time, reads.context


@inlined
def _has_read(links: Links, reader: int, article: int, first_click: int) -> bool:
    read = links.latest[reader]
    # Most articles are young, so the search soon passes the first click on this one. Only a read
    # that was not counted can be older.
    while read >= 0 and (links.time[read] >= first_click or links.has_history_only[reader]):
        if links.article[read] == article:
            return True
        read = links.earlier[read]
    return False


@compiled
def _record(
    links: Links, size: int, readers: Array, articles: Array, times: Array, contexts: Array,
    history_only: Array, first_click: Array, last_click: Array, retired: Array, borrowed: bool,
) -> tuple[int, Array]:  # fmt: skip
    found = np.zeros((len(times), 4), np.int32)
    for event in range(len(times)):
        reader, article, time = readers[event], articles[event], times[event]
        read, found[event, STORY_BEFORE] = size, -1
        size += borrowed and article >= 0  # there, a read's position is its click's row
        if reader < 0:
            found[event, COUNTS] = 1
            continue
        if article >= 0:
            # It may be dated before the click that brings its article back.
            is_kept = history_only[event] and time > last_click[article]
            is_dropped = retired[article] and not is_kept
            if is_dropped or _has_read(links, reader, article, first_click[article]):
                continue
        # A click follows those of its own moment; a question does not see them.
        horizon = time if article >= 0 else time - 1
        later, previous, reads = -1, links.latest[reader], links.length[reader]
        while previous >= 0 and links.time[previous] > horizon:
            later, previous, reads = previous, links.earlier[previous], reads - 1
        found[event, PREVIOUS], found[event, READS], found[event, COUNTS] = previous, reads, 1
        if article < 0:
            continue
        if not borrowed:
            links.reader[read], links.article[read], links.time[read] = reader, article, time
            for column in range(contexts.shape[1]):
                links.context[read, column] = contexts[event, column]
            links.history_only[read] = history_only[event]
            size += 1
        links.earlier[read] = previous
        if later < 0:
            links.latest[reader] = read
        else:
            links.earlier[later] = read
        links.length[reader] += 1
        if history_only[event]:
            found[event, COUNTS], links.has_history_only[reader] = 0, True
            continue
        if previous >= 0 and links.history_only[previous]:
            found[event, STORY_BEFORE] = links.article[previous]
        first_click[article] = min(first_click[article], time)
    return size, found


@compiled
def _gather(
    links: Links, readers: Array, articles: Array, times: Array, contexts: Array, referrer: int,
    found: Array,
) -> tuple[Array, ...]:  # fmt: skip
    """`referrer` is that context column, or -1."""
    events = room = 0
    for row in range(len(times)):
        events += found[row, COUNTS]
        room += found[row, READS] if articles[row] < 0 else min(found[row, READS], LONGEST_SESSION)
    time, reader = np.empty(events, np.int64), np.empty(events, np.int32)
    context = np.empty((events, contexts.shape[1]), np.int32)
    article, question = np.empty(events, np.int32), np.empty(events, np.int32)
    reads, start = np.empty(events, np.int32), np.empty(events + 1, np.int64)
    past_article, past_time = np.empty(room, np.int32), np.empty(room, np.int64)
    past_referrer, own_referrer = np.empty(room, np.int32), np.empty(events, np.int32)
    story_before = np.empty(events, np.int32)
    event = asked = end = 0
    for row in range(len(times)):
        if not found[row, COUNTS]:
            continue
        time[event], reader[event], article[event] = times[row], readers[row], articles[row]
        read, length, midnight = found[row, PREVIOUS], found[row, READS], times[row] // DAY * DAY
        for column in range(contexts.shape[1]):
            context[event, column] = contexts[row, column]
        if referrer >= 0:  # a click's own would give the answer away
            context[event, referrer] = links.context[read, referrer] if length else -1
        is_click = articles[row] >= 0
        question[event], reads[event], start[event] = -1 if is_click else asked, length, end
        own_referrer[event] = contexts[row, referrer] if is_click and referrer >= 0 else -1
        story_before[event] = found[row, STORY_BEFORE]
        asked += not is_click
        for depth in range(min(length, LONGEST_SESSION) if is_click else length):
            if is_click and depth >= CLICK_DEPTH and links.time[read] < midnight:
                break
            past_article[end], past_time[end] = links.article[read], links.time[read]
            past_referrer[end] = links.context[read, referrer] if referrer >= 0 else -1
            read, end = links.earlier[read], end + 1
        event += 1
    start[events] = end
    past = past_article[:end], past_time[:end], past_referrer[:end]
    return (
        time,
        reader,
        context,
        article,
        question,
        reads,
        start,
        *past,
        own_referrer,
        story_before,
    )
