"""The article's share of all clicks when the reader was on the site: did they pass it by?"""

from dataclasses import dataclass
from enum import auto

import numpy as np

from citydesk.compiled import Columns, compiled
from citydesk.data.arrays import Array
from citydesk.data.tables import MINUTE
from citydesk.experts.pairs import COUNTS, TOTAL, PairExpert, Pairs, claim, click_weight, find
from citydesk.stream.events import VISIT_GAP, Articles, EventBatch, Events, in_order

DEPTH, HITS_DEPTH = 50, 10
PERIOD = 20 * MINUTE
AROUND_LAST_CLICK, VISITS_BACK = 3, 8  # periods
TYPICAL_SHARE = 0.02


class ExposureSignal(Columns):
    """The first four go with the first four periods that are looked at."""

    SHARE_BEFORE_LAST_CLICK = auto()
    SHARE_AT_LAST_CLICK = auto()
    SHARE_AFTER_LAST_CLICK = auto()
    SHARE_AT_LAST_VISIT = auto()
    SHARE_IN_EARLIER_VISITS = auto()
    SHARE_AT_ITS_PEAK = auto()
    READS_HITS = auto()
    LAST_READ_WAS_A_HIT = auto()


@dataclass(eq=False)
class Exposure(PairExpert):
    half_life: float | None = 1440.0  # in minutes, for forgetting old periods; None keeps them
    signals = ExposureSignal.signals("timing")

    def __post_init__(self) -> None:
        self.start_counting([self.half_life or np.inf])

    def replay(self, batch: EventBatch, candidates: Array, out: Array) -> None:
        self.reserve(2 * len(batch.events.time))
        _replay(batch.events, batch.articles, self.pairs, candidates, out)
        np.log(out, out=out)


@compiled
def _observe(events: Events, _: Articles, pairs: Pairs, first: int, end: int) -> None:
    for event in range(first, end):
        period, weight = events.time[event] // PERIOD, click_weight(pairs, 0, events.time[event])
        pairs.counts[claim(pairs, period, events.article[event]), COUNTS] += weight
        pairs.counts[claim(pairs, period, TOTAL), COUNTS] += weight


@compiled
def _periods(events: Events, event: int) -> Array:
    """Those around the reader's last click, then those in which their earlier visits ended."""
    first, end = events.start[event], events.start[event + 1]
    periods, found = np.empty(AROUND_LAST_CLICK + VISITS_BACK, np.int64), 0
    for step in range(-1, AROUND_LAST_CLICK - 1 if end > first else -1):
        periods[found], found = events.past_time[first] // PERIOD + step, found + 1
    for past in range(first, min(end, first + DEPTH)):
        later = events.past_time[past - 1] if past > first else events.time[event]
        if later - events.past_time[past] > VISIT_GAP and found < len(periods):
            periods[found], found = events.past_time[past] // PERIOD, found + 1
    return periods[:found]


@compiled
def _score(
    events: Events, _: Articles, pairs: Pairs, event: int, candidates: Array, out: Array
) -> None:
    counts, first = pairs.counts, events.start[event]
    depth = min(events.start[event + 1] - first, HITS_DEPTH)
    out[:] = 0.001
    log_shares = 0.0  # of the reader's own reads at the time, beside a typical read's
    for past in range(first + depth - 1, first - 1, -1):
        period = events.past_time[past] // PERIOD
        own = counts[find(pairs, period, events.past_article[past]), COUNTS]
        share = 0.002 + own / (counts[find(pairs, period, TOTAL), COUNTS] + 1e-9)
        log_shares += np.log(share / TYPICAL_SHARE)
        out[ExposureSignal.LAST_READ_WAS_A_HIT] = share
    out[ExposureSignal.READS_HITS] = np.exp(log_shares / (depth + 1))
    for signal, period in enumerate(_periods(events, event)):
        total = counts[find(pairs, period, TOTAL), COUNTS]
        if total == 0:
            continue
        total += 5 * click_weight(pairs, 0, period * PERIOD)
        for at, article in enumerate(candidates):
            share = counts[find(pairs, period, article), COUNTS] / total
            if signal <= ExposureSignal.SHARE_AT_LAST_VISIT:
                out[signal, at] += share
            if signal >= ExposureSignal.SHARE_AT_LAST_VISIT:
                out[ExposureSignal.SHARE_IN_EARLIER_VISITS, at] += share
                peak = out[ExposureSignal.SHARE_AT_ITS_PEAK, at]
                out[ExposureSignal.SHARE_AT_ITS_PEAK, at] = max(peak, share)


@compiled
def _replay(events: Events, articles: Articles, pairs: Pairs, listed: Array, out: Array) -> None:
    in_order(_observe, _score, events, articles, pairs, listed, out)
