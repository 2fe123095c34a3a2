"""The one loop that observes clicks. It keeps the readers, the clock and expiry."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Protocol, Self

import numpy as np

from citydesk.compiled import compiled
from citydesk.data.arrays import Array
from citydesk.data.catalogue import Catalogue
from citydesk.data.log import Log
from citydesk.data.tables import DAY, NEVER
from citydesk.data.vocabulary import Vocabulary
from citydesk.stream.events import EventBatch, Events, NewDay
from citydesk.stream.histories import COUNTS, STORY_BEFORE, Histories

MOST_EVENTS, MOST_QUESTIONS = 32_768, 256  # in a batch, so that its arrays stay in the cache
# Past this many reads, articles retire once nobody has read them on the last so many days.
# Days without any click are not counted, so a pause or a jump in time retires nothing.
REMEMBERED_READS, IDLE_DAYS = 2_000_000, 14
NO_QUESTIONS = np.empty(0, np.intp)


class Consumer(Protocol):
    @property
    def holds_readers(self) -> bool:
        """Whether it must be told which reads are left, when some are dropped."""

    def replay(self, batch: EventBatch) -> Any:
        """Learn from the batch's clicks, and answer its questions."""


class Stream:
    def __init__(
        self,
        catalogue: Catalogue,
        context: tuple[str, ...] = (),
        as_of: int = -NEVER,
        days: tuple[int, ...] = (),
    ) -> None:
        self.catalogue, self.context = catalogue, context
        self.readers, self.histories = Vocabulary(), Histories(catalogue, context)
        self.as_of = self.newest = as_of  # clicks up to as_of are in the counts already
        self.has_log = as_of == -NEVER  # whether its histories hold those clicks too
        self.days = days  # the latest days that had clicks

    @classmethod
    def before(cls, log: Log) -> Self:
        """A stream of the log's articles and context columns that has seen no click."""
        return cls(log.catalogue.unobserved(), log.context_columns)

    def without_readers(self) -> Stream:
        return Stream(self.catalogue, self.context, self.newest, self.days)

    def play(
        self,
        clicks: Log,
        consumers: Sequence[Consumer],
        questions: Array = NO_QUESTIONS,
        after: Array | None = None,
    ) -> Iterator[tuple[slice, list[Any]]]:
        """Show the clicks to the consumers, with a question just before each of the given rows.

        Where `after` is true it comes just after, as the click's page loads. Keep to time order.
        For each batch that has questions, yield which they are and each consumer's answer.
        """
        asked, retired = 0, False
        for batch in self._batches(clicks, questions, after):
            answers = [consumer.replay(batch) for consumer in consumers]
            if batch.new_day and batch.new_day.retired.any():
                retired = True
                self.replace_reads(consumers)
            if count := len(batch.asked):
                yield slice(asked, asked + count), answers
                asked += count
        if retired:  # only now, since the clicks name readers by these codes
            lengths = self.histories.links.length[: len(self.readers)]
            self.readers.release(np.nonzero(lengths == 0)[0].tolist())

    def observe(self, clicks: Log, consumers: Sequence[Consumer] = ()) -> None:
        list(self.play(clicks, consumers))

    def observe_late(self, clicks: Log, consumers: Sequence[Consumer]) -> None:
        """Clicks that are in no count yet, even those from before `as_of`."""
        as_of, self.as_of = self.as_of, -NEVER
        try:
            self.observe(clicks, consumers)
        finally:
            self.as_of = as_of

    def ask(self, reader: Array, time: Array, context: Array) -> EventBatch:
        """Questions alone. Each knows its reader's clicks from strictly before its time."""
        none = np.full(len(time), -1, np.int32)
        return self._batch(Log(reader, none, time, context, self.context, self.catalogue))

    def forget(self, reader_ids: Sequence[str], consumers: Sequence[Consumer]) -> None:
        if known := [code for code in self.readers.find(reader_ids).tolist() if code >= 0]:
            for reader in known:
                self.histories.erase(reader)
            self.readers.release(known)
            self.replace_reads(consumers)

    def _batches(self, clicks: Log, asked: Array, after: Array | None) -> Iterator[EventBatch]:
        time = clicks.time
        click, question = int(time.searchsorted(self.as_of, "right")), 0
        if click:
            self.histories.reserve(clicks)
        for start in range(0, click, MOST_EVENTS):
            old = clicks.select(slice(start, min(start + MOST_EVENTS, click)))
            found = self.histories.record(old)
            counts = found[:, COUNTS] > 0
            yield self._restoring(old.select(counts), found[counts, STORY_BEFORE])
        moments = time[asked] if after is None else time[asked] + after
        due = time.searchsorted(moments)  # before the first click of the question's moment
        while click < len(time):
            waiting = question < len(asked) and due[question] == click
            opens_day = not self.days or time[click] // DAY > self.days[-1]
            if opens_day and waiting:
                end, new_day = click, None  # the day turns with its first click, not before
            elif opens_day and clicks.history_only[click]:
                end, new_day = click + 1, None
            else:
                new_day = self._turn_day(int(time[click] // DAY)) if opens_day else None
                end = min(click + MOST_EVENTS, int(time.searchsorted((self.days[-1] + 1) * DAY)))
            until = question
            if question < len(asked):
                until = min(question + MOST_QUESTIONS, int(due.searchsorted(end, "right")))
                end = min(end, due[until]) if until < len(asked) else end
            events = clicks.select(slice(click, end))
            self.newest = int(events.time.max(initial=self.newest, where=~events.history_only))
            if until > question:
                offsets = due[question:until] - click
                rows = np.insert(np.arange(click, end), offsets, asked[question:until])
                article = np.insert(events.article, offsets, -1)
                times = np.insert(events.time, offsets, moments[question:until])
                events = replace(clicks.select(rows), article=article, time=times)
            yield self._batch(events, new_day)
            click, question = end, until

    def _batch(self, log: Log, new_day: NewDay | None = None) -> EventBatch:
        catalogue, rows = self.catalogue, (log.article, log.time, log.history_only)
        _revive(*rows, catalogue.last_click, catalogue.retired, catalogue.revived)
        events = self.histories.events(log)
        _count_reads(events.article, events.time, catalogue.reads, catalogue.last_click)
        return EventBatch(events, catalogue, self.context, new_day)

    def replace_reads(self, consumers: Sequence[Consumer]) -> None:
        if holders := [consumer for consumer in consumers if consumer.holds_readers]:
            batch = replace(self.restoring(self.histories.log()), replacing=True)
            for consumer in holders:
                consumer.replay(batch)

    def restoring(self, log: Log) -> EventBatch:
        """Reads that are in the counts already, for the experts that hold readers."""
        return self._restoring(log.counted(), log.story_before()[~log.history_only])

    def _restoring(self, log: Log, story_before: Array) -> EventBatch:
        context, question = np.empty((len(log), 0), np.int32), np.full(len(log), -1, np.int32)
        reads, start = np.zeros(len(log), np.int32), np.zeros(len(log) + 1, np.int64)
        no_past = log.article[:0], log.time[:0], log.article[:0]
        own = log.time, log.reader, context, log.article, question, reads
        events = Events(*own, start, *no_past, question, story_before)
        return EventBatch(events, self.catalogue, restoring=True)

    def _turn_day(self, day: int) -> NewDay:
        catalogue = self.catalogue
        self.days = (*self.days[-IDLE_DAYS:], day)
        idle = (catalogue.reads > 0) & (catalogue.last_click < self.days[0] * DAY)
        retiring = idle & ~catalogue.retired & (len(self.days) > IDLE_DAYS)
        retiring &= catalogue.reads[~catalogue.retired].sum() > REMEMBERED_READS
        if retiring.any():
            catalogue.retired |= retiring
            self.histories.drop_retired()
        return NewDay(day * DAY, retiring)


@compiled
def _revive(
    articles: Array, times: Array, history_only: Array, last_click: Array, retired: Array,
    since: Array,
) -> None:  # fmt: skip
    """An old click that is shown again brings nothing back."""
    for event in range(len(times)):
        article = -1 if history_only[event] else articles[event]
        if article >= 0 and retired[article] and times[event] > last_click[article]:
            retired[article], since[article] = False, times[event]


@compiled
def _count_reads(articles: Array, times: Array, reads: Array, last_click: Array) -> None:
    for event in range(len(times)):
        article = articles[event]
        if article >= 0:
            reads[article] += 1
            last_click[article] = max(last_click[article], times[event])
