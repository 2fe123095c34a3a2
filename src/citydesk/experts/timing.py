"""Has the reader had the chance to read this already, and passed it by?"""

from dataclasses import dataclass

import numpy as np

from citydesk.compiled import compiled, inlined
from citydesk.data.arrays import Array
from citydesk.data.tables import MINUTE
from citydesk.experts.expert import Expert
from citydesk.experts.pairs import COUNTS, TOTAL, PairExpert, Pairs, claim, click_weight, find
from citydesk.stream.events import VISIT_GAP, Articles, EventBatch, Events, appeared

DEPTH = 50
PERIOD = 20 * MINUTE
PERIODS_BACK = 8
TYPICAL_SHARE = 0.02


@dataclass(eq=False)
class Timing(Expert):
    """When the article appeared, against the reader's own clicks."""

    @property
    def signals(self) -> tuple[str, ...]:
        names = ("after_last_click", "after_last_visit", "after_last_article")
        counts = ("clicks_since", "visits_since", "newer_read_this_visit")
        return tuple(f"timing:{name}" for name in (*names, *counts))

    def replay(self, batch: EventBatch, candidates: Array, out: Array) -> None:
        if len(candidates):
            _time(batch.events, batch.articles, batch.asked, candidates, out)
            np.arcsinh(out, out=out)


@inlined
def _lead(time: int, other: int) -> float:
    return max(-2000.0, min(2000.0, (time - other) / (10 * MINUTE)))


@compiled
def _time(events: Events, articles: Articles, asked: Array, candidates: Array, out: Array) -> None:
    visits = np.zeros(DEPTH + 1)  # among the latest so many clicks
    for question, event in enumerate(asked):
        first, now = events.start[event], events.time[event]
        depth = min(events.start[event + 1] - first, DEPTH)
        times, read = events.past_time[first : first + depth], events.past_article[first:]
        this_visit = 0
        for back in range(depth):
            gap = (times[back - 1] if back else now) - times[back]
            visits[back + 1] = visits[back] + (gap > VISIT_GAP)
            this_visit += visits[back + 1] == 0
        for place, article in enumerate(candidates[question]):
            born = min(appeared(articles, article), now) if article >= 0 else now
            since = newer = 0
            while since < depth and times[since] > born:
                since += 1
            for back in range(this_visit):
                newer += appeared(articles, read[back]) > born
            out[0, question, place] = _lead(born, times[0]) if depth else 0
            out[1, question, place] = _lead(born, times[this_visit]) if this_visit < depth else 0
            last_born = min(appeared(articles, read[0]), now) if depth else born
            out[2, question, place] = _lead(born, last_born)
            out[3, question, place], out[4, question, place] = since, visits[since]
            out[5, question, place] = newer


@dataclass(eq=False)
class Exposure(PairExpert):
    """The article's share of all clicks at the times when the reader was on the site."""

    half_life: float | None = 1440.0  # in minutes, for forgetting old periods; None keeps them

    def __post_init__(self) -> None:
        self.start_counting([self.half_life or np.inf])

    @property
    def signals(self) -> tuple[str, ...]:
        near = ("before_last_click", "at_last_click", "after_last_click")
        far = ("at_last_visit", "in_earlier_visits", "at_its_peak")
        shares = [f"share_{name}" for name in (*near, *far)]
        return tuple(f"timing:{name}" for name in (*shares, "reads_hits", "last_read_was_a_hit"))

    def replay(self, batch: EventBatch, candidates: Array, out: Array) -> None:
        self.reserve(2 * len(batch.events.time))
        _expose(batch.events, self.pairs, candidates, out)
        np.log(out, out=out)


@compiled
def _expose(events: Events, pairs: Pairs, candidates: Array, out: Array) -> None:
    counts, periods = pairs.counts, np.empty(3 + PERIODS_BACK, np.int64)
    for event in range(len(events.time)):
        time, question = events.time[event], events.question[event]
        if question < 0:
            weight = click_weight(pairs, 0, time)
            counts[claim(pairs, time // PERIOD, events.article[event]), COUNTS] += weight
            counts[claim(pairs, time // PERIOD, TOTAL), COUNTS] += weight
            continue
        for signal in range(len(out)):
            for place in range(candidates.shape[1]):
                out[signal, question, place] = 0.001
        first, end, found = events.start[event], events.start[event + 1], 0
        for past in range(first, min(end, first + DEPTH)):
            if past == first:
                for found in range(3):
                    periods[found] = events.past_time[past] // PERIOD + found - 1
                found = 3
            later = events.past_time[past - 1] if past > first else time
            if later - events.past_time[past] > VISIT_GAP and found < len(periods):
                periods[found] = events.past_time[past] // PERIOD
                found += 1
        log_shares = 0.0  # of the reader's own reads at the time, beside a typical read's
        for past in range(min(end, first + 10) - 1, first - 1, -1):
            period = events.past_time[past] // PERIOD
            own = counts[find(pairs, period, events.past_article[past]), COUNTS]
            share = 0.002 + own / (counts[find(pairs, period, TOTAL), COUNTS] + 1e-9)
            log_shares += np.log(share / TYPICAL_SHARE)
            out[7, question] = share
        out[6, question] = np.exp(log_shares / (min(end - first, 10) + 1))
        for position in range(found):
            period = periods[position]
            total = counts[find(pairs, period, TOTAL), COUNTS]
            if total == 0:
                continue
            total += 5 * click_weight(pairs, 0, period * PERIOD)
            for place, article in enumerate(candidates[question]):
                share = counts[find(pairs, period, article), COUNTS] / total
                if position <= 3:
                    out[position, question, place] += share
                if position >= 3:
                    out[4, question, place] += share
                    out[5, question, place] = max(out[5, question, place], share)
