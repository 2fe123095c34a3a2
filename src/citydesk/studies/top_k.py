"""The top of a ranking of the whole catalogue, which is all that the metrics look at."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from citydesk.data.arrays import Array
from citydesk.evaluation.metrics import ranks_of

K = 51  # one more than the deepest cut-off, so that a tie for the last position shows
CELLS = 500_000  # scores that are held at once


class TopK(NamedTuple):
    """Both are [question, position], best first. An empty position holds -1 and NaN."""

    articles: Array
    scores: Array

    @classmethod
    def empty(cls, questions: int, k: int = K) -> TopK:
        shape = (questions, k)
        return cls(np.full(shape, -1, np.int32), np.full(shape, np.nan, np.float32))

    def fill(self, rows: Array | slice, candidates: Array, scores: Array) -> None:
        """Keep the best of these questions' candidates. NaN is no opinion."""
        costs = np.where((candidates >= 0) & (scores > -np.inf), -scores, np.inf)
        kept = min(self.articles.shape[1], costs.shape[1])
        best = np.argpartition(costs, kept - 1, axis=1)[:, :kept]
        best = np.take_along_axis(best, np.take_along_axis(costs, best, 1).argsort(1), 1)
        costs = np.take_along_axis(costs, best, 1)
        articles = np.take_along_axis(np.broadcast_to(candidates, scores.shape), best, 1)
        self.articles[rows, :kept] = np.where(costs < np.inf, articles, -1)
        self.scores[rows, :kept] = np.where(costs < np.inf, -costs, np.nan)

    def ranks(self, targets: Array) -> Array:
        return ranks_of(self.scores, self.articles, targets)


def chunks(rows: Array, size: int) -> Iterator[Array]:
    return (rows[start : start + max(size, 1)] for start in range(0, len(rows), max(size, 1)))


def padded_rows(matrix: csr_array) -> Iterator[tuple[Array, Array, Array]]:
    """Rows of like length together: their numbers, their columns (-1 pads) and their values."""
    lengths = np.diff(matrix.indptr)
    size = np.ceil(2 * np.log2(lengths.clip(1)))
    for alike in (np.flatnonzero((size == s) & (lengths > 0)) for s in np.unique(size)):
        positions = np.arange(lengths[alike].max(initial=0))
        for rows in chunks(alike, CELLS // max(len(positions), 1)):
            filled = positions < lengths[rows, None]
            cells = (matrix.indptr[rows, None] + positions) * filled
            columns = np.where(filled, matrix.indices[cells], -1).astype(np.int32)
            yield rows, columns, matrix.data[cells]


def merged(lists: Sequence[Array], k: int | None = None) -> Array:
    """[question, position]: every list's first article, then every second, each article once."""
    turns = np.stack(lists, axis=2).reshape(len(lists[0]), -1)
    order = turns.argsort(axis=1, kind="stable")
    repeated = np.diff(np.take_along_axis(turns, order, 1), axis=1, prepend=-1) == 0
    dropped = np.empty_like(repeated)
    np.put_along_axis(dropped, order, repeated, 1)
    first = dropped.argsort(axis=1, kind="stable")[:, : k or max(1, (~dropped).sum(1).max())]
    return np.take_along_axis(np.where(dropped, -1, turns), first, 1).astype(np.int32)
