"""An article's share of the site's last so many clicks: as steady at night as by day."""

from dataclasses import dataclass

import numpy as np

from citydesk.compiled import compiled, inlined
from citydesk.data.arrays import Array, grown
from citydesk.experts.expert import Expert
from citydesk.stream.events import Articles, EventBatch, Events, in_order
from citydesk.stream.histories import CLICK_DEPTH

HALF_LIVES = (6, 24, 96, 384, 1536)  # in clicks
RATES, LIVES = np.log(2) / np.array(HALF_LIVES), len(HALF_LIVES)
# The signals: at each half-life a share of all clicks, and one of those that could have gone to it.
SHARE, OPEN_SHARE, SINCE_LAST, SINCE_FIRST = 0, LIVES, 2 * LIVES, 2 * LIVES + 1
# The state's columns: at each half-life its clicks, and the later ones of its readers. Then the
# site's count of clicks at the row's last change, and at the article's first and last click.
CLICKS, BY_ITS_READERS = 0, LIVES
AS_OF, FIRST, LAST = range(2 * LIVES, 2 * LIVES + 3)
SITE = 0  # the row whose LAST counts all clicks; each article's row is its code plus one
PRIOR_CLICKS, PRIOR_CHANCES = 0.05, 20.0


@dataclass(eq=False)
class ClickShares(Expert):
    """A click could have gone to an article if that was out, and its reader had not read it."""

    signals = (
        *(f"popularity:share_{life}_clicks" for life in HALF_LIVES),
        *(f"popularity:unread_share_{life}_clicks" for life in HALF_LIVES),
        "popularity:clicks_since_last",
        "popularity:clicks_since_first",
    )
    state_arrays = ("counts",)

    def __post_init__(self) -> None:
        self.counts = np.zeros((1, LAST + 1))

    def replay(self, batch: EventBatch, candidates: Array, out: Array) -> None:
        self.counts = grown(self.counts, len(batch.catalogue) + 1, 0)
        _replay(batch.events, batch.articles, self.counts, candidates, out)
        np.log(out, out=out)


@inlined
def _fades(clicks: float) -> tuple[float, float, float, float, float]:
    """By half-life. Each is a quarter of the next, so one exponential gives them all."""
    e = np.exp(-min(clicks * RATES[-1], 50.0))
    d = (e * e) ** 2
    c = (d * d) ** 2 if d > 1e-20 else 0.0
    b = (c * c) ** 2 if c > 1e-20 else 0.0
    return (b * b) ** 2 if b > 1e-20 else 0.0, b, c, d, e


@inlined
def _add(counts: Array, row: int, first_column: int) -> None:
    for life, fade in enumerate(_fades(counts[SITE, LAST] - counts[row, AS_OF])):
        counts[row, CLICKS + life] *= fade
        counts[row, BY_ITS_READERS + life] *= fade
        counts[row, first_column + life] += 1
    counts[row, AS_OF] = counts[SITE, LAST]


@compiled
def _observe(events: Events, _: Articles, counts: Array, first: int, end: int) -> None:
    for event in range(first, end):
        counts[SITE, LAST] += 1
        row, start = events.article[event] + 1, events.start[event]
        _add(counts, row, CLICKS)
        counts[row, LAST] = counts[SITE, LAST]
        counts[row, FIRST] = counts[row, FIRST] or counts[SITE, LAST]
        for past in range(start, min(events.start[event + 1], start + CLICK_DEPTH)):
            _add(counts, events.past_article[past] + 1, BY_ITS_READERS)


@compiled
def _score(
    events: Events, _: Articles, counts: Array, event: int, candidates: Array, out: Array
) -> None:
    now, whole = counts[SITE, LAST], 1 / (1 - np.exp(-RATES))
    site = _fades(now)
    for position, article in enumerate(candidates):
        row = article + 1
        since_first = now - counts[row, FIRST] + 1 if counts[row, FIRST] else 0.0
        fades, before_first = _fades(now - counts[row, AS_OF]), _fades(since_first)
        for life in range(LIVES):
            clicks = counts[row, CLICKS + life] * fades[life] + PRIOR_CLICKS
            chances = whole[life] * (1 - before_first[life])
            chances = max(chances - counts[row, BY_ITS_READERS + life] * fades[life], 0)
            out[SHARE + life, position] = clicks / (whole[life] * (1 - site[life]) + 1)
            out[OPEN_SHARE + life, position] = clicks / (chances + PRIOR_CHANCES)
        since_last = now - counts[row, LAST] if since_first else np.inf
        out[SINCE_LAST, position] = min(since_last, 10_000.0) + 1
        out[SINCE_FIRST, position] = min(since_first, 100_000.0) + 1


@compiled
def _replay(events: Events, articles: Articles, counts: Array, listed: Array, out: Array) -> None:
    in_order(_observe, _score, events, articles, counts, listed, out)
