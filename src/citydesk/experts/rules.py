"""The 2022 paper's rule models. Each scores from the reader's last click."""

from dataclasses import dataclass

import numpy as np

from citydesk.compiled import compiled
from citydesk.data.arrays import Array
from citydesk.data.tables import DAY
from citydesk.experts.pairs import COUNTS, PairExpert, Pairs, claim, find
from citydesk.stream.events import EventBatch, Events

RULES = ("ar", "markov", "sr_inverse", "sr_linear")
STEPS = 10


@dataclass(eq=False)
class SessionRules(PairExpert):
    """Association rules, a Markov chain, and sequential rules with either decay.

    A session is a reader's day. A rule that never occurred has no opinion.
    """

    abstains = True
    rows_are_articles = True

    def __post_init__(self) -> None:
        self.start_counting([np.inf] * len(RULES))

    @property
    def signals(self) -> tuple[str, ...]:
        return tuple(f"rules:{name}" for name in RULES)

    def replay(self, batch: EventBatch, candidates: Array, out: Array) -> None:
        self.reserve(2 * len(batch.events.past_time))
        _replay(batch.events, self.pairs, candidates, out)


@compiled
def _replay(events: Events, pairs: Pairs, candidates: Array, out: Array) -> None:
    counts = pairs.counts
    for event in range(len(events.time)):
        first, end, question = events.start[event], events.start[event + 1], events.question[event]
        if question < 0:
            article, midnight = events.article[event], events.time[event] // DAY * DAY
            for past in range(first, end):
                if events.past_time[past] < midnight:
                    break
                earlier, distance = events.past_article[past], past - first + 1
                counts[claim(pairs, article, earlier), COUNTS] += 1
                slot = claim(pairs, earlier, article)
                counts[slot, COUNTS] += 1
                counts[slot, COUNTS + 1] += distance == 1
                if distance <= STEPS:
                    counts[slot, COUNTS + 2] += 1 / distance
                    counts[slot, COUNTS + 3] += (STEPS - distance) / STEPS
            continue
        last = events.past_article[first] if end > first else -2
        for place, article in enumerate(candidates[question]):
            slot = find(pairs, last, article)
            for rule in range(len(RULES)):
                count = counts[slot, COUNTS + rule]
                out[rule, question, place] = count if count > 0 else np.nan
