"""A batch of the stream: clicks and questions in time order, each with its reader's history."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numba
import numpy as np

from citydesk.compiled import inlined
from citydesk.data.arrays import Array
from citydesk.data.catalogue import Catalogue
from citydesk.data.context import REFERRER
from citydesk.data.tables import MINUTE, NEVER

VISIT_GAP = 30 * MINUTE  # a visit ends after this long without a click


class Events(NamedTuple):
    """What compiled code sees. A question comes before the clicks of its own moment."""

    time: Array
    reader: Array  # -1 for a reader who is not known
    context: Array  # [event, context column]; the referrer is that of the previous read
    article: Array  # what was clicked; -1 for a question, which never carries its answer
    question: Array  # the question's row in the output; -1 for a click
    reads: Array  # how many articles the reader had read before
    # Event e's past is past_article[start[e]:start[e + 1]], latest first. A question has all
    # of it; a click has the last twenty reads, or that day's if they are more.
    start: Array
    past_article: Array
    past_time: Array
    past_referrer: Array  # -1 where it is not known
    referrer: Array  # by event: a click's own. A question has -1, or it would give the answer away
    # By event: a click's previous read if that is history only, and so was no event. Else -1.
    story_before: Array


class Articles(NamedTuple):
    """The catalogue for compiled code. `first_click` may lie after a question of the batch."""

    category: Array
    subcategory: Array
    locality: Array
    published: Array
    admitted: Array
    first_click: Array
    withdrawn: Array
    unpublished: Array
    retired: Array
    revived: Array  # like `first_click`
    by_publication: Array


class NewDay(NamedTuple):
    start: int
    retired: Array  # by article


@dataclass(frozen=True)
class EventBatch:
    events: Events
    catalogue: Catalogue
    context: tuple[str, ...] = ()  # the names of the events' context columns
    new_day: NewDay | None = None  # set when this batch opens a day
    restoring: bool = False  # its clicks are in the counts already, and only restore readers
    replacing: bool = False  # and they are all the reads that are left: forget any other

    @cached_property
    def articles(self) -> Articles:
        return Articles(*[getattr(self.catalogue, name) for name in Articles._fields])

    @cached_property
    def asked(self) -> Array:
        """The events that are questions."""
        return np.nonzero(self.events.question >= 0)[0]

    def with_context(self, columns: tuple[str, ...]) -> EventBatch:
        """As a stream that records only these of its context columns would have given it."""
        if columns == self.context or self.restoring:
            return self
        kept = self.events.context.take([self.context.index(name) for name in columns], 1)
        events = self.events._replace(context=kept)
        if REFERRER not in columns:
            past, own = (np.full_like(one, -1) for one in (events.past_referrer, events.referrer))
            events = events._replace(past_referrer=past, referrer=own)
        return replace(self, events=events, context=columns)

    def with_histories(self, histories: Sequence[Array]) -> EventBatch:
        """The same questions, from readers who have just read these articles too, oldest first.

        The last one is the latest read even if the reader has read it before.
        """
        events, offsets, articles, times, moved = self.events, list[int](), [], [], []
        added = np.zeros(len(histories), np.int32)
        for question, history in enumerate(histories):
            first, end = events.start[question : question + 2].tolist()
            past, latest_first = events.past_article[first:end].tolist(), history.tolist()[::-1]
            known = set(past)
            new = [article for article in dict.fromkeys(latest_first) if article not in known]
            added[question] = len(new)
            if latest_first and latest_first[0] in known and (new or latest_first[0] != past[0]):
                new.insert(0, latest_first[0])
                moved.append(first + past.index(new[0]) + len(offsets) + len(new))
            # Their times are not known, so they are taken as one visit that has lasted until now.
            now, earliest = events.time[question], events.past_time[first] if past else -NEVER
            times += [max(now - MINUTE * back, earliest) for back in range(1, len(new) + 1)]
            articles += new
            offsets += [first] * len(new)
        if not offsets:
            return self

        def extended(past: Array, values: Sequence[int] | int) -> Array:
            return np.delete(np.insert(past, offsets, values), moved)

        events = events._replace(
            reads=events.reads + added,
            start=events.start + np.append(0, added.cumsum()),
            past_article=extended(events.past_article, articles),
            past_time=extended(events.past_time, times),
            past_referrer=extended(events.past_referrer, -1),
        )
        return replace(self, events=events)


@numba.njit(inline="always")  # numba cannot cache a call that passes functions
def in_order(
    observe: Callable[..., None], score: Callable[..., None], events: Events, articles: Articles,
    state: Any, candidates: Array, out: Array,
) -> None:  # fmt: skip
    """An expert's pass over a batch: each question is scored on the clicks before it alone.

    `observe` gets a range of clicks, and `score` one question, with [signal, position] to fill.
    """
    observed, scores = np.int64(0), np.empty((len(out), candidates.shape[1]), np.float32)
    for event, question in enumerate(events.question):
        if question >= 0:
            observe(events, articles, state, observed, event)
            score(events, articles, state, event, candidates[question], scores)
            for signal in range(len(out)):
                for position in range(candidates.shape[1]):
                    out[signal, question, position] = scores[signal, position]
            observed = np.int64(event + 1)
    observe(events, articles, state, observed, len(events.time))


@inlined
def appeared(articles: Articles, article: int) -> int:
    # One age, whatever its source: that a date is missing can hint at later popularity.
    published = articles.published[article]
    return published if published != NEVER else articles.first_click[article]


@inlined
def on_offer(articles: Articles, article: int, time: int) -> bool:
    if articles.withdrawn[article] or articles.unpublished[article]:
        return False
    if articles.retired[article] or articles.revived[article] >= time:
        return False
    if articles.admitted[article] >= time:
        return False
    if articles.published[article] == NEVER:
        return articles.first_click[article] < time
    return articles.published[article] <= time
