"""Intervals and a check of the arms' sizes that stay valid however often they are looked at."""

import math
from collections.abc import Sequence
from typing import NamedTuple

ALPHA = 0.05
MIN_POSITIVE = 20  # units in each of two arms. With fewer, the normal approximation is poor
MISMATCH_ALPHA = 0.001
MISMATCH_PRIOR = 1000  # in units: it looks for shares that are off by a few percent, or more


class Sums(NamedTuple):
    """Over the units of an arm. Each has a numerator y, like clicks, and a denominator z."""

    units: int = 0
    positive: int = 0  # units with y > 0
    y: int = 0
    z: int = 0
    yy: int = 0
    zz: int = 0
    yz: int = 0

    def plus(self, other: Sums) -> Sums:
        return Sums(*(one + more for one, more in zip(self, other, strict=True)))

    @property
    def ratio(self) -> float | None:
        return self.y / self.z if self.z else None

    @property
    def log_variance(self) -> float:
        """Of the ratio's logarithm, by the delta method. Whole numbers lose no digits."""
        units, _, y, z, yy, zz, yz = self
        residuals = yy * z * z - 2 * yz * y * z + zz * y * y
        return residuals * units / ((units - 1) * (y * z) ** 2)


class Lift(NamedTuple):
    """As fractions over the control: 0.2 is a fifth more. None where too little is known."""

    lift: float | None = None
    low: float | None = None
    high: float | None = None


def lift_over(control: Sums, arm: Sums, standard_errors: float) -> Lift:
    if not control.ratio or arm.ratio is None:
        return Lift()
    ratio = arm.ratio / control.ratio
    if min(control.positive, arm.positive) < MIN_POSITIVE:
        return Lift(ratio - 1)
    margin = math.exp(standard_errors * math.sqrt(control.log_variance + arm.log_variance))
    return Lift(ratio - 1, ratio / margin - 1, ratio * margin - 1)


def critical_value(units: float, tightest_at: float, arms: int = 2) -> float:
    """How many standard errors the interval reaches to each side: 3.04 at best, for two arms.

    The asymptotic confidence sequence of Waudby-Smith et al. (arXiv 2103.06476), with
    Bonferroni's correction for comparing each arm with the control.
    """
    alpha = ALPHA / (arms - 1)
    surprise = -2 * math.log(alpha)
    x = max(units, 1) * (surprise + math.log(1 + surprise)) / tightest_at
    return math.sqrt((1 + 1 / x) * math.log((1 + x) / alpha**2))


def sizes_fit(sizes: Sequence[int], shares: Sequence[float]) -> bool:
    """By the Bayes factor of a Dirichlet prior against these shares.

    While they hold it is a martingale, so the chance that it ever passes 1/p is at most p.
    """
    log_factor = math.lgamma(MISMATCH_PRIOR) - math.lgamma(MISMATCH_PRIOR + sum(sizes))
    for size, share in zip(sizes, shares, strict=True):
        prior = MISMATCH_PRIOR * share
        log_factor += math.lgamma(prior + size) - math.lgamma(prior) - size * math.log(share)
    return log_factor < -math.log(MISMATCH_ALPHA)
