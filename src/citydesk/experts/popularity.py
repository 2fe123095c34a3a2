"""How much an article is being read, and how old it is."""

from dataclasses import dataclass

import numpy as np

from citydesk.compiled import compiled
from citydesk.data.arrays import Array, grown
from citydesk.data.tables import MINUTE
from citydesk.experts.expert import Expert
from citydesk.stream.events import Articles, EventBatch, Events, appeared

HALF_LIVES = (0.5, 2.0, 6.0, 20.0, 60.0, 240.0, 1440.0)  # in minutes
RATES = np.log(2) / (np.array(HALF_LIVES) * MINUTE)
SHARES = tuple(f"popularity:share_{half_life:g}min" for half_life in HALF_LIVES)
SPEEDS = len(HALF_LIVES)
READS, LAST_CLICK = SPEEDS, SPEEDS + 1  # the columns after the decayed counts


@dataclass(eq=False)
class Popularity(Expert):
    state_arrays = ("counts",)

    def __post_init__(self) -> None:
        self.counts = np.zeros((1, SPEEDS + 2))  # as of each row's last click; row 0 is the site

    @property
    def signals(self) -> tuple[str, ...]:
        others = ["recent_clicks", "all_clicks", "since_last_click", "age"]
        return SHARES + tuple(f"popularity:{name}" for name in others)

    def replay(self, batch: EventBatch, candidates: Array, out: Array) -> None:
        self.counts = grown(self.counts, len(batch.catalogue) + 1, 0)
        _replay(batch.events, batch.articles, self.counts, candidates, out)
        np.log(out, out=out)


@compiled
def _replay(
    events: Events, articles: Articles, counts: Array, candidates: Array, out: Array
) -> None:
    site = np.empty(SPEEDS)
    for event in range(len(events.time)):
        time, question = events.time[event], events.question[event]
        if question < 0:
            for row in (0, events.article[event] + 1):
                elapsed = time - counts[row, LAST_CLICK]
                for speed in range(SPEEDS):
                    fade = np.exp(-min(abs(elapsed) * RATES[speed], 50.0))
                    kept = counts[row, speed]
                    counts[row, speed] = kept * fade + 1 if elapsed >= 0 else kept + fade
                counts[row, READS] += 1
                counts[row, LAST_CLICK] = max(counts[row, LAST_CLICK], time)
            continue
        quiet = max(time - counts[0, LAST_CLICK], 0.0)
        for speed in range(SPEEDS):
            site[speed] = counts[0, speed] * np.exp(-quiet * RATES[speed]) + 5
        for place, article in enumerate(candidates[question]):
            row = article + 1
            age = max(time - appeared(articles, article), 0) if article >= 0 else 0
            elapsed = max(time - counts[row, LAST_CLICK], 0.0)
            for speed in range(SPEEDS):
                count = counts[row, speed] * np.exp(np.float32(-min(elapsed * RATES[speed], 50.0)))
                out[speed, question, place] = (count + 0.05) / site[speed]
            out[SPEEDS, question, place] = out[3, question, place] * site[3]
            out[SPEEDS + 1, question, place] = counts[row, READS] + 0.5
            out[SPEEDS + 2, question, place] = min(elapsed, age) / MINUTE + 0.1
            out[SPEEDS + 3, question, place] = min(age / MINUTE, 14 * 1440) + 1
