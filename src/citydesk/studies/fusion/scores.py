"""A frozen expert's scores for every question and article, held so that any can be looked up."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from citydesk.data.arrays import Array
from citydesk.studies.top_k import CELLS, K, TopK, chunks


class FrozenScores(Protocol):
    @property
    def top(self) -> TopK:
        """Of the first questions: as many as were wanted."""

    def score(self, rows: Array, candidates: Array) -> Array:
        """[question, position], with NaN for no opinion."""


@dataclass(frozen=True)
class DenseScores:
    """A SASRec's scores, as the logarithm of each article's chance among those that it knows."""

    readers: Array
    articles: Array
    position: Array  # of each article of the catalogue in `articles`, or -1; and -1 for padding
    normaliser: Array
    top: TopK

    @classmethod
    @torch.inference_mode()
    def build(
        cls, known: Array, articles: Tensor, readers: Tensor, read: csr_array, listed: int
    ) -> DenseScores:
        """The first `listed` questions get a list, of articles that are not in `read`."""
        position = np.full(read.shape[1] + 1, -1, np.int32)
        position[known] = np.arange(len(known))
        read = read[:, known]
        normaliser, top = np.zeros(len(readers), np.float32), TopK.empty(listed)
        answered = np.flatnonzero(~readers[:, 0].isnan().numpy())
        for rows in chunks(answered, CELLS // max(len(known), 1)):
            scores = readers[rows] @ articles.T
            normaliser[rows] = scores.logsumexp(1).numpy()
            if len(rows := rows[rows < listed]):
                scores.numpy()[read[rows].nonzero()] = -np.inf
                best, positions = scores[: len(rows)].topk(min(K, len(known)), sorted=False)
                top.fill(rows, known[positions.numpy()], best.numpy() - normaliser[rows, None])
        return cls(readers.numpy(), articles.numpy(), position, normaliser, top)

    def score(self, rows: Array, candidates: Array) -> Array:
        positions, readers = self.position[candidates], self.readers[rows]
        cells = np.nonzero((positions >= 0) & ~np.isnan(readers[:, :1]))
        scores = np.full(candidates.shape, np.nan, np.float32)
        scores[cells] = np.einsum("cd,cd->c", readers[cells[0]], self.articles[positions[cells]])
        return scores - self.normaliser[rows, None]


@dataclass(frozen=True)
class SparseScores:
    """The positive scores of a neighbour or rule model."""

    table: csr_array  # [question, article]
    top: TopK

    @classmethod
    def build(cls, best: TopK, listed: int, size: int) -> SparseScores:
        cells = np.nonzero(best.articles >= 0)
        shape = (len(best.articles), size)
        table = csr_array((best.scores[cells], (cells[0], best.articles[cells])), shape)
        return cls(table, TopK(*(part[:listed, :K].copy() for part in best)))

    def score(self, rows: Array, candidates: Array) -> Array:
        scores = look_up(self.table, rows, candidates)
        return np.where(scores > 0, scores, np.nan)


def look_up(table: csr_array, rows: Array, candidates: Array) -> Array:
    found = table[np.repeat(rows, candidates.shape[1]), candidates.ravel()]
    return found.reshape(candidates.shape) * (candidates >= 0)
