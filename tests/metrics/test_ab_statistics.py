"""The statistics of A/B tests, against a reference and on simulated readers."""

import math
import runpy
from datetime import date

import numpy as np
import pandas as pd
import pytest
import tea_tasting
from manual import ROOT

from citydesk.evaluation.ab.design import ALL_BOXES, ABTest
from citydesk.evaluation.ab.duration import Traffic, days_needed, tightest_at
from citydesk.evaluation.ab.result import DailySums, Result
from citydesk.evaluation.ab.statistics import Sums, critical_value, lift_over, sizes_fit
from citydesk.evaluation.ab.words import summary


def sums_of(y, z):
    return Sums(len(y), *(int(one.sum()) for one in (y > 0, y, z, y * y, z * z, y * z)))


def once(readers, clicks):
    return Sums(readers, clicks, clicks, readers, clicks, readers, clicks)


def result_of(shares=None, empty=None, **arms):
    test = ABTest("t", ALL_BOXES, list(arms), shares or [1 / len(arms)] * len(arms), 10_000, 0)
    rows = [DailySums(date.min, arm, "click_rate", sums) for arm, sums in arms.items()]
    return Result.of(test, [*rows, DailySums(date.min, "own", "empty_share", empty or Sums())])


def test_the_delta_method_agrees_with_tea_tasting():
    random = np.random.default_rng(0)
    arm, views = random.integers(2, size=5000), random.geometric(0.3, 5000)
    clicks = random.binomial(views, random.beta(0.5, 8, 5000) * (0.8 + 0.2 * arm))
    table = pd.DataFrame({"arm": arm, "clicks": clicks, "views": views})
    theirs = tea_tasting.RatioOfMeans("clicks", "views", use_t=False).analyze(table, 0, 1, "arm")
    ours = lift_over(*(sums_of(clicks[arm == n], views[arm == n]) for n in (0, 1)), 1.959963985)
    interval = theirs.rel_effect_size_ci_lower, theirs.rel_effect_size_ci_upper
    assert ours == pytest.approx((theirs.rel_effect_size, *interval), rel=1e-6)


def test_the_interval_is_tightest_where_it_was_meant_to_be_and_wider_for_more_arms():
    best = critical_value(20_000, 20_000)
    assert best == pytest.approx(3.04, abs=0.005)
    assert all(critical_value(units, 20_000) > best for units in (0, 5000, 80_000, 10**9))
    assert best < critical_value(20_000, 20_000, 3) < critical_value(20_000, 20_000, 4)


@pytest.mark.parametrize(
    ("clicks", "verdict", "winner"),
    [
        ((200, 320), "better", "b"),
        ((320, 200), "worse", "a"),
        ((200, 230), "cannot tell yet", None),
        ((19, 900), "cannot tell yet", None),
        ((0, 0), "cannot tell yet", None),
        ((900, 0), "cannot tell yet", None),
        ((200, 330, 400, 100), "better", "c"),
        ((300, 150, 290), "cannot tell yet", None),
        ((300, 150, 100), "worse", "a"),
    ],
)
def test_verdicts(clicks, verdict, winner):
    result = result_of(**{arm: once(10_000, n) for arm, n in zip("abcd", clicks, strict=False)})
    assert (result.verdict, result.winner) == (verdict, winner)
    assert summary(result).startswith(verdict.capitalize())


def test_a_small_lucky_arm_does_not_hide_a_clear_winner():
    arms = {"a": once(20_000, 400), "b": once(20_000, 600), "c": once(600, 21)}
    assert result_of([200 / 406, 200 / 406, 6 / 406], **arms).winner == "b"


def test_a_few_eager_readers_decide_nothing():
    eager = sums_of(np.full(5, 20), np.full(5, 20))
    assert result_of(a=once(10_000, 142), b=once(10_000, 142 + 100)).verdict == "better"
    assert result_of(a=once(10_000, 142), b=once(10_000, 142).plus(eager)).winner is None


@pytest.mark.parametrize(
    ("sizes", "shares", "fits"),
    [
        ((10_000, 9000), (0.5, 0.5), False),
        ((5000, 5000, 4500, 5000), (0.25,) * 4, False),
        ((14_400, 4000), (0.8, 0.2), False),
        ((200, 0), (0.5, 0.5), False),
        ((10_000, 9700), (0.5, 0.5), True),
        ((16_100, 3900), (0.8, 0.2), True),
        ((0, 0), (0.5, 0.5), True),
    ],
)
def test_arms_must_fit_their_shares(sizes, shares, fits):
    assert sizes_fit(sizes, shares) == fits
    arms = {arm: once(size, size // 50) for arm, size in zip("abcd", sizes, strict=False)}
    assert ("do not fit their shares" in summary(result_of(list(shares), **arms))) != fits


@pytest.mark.parametrize(
    ("readers", "empty", "is_broken"), [(3, 3, True), (3, 2, False), (40, 21, True), (40, 9, False)]
)
def test_the_sites_own_box_must_have_links(readers, empty, is_broken):
    result = result_of(empty=once(readers, empty), own=once(readers, 0), b=once(readers, 1))
    assert (result.verdict == "broken") == is_broken


@pytest.mark.parametrize("shares", [[0.5, 0.5], [0.9, 0.1], [0.25] * 4])
def test_the_forecast_is_the_day_on_which_the_expected_clicks_give_a_verdict(shares):
    traffic, arms = Traffic(2000, 0.0142), list("abcd"[: len(shares)])
    test = ABTest("t", ALL_BOXES, arms, shares, tightest_at(traffic, shares), 0)
    for lift, days in days_needed(test, traffic).items():
        for factor, verdict in ((0.9, "cannot tell yet"), (1.05, "better")):
            sizes = [math.ceil(2000 * days * factor * share) for share in shares]
            rates = [0.0142] + [0.0142 * (1 + lift)] * (len(arms) - 1)
            rows = [
                DailySums(date.min, arm, "click_rate", once(size, round(size * rate)))
                for arm, size, rate in zip(arms, sizes, rates, strict=True)
            ]
            assert Result.of(test, rows).verdict == verdict


@pytest.mark.slow
def test_daily_looks_seldom_err_and_soon_find_a_lift():
    benchmark = runpy.run_path(str(ROOT / "benchmarks/ab.py"))
    simulate, case = benchmark["simulate"], benchmark["Case"]
    null, lifted = simulate(case(0), tests=100), simulate(case(0.35), tests=60)
    assert null.any_verdict <= 0.05
    assert lifted.median_day <= 14
    assert min(null.coverage, lifted.coverage) >= 0.95
