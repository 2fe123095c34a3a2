"""What the readers of the same articles are reading now."""

from dataclasses import dataclass

import numpy as np

from citydesk.compiled import compiled, inlined
from citydesk.data.arrays import Array
from citydesk.data.tables import DAY
from citydesk.experts.pairs import (
    COUNTS,
    TOTAL,
    PairExpert,
    Pairs,
    claim,
    click_weight,
    decay,
    find,
)
from citydesk.stream.events import VISIT_GAP, EventBatch, Events
from citydesk.stream.histories import CLICK_DEPTH

OLDEST = 3 * DAY  # of the reads that a click is paired with
# Channels: the very next click of a visit, any later click, and a later click in the same visit.
NEXT_FAST, NEXT_SLOW, LATER_FAST, LATER_SLOW, VISIT_FAST, VISIT_SLOW, CHANNELS = range(7)
HALF_LIVES = (30.0, 1440.0, 45.0, 360.0, 45.0, 1440.0)
EVERYONE = -2  # the row of all clicks, against which a lift is measured
PRIOR = np.float32(1)  # expected clicks that pull a lift towards 1

# The signals, in three groups.
AFTER_LAST_READ = ("next_fast", "next_slow", "later_fast", "later_slow", "visit_fast", "visit_slow")
OVER_HISTORY = (
    "recent_fast",
    "recent_slow",
    "all_fast",
    "all_slow",
    "this_visit",
    "strongest",
    "evidence",
)
ABOUT_THE_PAIR = (
    "next_share_fast",
    "next_share_slow",
    "after_last_but_one",
    "backwards",
    "still_unread",
    "leads_on",
    "last_read_leads_on",
)
HISTORY, PAIR = CHANNELS, CHANNELS + len(OVER_HISTORY)  # where the second and the third start


@dataclass(eq=False)
class Transitions(PairExpert):
    """Lifts: how often the article followed the reader's reads, over how often chance would.

    Both sides fade at the same rate, so that articles of the same hour do not seem related.
    """

    rows_are_articles = True

    def __post_init__(self) -> None:
        self.start_counting(HALF_LIVES)

    @property
    def signals(self) -> tuple[str, ...]:
        names = (*AFTER_LAST_READ, *OVER_HISTORY, *ABOUT_THE_PAIR)
        return tuple(f"transitions:{name}" for name in names)

    def replay(self, batch: EventBatch, candidates: Array, out: Array) -> None:
        events = batch.events
        clicks = len(events.time) - len(candidates)
        self.reserve(2 * (min(len(events.past_time), CLICK_DEPTH * clicks) + clicks))
        _replay(events, self.pairs, candidates, out)
        np.log(out, out=out)


@compiled
def _observe(events: Events, pairs: Pairs, first: int, end: int) -> None:
    counts, weight = pairs.counts, np.empty(CHANNELS, np.float32)
    for event in range(first, end):
        article, time, start = events.article[event], events.time[event], events.start[event]
        for channel in range(CHANNELS):
            weight[channel] = click_weight(pairs, channel, time)
        for column in (article, np.int32(TOTAL)):
            slot = claim(pairs, EVERYONE, column)
            for channel in range(CHANNELS):
                counts[slot, COUNTS + channel] += weight[channel]
            in_visit, later = True, time
            for past in range(start, min(events.start[event + 1], start + CLICK_DEPTH)):
                if time - events.past_time[past] > OLDEST:
                    break
                in_visit &= later - events.past_time[past] <= VISIT_GAP
                later = events.past_time[past]
                slot = claim(pairs, events.past_article[past], column)
                lowest = NEXT_FAST if in_visit and past == start else LATER_FAST
                for channel in range(lowest, CHANNELS if in_visit else VISIT_FAST):
                    counts[slot, COUNTS + channel] += weight[channel]


@inlined
def _count(pairs: Pairs, fade: Array, slot: int, channel: int) -> float:
    return pairs.counts[slot, COUNTS + channel] * fade[channel]


@inlined
def _lift(pairs: Pairs, fade: Array, slot: int, row: int, share: float, channel: int) -> float:
    """`slot` is the pair's, `row` that of its first article's total, `share` its second's."""
    seen, followers = _count(pairs, fade, slot, channel), _count(pairs, fade, row, channel)
    return (seen + PRIOR) / (followers * share + PRIOR)


@compiled
def _over_history(
    events: Events,
    pairs: Pairs,
    event: int,
    candidates: Array,
    fade: Array,
    share: Array,
    out: Array,
) -> None:
    """`out` is [OVER_HISTORY, place], all 1 on entry."""
    start, in_visit, later = events.start[event], True, events.time[event]
    depth = min(events.start[event + 1] - start, CLICK_DEPTH)
    sums, weights = np.zeros((5, len(candidates)), np.float32), np.zeros(5, np.float32)
    for back in range(depth):
        read = events.past_article[start + back]
        in_visit &= later - events.past_time[start + back] <= VISIT_GAP
        later, row = events.past_time[start + back], find(pairs, read, TOTAL)
        recency = np.float32(0.7) ** back
        for signal, weight in enumerate((recency, recency, PRIOR, PRIOR, np.float32(in_visit))):
            weights[signal] += weight
        for place, article in enumerate(candidates):
            slot = find(pairs, read, article)
            fast = _lift(pairs, fade, slot, row, share[LATER_FAST, place], LATER_FAST)
            slow = _lift(pairs, fade, slot, row, share[LATER_SLOW, place], LATER_SLOW)
            sums[0, place] += recency * fast
            sums[1, place] += recency * slow
            sums[2, place] += fast
            sums[3, place] += slow
            sums[4, place] += slow * np.float32(in_visit)
            out[5, place] = max(out[5, place], slow)
            out[6, place] += _count(pairs, fade, slot, LATER_SLOW)
    for signal in range(5):
        for place in range(len(candidates)):
            out[signal, place] = (sums[signal, place] + 0.1) / (weights[signal] + 0.1)


@compiled
def _answer(events: Events, pairs: Pairs, event: int, candidates: Array, out: Array) -> None:
    """`out` is [signal, place]."""
    start, places = events.start[event], len(candidates)
    fade, total = np.empty(CHANNELS, np.float32), np.empty(CHANNELS, np.float32)
    share = np.empty((CHANNELS, places), np.float32)
    for channel in range(CHANNELS):
        fade[channel] = decay(pairs, channel, events.time[event])
        total[channel] = _count(pairs, fade, find(pairs, EVERYONE, TOTAL), channel) + 1
    # A reader with too short a past gets an article that nothing follows.
    depth, nothing = events.start[event + 1] - start, -3
    last = events.past_article[start] if depth else nothing
    before = events.past_article[start + 1] if depth > 1 else nothing
    last_row, before_row = find(pairs, last, TOTAL), find(pairs, before, TOTAL)
    last_share = _count(pairs, fade, find(pairs, EVERYONE, last), LATER_SLOW) / total[LATER_SLOW]
    out[HISTORY:PAIR] = 1
    for place, article in enumerate(candidates):
        clicks, row = find(pairs, EVERYONE, article), find(pairs, article, TOTAL)
        slot = find(pairs, last, article)
        for channel in range(CHANNELS):
            share[channel, place] = _count(pairs, fade, clicks, channel) / total[channel]
            out[channel, place] = _lift(pairs, fade, slot, last_row, share[channel, place], channel)
        for channel in (NEXT_FAST, NEXT_SLOW):
            followers = _count(pairs, fade, last_row, channel)
            out[PAIR + channel, place] = 0.001 + _count(pairs, fade, slot, channel) / (
                followers + 3
            )
        skip, backwards = find(pairs, before, article), find(pairs, article, last)
        out[PAIR + 2, place] = _lift(
            pairs, fade, skip, before_row, share[VISIT_FAST, place], VISIT_FAST
        )
        out[PAIR + 3, place] = _lift(pairs, fade, backwards, row, last_share, LATER_SLOW)
        # A story that most of the audience has read is hotter than its clicks suggest.
        out[PAIR + 4, place] = 1.01 - _count(pairs, fade, row, LATER_FAST) / total[LATER_FAST]
        onward, own = _count(pairs, fade, row, NEXT_SLOW), _count(pairs, fade, clicks, NEXT_SLOW)
        out[PAIR + 5, place] = (onward + 1) / (own + 3)
        out[PAIR + 6, place] = _count(pairs, fade, last_row, NEXT_SLOW) + 1
    _over_history(events, pairs, event, candidates, fade, share, out[HISTORY:PAIR])


@compiled
def _replay(events: Events, pairs: Pairs, candidates: Array, out: Array) -> None:
    observed, answer = np.int64(0), np.empty((len(out), candidates.shape[1]), np.float32)
    for event, question in enumerate(events.question):
        if question >= 0:
            _observe(events, pairs, observed, event)
            _answer(events, pairs, event, candidates[question], answer)
            for signal in range(len(out)):
                for place in range(candidates.shape[1]):
                    out[signal, question, place] = answer[signal, place]
            observed = event + 1  # type: ignore[assignment]
    _observe(events, pairs, observed, len(events.time))
