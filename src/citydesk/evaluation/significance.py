"""How sure a figure is. One reader's questions are alike, so readers are what is resampled.

Intervals are 95% percentile bootstraps. P-values come from a two-sided sign-flip test, which
unlike the bootstrap stays valid with a handful of readers.
"""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from citydesk.errors import CitydeskError

RESAMPLES = 2000
FLIPS = 4999
# More readers than this are dealt into as many random groups. The groups are independent as the
# readers are, so the interval is the same, and its cost no longer grows with the log.
GROUPS = 1024

Bounds = tuple[float, float, float]  # an estimate, and its interval's ends


class Interval(NamedTuple):
    estimate: float
    low: float
    high: float
    p_value: float


def mean_interval(values: NDArray, readers: NDArray) -> Interval:
    """The mean over questions. The p-value is against a mean of zero."""
    totals, questions = _group_totals(readers, values, np.ones(len(values)))
    return Interval(*_ratio_interval(totals, questions), _sign_flip(totals))


def paired_difference(a: NDArray, b: NDArray, readers: NDArray) -> Interval:
    """mean(a) - mean(b), on the same questions."""
    return mean_interval(np.subtract(a, b, dtype=np.float64), readers)


def paired_ratio(a: NDArray, b: NDArray, readers: NDArray) -> Interval:
    """mean(a) / mean(b), on the same questions. 0 / 0 is 1. The p-value is against 1."""
    above, below = _group_totals(readers, a, b)
    return Interval(*_ratio_interval(above, below), _sign_flip(above - below))


def mean_and_ratios(
    a: NDArray, others: Sequence[NDArray], readers: NDArray
) -> tuple[Bounds, list[Bounds]]:
    """`mean_interval` of a and `paired_ratio` to each, less the p-values, which cost the most."""
    totals, questions, *theirs = _group_totals(readers, a, np.ones(len(a)), *others)
    return _ratio_interval(totals, questions), [_ratio_interval(totals, one) for one in theirs]


def holm(p_values: Sequence[float] | NDArray) -> NDArray[np.float64]:
    """Holm's correction: at most a 5% chance that any false claim gets a p-value under 0.05."""
    order = np.argsort(p_values)
    scaled = np.asarray(p_values, dtype=np.float64)[order] * np.arange(len(order), 0, -1)
    return np.minimum(np.maximum.accumulate(scaled), 1.0)[np.argsort(order)]


def _group_totals(readers: NDArray, *columns: NDArray) -> list[NDArray]:
    if not len(readers):
        raise CitydeskError("There is no question to draw an interval from. Use a longer log.")
    distinct, codes = np.unique(readers, return_inverse=True)
    groups = np.random.default_rng(0).permutation(len(distinct))[codes] % GROUPS
    return [np.bincount(groups, weights=column) for column in columns]


def _ratio_interval(above: NDArray, below: NDArray) -> Bounds:
    draws = _draws(len(above))
    resampled = _divide(draws @ above, draws @ below)
    low, high = np.quantile(resampled, [0.025, 0.975], method="nearest")
    return float(_divide(above.sum(), below.sum())), float(low), float(high)


def _divide(above: NDArray, below: NDArray) -> NDArray:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(above == below, 1.0, above / below)


def _sign_flip(totals: NDArray) -> float:
    flipped = np.abs(_signs()[:, : len(totals)] @ totals.astype(np.float32))
    rounding = 1e-5 * np.abs(totals).sum()
    return float((1 + np.count_nonzero(flipped >= abs(totals.sum()) - rounding)) / (1 + FLIPS))


@lru_cache(maxsize=2)
def _draws(groups: int) -> NDArray[np.float64]:
    """How often each resample holds each group."""
    drawn = np.random.default_rng(1).integers(groups, size=(RESAMPLES, groups))
    drawn += groups * np.arange(RESAMPLES)[:, None]
    return np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape).astype(np.float64)


@cache
def _signs() -> NDArray[np.float32]:
    heads = np.random.default_rng(2).integers(2, size=(FLIPS, GROUPS), dtype=bool)
    return np.where(heads, np.float32(1), np.float32(-1))
