"""What was read around the moment of the reader's previous click, by the training clicks alone.

The question's own time is never used. Under `last_click` the training clicks include other
readers' later ones, as they do for every expert there; under `time_split` they end at the cut.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from citydesk.data.arrays import Array
from citydesk.data.log import Log
from citydesk.data.tables import MINUTE
from citydesk.stream.events import VISIT_GAP
from citydesk.studies.fusion.scores import look_up
from citydesk.studies.questions import Questions
from citydesk.studies.top_k import K, TopK, padded_rows

STEPS = 6  # a window moves in steps of this fraction of its length
PRIOR_CLICKS, PRIOR_TOTAL = 0.2, 10.0


class CountWindow(NamedTuple):
    """Minutes before and after the previous click, and what is counted there.

    `read` is the clicks themselves. `next` is what those readers went on to, and `next_visit` the
    same for readers who left in between.
    """

    counted: str
    before: int
    after: int


WINDOWS = (
    *(CountWindow("read", *span) for span in ((60, 0), (15, 0), (2, 4), (0, 15), (0, 60))),
    *(CountWindow("read", *span) for span in ((1440, 0), (0, 300), (0, 1440), (0, 10080))),
    *(CountWindow("next", minutes, minutes) for minutes in (10, 90)),
    *(CountWindow("next_visit", minutes, minutes) for minutes in (60, 480)),
)
RETRIEVING = {("next", 10, 10), ("next", 90, 90), ("next_visit", 480, 480)}


@dataclass(frozen=True)
class NearbyShares:
    """The logarithm of each article's share of a window."""

    counts: csr_array  # [step, article]
    step: Array  # by question
    totals: Array
    top: TopK

    @classmethod
    def build(cls, train: Log, questions: Questions, window: CountWindow) -> NearbyShares:
        time, article = _counted(train, window.counted)
        length = (window.before + window.after) * MINUTE // STEPS
        moments = np.minimum(questions.last_time, train.time[-1])
        firsts, step = np.unique(
            (moments - window.before * MINUTE + length // 2) // length, return_inverse=True
        )
        # Each click counts towards the windows that start in its own step or the few before.
        starts = (time // length)[:, None] - np.arange(STEPS)
        row = firsts.searchsorted(starts).clip(max=len(firsts) - 1)
        cells = np.nonzero(firsts[row] == starts)
        ones, shape = np.ones(len(cells[0]), np.float32), (len(firsts), len(train.catalogue))
        counts = csr_array((ones, (row[cells], article[cells[0]])), shape)
        top = _unread_best(counts, step, questions) if window in RETRIEVING else None
        return cls(counts, step, counts.sum(1), top or TopK.empty(0))

    def score(self, rows: Array, candidates: Array) -> Array:
        step = self.step[rows]
        counts = look_up(self.counts, step, candidates)
        return np.log((counts + PRIOR_CLICKS) / (self.totals[step, None] + PRIOR_TOTAL))


def _counted(train: Log, what: str) -> tuple[Array, Array]:
    if what == "read":
        return train.time, train.article
    log = train.select(train.reader.argsort(kind="stable"))
    followed = np.diff(log.reader) == 0
    if what == "next_visit":
        followed &= np.diff(log.time) > VISIT_GAP
    return log.time[:-1][followed], log.article[1:][followed]


def _unread_best(counts: csr_array, step: Array, questions: Questions) -> TopK:
    best = TopK.empty(counts.shape[0], 2 * K)
    for rows, articles, values in padded_rows(counts):
        best.fill(rows, articles, values)
    articles, unread = best.articles[step], TopK.empty(len(questions))
    read = look_up(questions.read(), np.arange(len(questions)), articles)
    unread.fill(np.s_[:], np.where(read, -1, articles), best.scores[step])
    return unread
