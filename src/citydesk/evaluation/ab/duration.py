"""How long a test needs, at a site's traffic."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from citydesk.evaluation.ab.design import ABTest
from citydesk.evaluation.ab.statistics import MIN_POSITIVE, critical_value

LIFTS = 0.1, 0.2, 0.35
USUAL_CLICK_RATE = 0.0142  # at seven local newsrooms (Center for Media Engagement, 2018)
HIGH_CLICK_RATE = 0.05


class Traffic(NamedTuple):
    views_a_day: float
    click_rate: float | None = None  # None until the box has had enough clicks
    counts_pages: bool = False  # page views stand in for boxes seen
    has_whole_day: bool = False  # of the box's own figures


def views_needed(
    lift: float, click_rate: float | None, shares: Sequence[float], tightest_at: int | None = None
) -> int:
    """Half of all tests have their verdict by then, if each view is another reader's."""
    rate = click_rate or USUAL_CLICK_RATE
    control, arm = shares[0], min(shares[1:])
    variance = (1 - rate) / (rate * control) + max(1 / (rate * (1 + lift)) - 1, 0) / arm
    views = fewest = MIN_POSITIVE / (rate * min(shares))
    for _ in range(20):  # the critical value depends on the answer, but only a little
        width = critical_value(views, tightest_at or views, len(shares))
        views = max(variance * (width / math.log1p(lift)) ** 2, fewest)
    return math.ceil(views)


def tightest_at(traffic: Traffic | None, shares: Sequence[float]) -> int:
    """Intervals lose much before that size and little after it, so it errs on the small side."""
    rate = (traffic and traffic.click_rate) or HIGH_CLICK_RATE
    return views_needed(max(LIFTS), rate, shares)


def days_needed(test: ABTest, traffic: Traffic | None) -> dict[float, int | None]:
    """From the test's start, for each lift. None without traffic."""
    if not traffic:
        return dict.fromkeys(LIFTS)
    rate, daily = traffic.click_rate, traffic.views_a_day
    return {
        lift: math.ceil(views_needed(lift, rate, test.shares, test.tightest_at) / daily)
        for lift in LIFTS
    }
