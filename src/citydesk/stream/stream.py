"""Turns clicks and questions into batches, and keeps the readers, the clock and expiry."""

from collections.abc import Iterator, Sequence

import numpy as np

from citydesk.compiled import compiled
from citydesk.data.arrays import Array
from citydesk.data.catalogue import Catalogue
from citydesk.data.context import REFERRER
from citydesk.data.log import Log
from citydesk.data.tables import DAY, MINUTE, NEVER
from citydesk.stream.events import EventBatch, Events, NewDay
from citydesk.stream.histories import Clicks, Reads

Columns = tuple[str, ...]
MOST_EVENTS, MOST_QUESTIONS = 32_768, 256  # in a batch, so that its arrays stay in the cache
# Past this many reads, articles retire once nobody has read them on the last so many days.
# Days without any click are not counted, so a pause or a jump in time retires nothing.
REMEMBERED_READS, IDLE_DAYS = 2_000_000, 14


class Stream:
    def __init__(self, catalogue: Catalogue, as_of: int = -NEVER, days: tuple[int, ...] = ()):
        self.catalogue = catalogue
        self.reads = Reads()
        self.as_of = self.newest = as_of  # clicks up to as_of are in the counts already
        self.days = days  # the latest days that had clicks

    def play(self, clicks: Log, questions: Array | None = None) -> Iterator[EventBatch]:
        """Take in the clicks, asking a question just before each of the given rows.

        Use each batch before taking the next.
        """
        reader, article, time, context = clicks.reader, clicks.article, clicks.time, clicks.context
        columns, restored = clicks.context_columns, int(time.searchsorted(self.as_of, "right"))
        if restored:
            old = slice(restored)
            yield self._restore(
                _clicks(reader[old], article[old], time[old], context[old], columns)
            )
        asked = np.empty(0, np.intp) if questions is None else questions
        due = time.searchsorted(time[asked])  # before the first click of the question's moment
        click, question = restored, 0
        while click < len(time):
            waiting = question < len(asked) and due[question] == click
            opens_day = not self.days or time[click] // DAY > self.days[-1]
            if opens_day and waiting:
                end, new_day = click, None  # the day turns with its first click, not before
            else:
                new_day = self._turn_day(int(time[click] // DAY)) if opens_day else None
                end = min(click + MOST_EVENTS, int(time.searchsorted((self.days[-1] + 1) * DAY)))
            until = question
            if question < len(asked):
                until = min(question + MOST_QUESTIONS, int(due.searchsorted(end, "right")))
                end = min(end, due[until]) if until < len(asked) else end
            rows: Array | slice = slice(click, end)
            clicked = article[rows]
            if until > question:
                places = due[question:until] - click
                rows = np.insert(np.arange(click, end), places, asked[question:until])
                clicked = np.insert(clicked, places, -1)
            events = self._events(reader[rows], clicked, time[rows], context[rows], columns)
            if end > click:
                self.newest = max(self.newest, int(time[end - 1]))
            yield EventBatch(events, self.catalogue, new_day)
            click, question = end, until

    def ask(self, reader: Array, time: Array, context: Array, columns: Columns) -> EventBatch:
        """Questions alone. Each knows its reader's clicks from strictly before its time."""
        none = np.full(len(time), -1, np.int32)
        return EventBatch(self._events(reader, none, time, context, columns), self.catalogue)

    def remembered(self) -> EventBatch:
        """Every remembered read, for the experts whose state is made of readers."""
        return self._restoring(self.reads.in_time_order())

    def _events(
        self, reader: Array, article: Array, time: Array, context: Array, columns: Columns
    ) -> Events:
        catalogue, clicks = self.catalogue, _clicks(reader, article, time, context, columns)
        found = self.reads.record(clicks, catalogue)
        events = self.reads.events(clicks, context, _referrer_column(columns), found)
        _count_reads(events.article, events.time, catalogue.reads, catalogue.last_click)
        return events

    def _restore(self, clicks: Clicks) -> EventBatch:
        return self._restoring(clicks.select(self.reads.record(clicks, self.catalogue)[:, 2] > 0))

    def _restoring(self, clicks: Clicks) -> EventBatch:
        (reader, article, time, _), count = clicks, len(clicks.time)
        context, question = np.empty((count, 0), np.int32), np.full(count, -1, np.int32)
        reads, start = np.zeros(count, np.int32), np.zeros(count + 1, np.int64)
        no_past = article[:0], time[:0], article[:0]
        events = Events(time, reader, context, article, question, reads, start, *no_past)
        return EventBatch(events, self.catalogue, restoring=True)

    def _turn_day(self, day: int) -> NewDay:
        catalogue = self.catalogue
        self.days = (*self.days[-IDLE_DAYS:], day)
        idle = (catalogue.reads > 0) & (catalogue.last_click < self.days[0] * DAY)
        retiring = idle & ~catalogue.retired & (len(self.days) > IDLE_DAYS)
        retiring &= catalogue.reads[~catalogue.retired].sum() > REMEMBERED_READS
        if retiring.any():
            catalogue.retired |= retiring
            self.reads.drop_retired(catalogue)
        return NewDay(day * DAY, retiring)


def _referrer_column(columns: Columns) -> int:
    return columns.index(REFERRER) if REFERRER in columns else -1


def _clicks(reader: Array, article: Array, time: Array, context: Array, columns: Columns) -> Clicks:
    column = _referrer_column(columns)
    referrer = context[:, column].copy() if column >= 0 else np.full(len(time), -1, np.int32)
    return Clicks(reader, article, time, referrer)


def with_histories(batch: EventBatch, histories: Sequence[Array]) -> EventBatch:
    """The same questions, from readers who have just read these articles too, oldest first."""
    events, places, articles, times = batch.events, [], [], []
    added = np.zeros(len(histories), np.int32)
    for question, history in enumerate(histories):
        first, end = events.start[question : question + 2].tolist()
        known = set(events.past_article[first:end].tolist())
        new = [article for article in dict.fromkeys(history.tolist()) if article not in known]
        # Their times are not known, so they are taken as one visit that has lasted until now.
        now, earliest = events.time[question], events.past_time[first] if known else -NEVER
        times += [max(now - MINUTE * back, earliest) for back in range(1, len(new) + 1)]
        articles += reversed(new)
        places += [first] * len(new)
        added[question] = len(new)
    if not places:
        return batch
    events = events._replace(
        reads=events.reads + added,
        start=events.start + np.append(0, added.cumsum()),
        past_article=np.insert(events.past_article, places, articles),
        past_time=np.insert(events.past_time, places, times),
        past_referrer=np.insert(events.past_referrer, places, -1),
    )
    return EventBatch(events, batch.catalogue)


@compiled
def _count_reads(articles: Array, times: Array, reads: Array, last_click: Array) -> None:
    for event in range(len(times)):
        article = articles[event]
        if article >= 0:
            reads[article] += 1
            last_click[article] = max(last_click[article], times[event])
