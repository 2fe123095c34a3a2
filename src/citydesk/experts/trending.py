"""Trending now: clicks that fade."""

from dataclasses import dataclass

import numpy as np

from citydesk.compiled import compiled
from citydesk.data.arrays import Array, grown
from citydesk.data.tables import MINUTE
from citydesk.experts.expert import Expert
from citydesk.stream.decay import COLD, warmed
from citydesk.stream.events import EventBatch, Events

HALF_LIVES = (2.0, 5.0, 10.0, 20.0, 60.0, 240.0, 1440.0)  # in minutes


@dataclass(eq=False)
class Trending(Expert):
    """log2 of an article's decayed clicks."""

    half_life: float  # in minutes
    abstains = True
    state_arrays = ("heat",)

    def __post_init__(self) -> None:
        self.heat = np.empty(0)

    @property
    def signals(self) -> tuple[str, ...]:
        return (f"trending:{self.half_life:g}min",)

    def replay(self, batch: EventBatch, candidates: Array, out: Array) -> None:
        self.heat = grown(self.heat, len(batch.catalogue), COLD)
        _replay(batch.events, self.heat, float(self.half_life * MINUTE), candidates, out)


@compiled
def _replay(events: Events, heat: Array, half_life: float, candidates: Array, out: Array) -> None:
    for event in range(len(events.time)):
        time, clicked, question = events.time[event], events.article[event], events.question[event]
        if clicked >= 0:
            heat[clicked] = warmed(heat[clicked], time, half_life)
            continue
        for place, article in enumerate(candidates[question]):
            read = article >= 0 and heat[article] > COLD
            out[0, question, place] = heat[article] - time / half_life if read else np.nan
