"""What the readers of the same articles are reading now."""

from dataclasses import dataclass
from enum import auto

import numpy as np

from citydesk.compiled import Columns, compiled, inlined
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
from citydesk.stream.events import VISIT_GAP, Articles, EventBatch, Events, in_order
from citydesk.stream.histories import CLICK_DEPTH

OLDEST = 3 * DAY  # of the reads that a click is paired with
# Channels: the very next click of a visit, any later click, and a later click in the same visit.
NEXT_FAST, NEXT_SLOW, LATER_FAST, LATER_SLOW, VISIT_FAST, VISIT_SLOW, CHANNELS = range(7)
HALF_LIVES = (30.0, 1440.0, 45.0, 360.0, 45.0, 1440.0)
EVERYONE = -2  # the row of all clicks, against which a lift is measured
PRIOR = np.float32(1)  # expected clicks that pull a lift towards 1


class TransitionSignal(Columns):
    """The lift after the last read, by channel; lifts over the history; and the pair itself."""

    NEXT_FAST = auto()
    NEXT_SLOW = auto()
    LATER_FAST = auto()
    LATER_SLOW = auto()
    VISIT_FAST = auto()
    VISIT_SLOW = auto()
    RECENT_FAST = auto()
    RECENT_SLOW = auto()
    ALL_FAST = auto()
    ALL_SLOW = auto()
    THIS_VISIT = auto()
    STRONGEST = auto()
    EVIDENCE = auto()
    NEXT_SHARE_FAST = auto()
    NEXT_SHARE_SLOW = auto()
    AFTER_LAST_BUT_ONE = auto()
    BACKWARDS = auto()
    STILL_UNREAD = auto()
    LEADS_ON = auto()
    LAST_READ_LEADS_ON = auto()


@dataclass(eq=False)
class Transitions(PairExpert):
    """Lifts: how often the article followed the reader's reads, over how often chance would.

    Both sides fade at the same rate, so that articles of the same hour do not seem related.
    """

    signals = TransitionSignal.signals("transitions")
    rows_are_articles = True

    def __post_init__(self) -> None:
        self.start_counting(HALF_LIVES)

    def replay(self, batch: EventBatch, candidates: Array, out: Array) -> None:
        events = batch.events
        clicks = len(events.time) - len(candidates)
        self.reserve(2 * (min(len(events.past_time), CLICK_DEPTH * clicks) + clicks))
        _replay(events, batch.articles, self.pairs, candidates, out)
        np.log(out, out=out)


@compiled
def _observe(events: Events, _: Articles, pairs: Pairs, first: int, end: int) -> None:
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
    events: Events, pairs: Pairs, event: int, candidates: Array, fade: Array, share: Array,
    out: Array,
) -> None:  # fmt: skip
    start, in_visit, later = events.start[event], True, events.time[event]
    depth = min(events.start[event + 1] - start, CLICK_DEPTH)
    weights = np.zeros(len(out), np.float32)  # of the signals that are weighted means
    out[TransitionSignal.RECENT_FAST.value : TransitionSignal.STRONGEST.value] = 0
    out[TransitionSignal.STRONGEST] = out[TransitionSignal.EVIDENCE] = 1
    for back in range(depth):
        read = events.past_article[start + back]
        in_visit &= later - events.past_time[start + back] <= VISIT_GAP
        later, row = events.past_time[start + back], find(pairs, read, TOTAL)
        recency = np.float32(0.7) ** back
        for signal, weight in enumerate((recency, recency, PRIOR, PRIOR, np.float32(in_visit))):
            weights[TransitionSignal.RECENT_FAST + signal] += weight
        for at, article in enumerate(candidates):
            slot = find(pairs, read, article)
            fast = _lift(pairs, fade, slot, row, share[LATER_FAST, at], LATER_FAST)
            slow = _lift(pairs, fade, slot, row, share[LATER_SLOW, at], LATER_SLOW)
            out[TransitionSignal.RECENT_FAST, at] += recency * fast
            out[TransitionSignal.RECENT_SLOW, at] += recency * slow
            out[TransitionSignal.ALL_FAST, at] += fast
            out[TransitionSignal.ALL_SLOW, at] += slow
            out[TransitionSignal.THIS_VISIT, at] += slow * np.float32(in_visit)
            out[TransitionSignal.STRONGEST, at] = max(out[TransitionSignal.STRONGEST, at], slow)
            out[TransitionSignal.EVIDENCE, at] += _count(pairs, fade, slot, LATER_SLOW)
    for signal in range(TransitionSignal.RECENT_FAST.value, TransitionSignal.STRONGEST.value):
        for at in range(len(candidates)):
            out[signal, at] = (out[signal, at] + 0.1) / (weights[signal] + 0.1)


@compiled
def _score(
    events: Events, _: Articles, pairs: Pairs, event: int, candidates: Array, out: Array
) -> None:
    fade, total = np.empty(CHANNELS, np.float32), np.empty(CHANNELS, np.float32)
    start, share = events.start[event], np.empty((CHANNELS, len(candidates)), np.float32)
    for channel in range(CHANNELS):
        fade[channel] = decay(pairs, channel, events.time[event])
        total[channel] = _count(pairs, fade, find(pairs, EVERYONE, TOTAL), channel) + 1
    # A reader with too short a past gets an article that nothing follows.
    depth, nothing = events.start[event + 1] - start, -3
    last = events.past_article[start] if depth else nothing
    before = events.past_article[start + 1] if depth > 1 else nothing
    last_row, before_row = find(pairs, last, TOTAL), find(pairs, before, TOTAL)
    last_share = _count(pairs, fade, find(pairs, EVERYONE, last), LATER_SLOW) / total[LATER_SLOW]
    for at, article in enumerate(candidates):
        clicks, row = find(pairs, EVERYONE, article), find(pairs, article, TOTAL)
        slot = find(pairs, last, article)
        for channel in range(CHANNELS):
            share[channel, at] = _count(pairs, fade, clicks, channel) / total[channel]
            out[channel, at] = _lift(pairs, fade, slot, last_row, share[channel, at], channel)
        for channel in (NEXT_FAST, NEXT_SLOW):
            seen, of = _count(pairs, fade, slot, channel), _count(pairs, fade, last_row, channel)
            out[TransitionSignal.NEXT_SHARE_FAST + channel, at] = 0.001 + seen / (of + 3)
        skip, backwards = find(pairs, before, article), find(pairs, article, last)
        back = _lift(pairs, fade, backwards, row, last_share, LATER_SLOW)
        skipping = _lift(pairs, fade, skip, before_row, share[VISIT_FAST, at], VISIT_FAST)
        out[TransitionSignal.AFTER_LAST_BUT_ONE, at] = skipping
        out[TransitionSignal.BACKWARDS, at] = back
        # A story that most of the audience has read is hotter than its clicks suggest.
        have_read = _count(pairs, fade, row, LATER_FAST) / total[LATER_FAST]
        out[TransitionSignal.STILL_UNREAD, at] = 1.01 - have_read
        onward, own = _count(pairs, fade, row, NEXT_SLOW), _count(pairs, fade, clicks, NEXT_SLOW)
        out[TransitionSignal.LEADS_ON, at] = (onward + 1) / (own + 3)
        out[TransitionSignal.LAST_READ_LEADS_ON, at] = _count(pairs, fade, last_row, NEXT_SLOW) + 1
    _over_history(events, pairs, event, candidates, fade, share, out)


@compiled
def _replay(events: Events, articles: Articles, pairs: Pairs, listed: Array, out: Array) -> None:
    in_order(_observe, _score, events, articles, pairs, listed, out)
