"""Experts that bring candidates of their own, in place of the retriever's last ones."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from citydesk.compiled import compiled
from citydesk.data.arrays import Array
from citydesk.experts.expert import Expert
from citydesk.stream.events import EventBatch
from citydesk.stream.retrieval import EVERYTHING

MOST_FURTHER = 1000  # of an expert's own, however long a list is asked for


@dataclass(eq=False)
class RetrievingExpert(Expert):
    """It retrieves for a whole batch at once, so it may keep no state from clicks."""

    candidates: int = 8  # the most that it brings to a usual request

    @abstractmethod
    def retrieve(self, batch: EventBatch, allowed: Array, most: int) -> Array:
        """[question, at most `most`], the best first, padded with -1. None has been read.

        `allowed` is a mask of the articles, or empty for all.
        """


def with_own_candidates(
    retrieved: Array, size: int, experts: Sequence[RetrievingExpert], batch: EventBatch,
    allowed: Array, wanted: int,
) -> Array:  # fmt: skip
    """As from the retriever: the first `size` never depend on the request."""
    own = [expert.retrieve(batch, EVERYTHING, expert.candidates) for expert in experts]
    if not (brought := sum(one.shape[1] for one in own)):
        return retrieved
    kept = max(size - brought, 0)
    parts = [retrieved[:, :kept], *own, retrieved[:, kept:]]
    if wanted:
        parts += [expert.retrieve(batch, allowed, min(wanted, MOST_FURTHER)) for expert in experts]
    pool = np.concatenate(parts, 1)
    out = np.full((len(pool), pool.shape[1] if wanted else size), -1, np.int32)
    usual = brought + size
    widest = _merge(pool, usual, size, allowed, np.zeros(len(batch.catalogue), np.bool_), out)
    return np.ascontiguousarray(out[:, :widest])


@compiled
def _merge(pool: Array, usual: int, size: int, allowed: Array, taken: Array, out: Array) -> int:
    """The first `size` come from the pool's usual part, and any others must be allowed."""
    widest = size
    for question in range(len(pool)):
        filled = 0
        for position, article in enumerate(pool[question]):
            if position == usual:
                filled = max(filled, size)
            if filled == out.shape[1]:
                break
            if article < 0 or taken[article]:
                continue
            if filled < size or len(allowed) == 0 or allowed[article]:
                out[question, filled], taken[article] = article, True
                filled += 1
        widest = max(widest, filled)
        for article in out[question, :filled]:
            taken[article] = False
    return widest
