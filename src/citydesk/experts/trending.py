"""The baselines' scores: clicks that fade, and age."""

from dataclasses import dataclass

import numpy as np

from citydesk.compiled import compiled
from citydesk.data.arrays import Array, grown
from citydesk.data.tables import HOUR, MINUTE, NEVER
from citydesk.experts.expert import Expert
from citydesk.stream.decay import NO_CLICKS, add_click
from citydesk.stream.events import Articles, EventBatch, Events, in_order

HALF_LIVES = (2.0, 5.0, 10.0, 20.0, 60.0, 240.0, 1440.0)  # in minutes

Counts = tuple[Array, float]  # each article's log count, and their half-life


@dataclass(eq=False)
class Trending(Expert):
    """log2 of an article's decayed clicks."""

    half_life: float  # in minutes
    abstains = True
    state_arrays = ("log_counts",)

    def __post_init__(self) -> None:
        self.log_counts = np.empty(0)

    @property
    def signals(self) -> tuple[str, ...]:
        return (f"trending:{self.half_life:g}min",)

    def replay(self, batch: EventBatch, candidates: Array, out: Array) -> None:
        self.log_counts = grown(self.log_counts, len(batch.catalogue), NO_CLICKS)
        counts = self.log_counts, float(self.half_life * MINUTE)
        _replay(batch.events, batch.articles, counts, candidates, out)


@dataclass(eq=False)
class Recency(Expert):
    """Minus the hours since an article was published."""

    signals = ("recency:hours",)
    abstains = True

    def replay(self, batch: EventBatch, candidates: Array, out: Array) -> None:
        if candidates.size:
            published = np.append(batch.catalogue.published, NEVER)[candidates]
            hours = (published - batch.events.time[batch.asked, None]) / HOUR
            out[0] = np.where(published == NEVER, np.nan, hours)


@compiled
def _observe(events: Events, _: Articles, counts: Counts, first: int, end: int) -> None:
    log_counts, half_life = counts
    for event in range(first, end):
        article = events.article[event]
        log_counts[article] = add_click(log_counts[article], events.time[event], half_life)


@compiled
def _score(
    events: Events, _: Articles, counts: Counts, event: int, candidates: Array, out: Array
) -> None:
    log_counts, half_life = counts
    for position, article in enumerate(candidates):
        read = article >= 0 and log_counts[article] > NO_CLICKS
        out[0, position] = log_counts[article] - events.time[event] / half_life if read else np.nan


@compiled
def _replay(events: Events, articles: Articles, counts: Counts, listed: Array, out: Array) -> None:
    in_order(_observe, _score, events, articles, counts, listed, out)
