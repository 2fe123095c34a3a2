"""Accuracy when each question has one right answer. Everything follows from that answer's rank."""

from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import NDArray

from citydesk.errors import CitydeskError

Ranks = NDArray[np.float64]

HEADLINE = "mrr_at_10"  # every choice between models goes by it
CUTOFFS = (1, 10, 20, 50)
MEASURES = ("hr", "mrr", "ndcg")
GAINS: dict[str, Callable[[Ranks], Ranks]] = {
    "hr": np.ones_like,
    "mrr": np.reciprocal,
    "ndcg": lambda ranks: 1 / np.log2(ranks + 1),
    # The 2022 paper's NDCG, which leaves the second place undiscounted.
    "paper_ndcg": lambda ranks: 1 / np.log2(np.maximum(ranks, 2)),
}


def ranks_of(scores: NDArray, candidates: NDArray, targets: NDArray) -> Ranks:
    """Each target's place among its row of candidates, from 1. Ties count against it.

    A candidate of -1 is padding. A target that is absent, or scored NaN, has rank infinity.
    """
    scored = (candidates >= 0) & ~np.isnan(scores)
    is_target = scored & (candidates == targets[:, None])
    target_scores = np.max(scores, axis=1, where=is_target, initial=-np.inf, keepdims=True)
    ahead = np.count_nonzero(scored & ~is_target & (scores >= target_scores), axis=1)
    return np.where(is_target.any(axis=1), ahead + 1.0, np.inf)


def per_question(ranks: Ranks, metric: str) -> NDArray[np.float64]:
    """What each question adds to a metric such as "mrr_at_10"."""
    measure, _, cutoff = metric.rpartition("_at_")
    if measure not in GAINS or not cutoff.isdecimal():
        raise CitydeskError(
            f"The metric {metric!r} is unknown. Write {', '.join(GAINS)} with a cut-off, "
            "like mrr_at_10."
        )
    ranks = np.asarray(ranks, dtype=np.float64)
    return np.where(ranks <= int(cutoff), GAINS[measure](ranks), 0.0)


def over_both_moments(ranks: Ranks, at_page_load: NDArray[np.bool_]) -> NDArray[np.float64]:
    """By question, what averages to the mean of the two moments' headline figures."""
    _, moment, sizes = np.unique(at_page_load, return_inverse=True, return_counts=True)
    return per_question(ranks, HEADLINE) * (sizes.mean() / sizes)[moment]


def accuracy(
    ranks: Ranks, cutoffs: Iterable[int] = CUTOFFS, measures: Iterable[str] = MEASURES
) -> dict[str, float]:
    if not len(ranks):
        raise CitydeskError("There is no question to measure accuracy on. Use a longer log.")
    metrics = [f"{measure}_at_{cutoff}" for measure in measures for cutoff in cutoffs]
    return {metric: float(per_question(ranks, metric).mean()) for metric in metrics}
