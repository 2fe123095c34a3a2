"""How much an article is being read, and how old it is."""

from dataclasses import dataclass

import numpy as np

from citydesk.compiled import compiled
from citydesk.data.arrays import Array, grown
from citydesk.data.tables import MINUTE
from citydesk.experts.expert import Expert
from citydesk.stream.events import Articles, EventBatch, Events, appeared, in_order

HALF_LIVES = (0.5, 2.0, 6.0, 20.0, 60.0, 240.0, 1440.0)  # in minutes
RATES = np.log(2) / (np.array(HALF_LIVES) * MINUTE)
RECENT = HALF_LIVES.index(20)
# The signals: a share at each half-life, then these.
SHARES = tuple(f"popularity:share_{half_life:g}min" for half_life in HALF_LIVES)
OTHERS = ("recent_clicks", "all_clicks", "since_last_click", "age")
RECENT_CLICKS, ALL_CLICKS, SINCE_LAST_CLICK, AGE = range(len(SHARES), len(SHARES) + len(OTHERS))
# The state's columns: a count at each half-life, as of the row's last click, then these.
READS, LAST_CLICK = len(HALF_LIVES), len(HALF_LIVES) + 1
SITE = 0  # the row of all clicks; each article's row is its code plus one


@dataclass(eq=False)
class Popularity(Expert):
    signals = SHARES + tuple(f"popularity:{name}" for name in OTHERS)
    state_arrays = ("counts",)

    def __post_init__(self) -> None:
        self.counts = np.zeros((1, LAST_CLICK + 1))

    def replay(self, batch: EventBatch, candidates: Array, out: Array) -> None:
        self.counts = grown(self.counts, len(batch.catalogue) + 1, 0)
        _replay(batch.events, batch.articles, self.counts, candidates, out)
        np.log(out, out=out)


@compiled
def _observe(events: Events, _: Articles, counts: Array, first: int, end: int) -> None:
    for event in range(first, end):
        time = events.time[event]
        for row in (SITE, events.article[event] + 1):
            elapsed = time - counts[row, LAST_CLICK]
            for column, rate in enumerate(RATES):
                fade, kept = np.exp(-min(abs(elapsed) * rate, 50.0)), counts[row, column]
                counts[row, column] = kept * fade + 1 if elapsed >= 0 else kept + fade
            counts[row, READS] += 1
            counts[row, LAST_CLICK] = max(counts[row, LAST_CLICK], time)


@compiled
def _score(
    events: Events, articles: Articles, counts: Array, event: int, candidates: Array, out: Array
) -> None:
    time, site = events.time[event], np.empty(len(RATES))
    quiet = max(time - counts[SITE, LAST_CLICK], 0.0)
    for column, rate in enumerate(RATES):
        site[column] = counts[SITE, column] * np.exp(-quiet * rate) + 5
    for position, article in enumerate(candidates):
        row = article + 1
        age = max(time - appeared(articles, article), 0) if article >= 0 else 0
        elapsed = max(time - counts[row, LAST_CLICK], 0.0)
        for column, rate in enumerate(RATES):
            count = counts[row, column] * np.exp(np.float32(-min(elapsed * rate, 50.0)))
            out[column, position] = (count + 0.05) / site[column]
        out[RECENT_CLICKS, position] = out[RECENT, position] * site[RECENT]
        out[ALL_CLICKS, position] = counts[row, READS] + 0.5
        out[SINCE_LAST_CLICK, position] = min(elapsed, age) / MINUTE + 0.1
        out[AGE, position] = min(age / MINUTE, 14 * 1440) + 1


@compiled
def _replay(events: Events, articles: Articles, counts: Array, listed: Array, out: Array) -> None:
    in_order(_observe, _score, events, articles, counts, listed, out)
