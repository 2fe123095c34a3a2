"""From scores to a list."""

import numpy as np

from citydesk.data.arrays import Array

Ranking = tuple[Array, Array]  # articles, best first, and their scores


def best_first(scores: Array, listed: Array) -> Array:
    """Each row's positions in order. Ties, and the unscored, keep the order of retrieval."""
    key = np.where(listed, np.fmin(-scores, np.float32(1e30)), np.inf)
    return key.argsort(axis=-1, kind="stable")


def ranking(candidates: Array, scores: Array, listed: Array) -> Ranking:
    """One question's listed candidates. The unscored come last, with a score that says so."""
    order = best_first(scores, listed)[: np.count_nonzero(listed)]
    ordered = scores[order].astype(float)
    if len(order) and np.isnan(ordered[-1]):
        unscored = np.isnan(ordered)
        ordered[unscored] = ordered[~unscored].min(initial=0) - 1
    return candidates[order], ordered
