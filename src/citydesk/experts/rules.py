"""The 2022 paper's rule models. Each scores from the reader's last click."""

from dataclasses import dataclass

import numpy as np

from citydesk.compiled import compiled
from citydesk.data.arrays import Array
from citydesk.data.tables import DAY
from citydesk.experts.pairs import COUNTS, PairExpert, Pairs, claim, find
from citydesk.stream.events import Articles, EventBatch, Events, in_order

RULES = ("ar", "markov", "sr_inverse", "sr_linear")
AR, MARKOV, SR_INVERSE, SR_LINEAR = range(COUNTS, COUNTS + len(RULES))
STEPS = 10


@dataclass(eq=False)
class SessionRules(PairExpert):
    """Association rules, a Markov chain, and sequential rules with either decay.

    A session is a reader's day. A rule that never occurred has no opinion.
    """

    signals = tuple(f"rules:{name}" for name in RULES)
    abstains = True
    rows_are_articles = True

    def __post_init__(self) -> None:
        self.start_counting([np.inf] * len(RULES))

    def replay(self, batch: EventBatch, candidates: Array, out: Array) -> None:
        self.reserve(2 * len(batch.events.past_time))
        _replay(batch.events, batch.articles, self.pairs, candidates, out)


@compiled
def _observe(events: Events, _: Articles, pairs: Pairs, first: int, end: int) -> None:
    counts = pairs.counts
    for event in range(first, end):
        article, midnight = events.article[event], events.time[event] // DAY * DAY
        for past in range(events.start[event], events.start[event + 1]):
            if events.past_time[past] < midnight:
                break
            earlier, distance = events.past_article[past], past - events.start[event] + 1
            counts[claim(pairs, article, earlier), AR] += 1
            slot = claim(pairs, earlier, article)
            counts[slot, AR] += 1
            counts[slot, MARKOV] += distance == 1
            if distance <= STEPS:
                counts[slot, SR_INVERSE] += 1 / distance
                counts[slot, SR_LINEAR] += (STEPS - distance) / STEPS


@compiled
def _score(
    events: Events, _: Articles, pairs: Pairs, event: int, candidates: Array, out: Array
) -> None:
    first = events.start[event]
    last = events.past_article[first] if events.start[event + 1] > first else -2
    for position, article in enumerate(candidates):
        slot = find(pairs, last, article)
        for rule in range(len(RULES)):
            count = pairs.counts[slot, COUNTS + rule]
            out[rule, position] = count if count > 0 else np.nan


@compiled
def _replay(events: Events, articles: Articles, pairs: Pairs, listed: Array, out: Array) -> None:
    in_order(_observe, _score, events, articles, pairs, listed, out)
