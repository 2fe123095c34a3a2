"""How often an A/B test errs and how soon it finds a lift, on simulated readers.

    python benchmarks/ab.py [--tests 1000] [--seed 0]

Each test is looked at daily for six weeks, through the statistics of `citydesk ab show`.
2,000 new readers come each day. Their click rates are exponential around 1.42%. The number of
their further views is Poisson, around a log-normal mean: two in three come once, and a few see
hundreds of boxes. Half of those views follow on the same day, and the rest after about four days.
"""

import argparse
from datetime import date, timedelta
from typing import NamedTuple

import numpy as np

from citydesk.evaluation.ab.design import ALL_BOXES, ABTest
from citydesk.evaluation.ab.duration import Traffic, days_needed, tightest_at
from citydesk.evaluation.ab.result import BETTER, CLICK_RATE, UNDECIDED, DailySums, Result
from citydesk.evaluation.ab.statistics import Sums
from citydesk.store.ab_units import MOST_LISTS

DAYS, NEW_READERS, RATE = 42, 2000, 0.0142


class Case(NamedTuple):
    lift: float  # of the last arm. Any others are like the control
    arms: int = 2
    come_back: bool = True

    @property
    def test(self):
        """As on a site whose box is new, so that `ab start` does not know its click rate."""
        shares = [1 / self.arms] * self.arms
        names = list("abcd"[: self.arms])
        return ABTest("simulated", ALL_BOXES, names, shares, tightest_at(None, shares), 0)


class Outcome(NamedTuple):
    any_verdict: float  # the share of the tests that ever had one, `broken` included
    median_day: float  # of the first `better`
    coverage: float  # the share in which every interval, at every look, held the true lift


CASES = [
    Case(0),
    Case(0, arms=4),
    Case(0.35),
    Case(0.35, come_back=False),
    Case(0.2),
]


def daily_sums(case, random):
    readers = DAYS * NEW_READERS
    arm = random.integers(case.arms, size=readers)
    rate = random.exponential(RATE, readers) * np.where(arm == case.arms - 1, 1 + case.lift, 1)
    further = random.poisson(random.lognormal(-1.5, 1.75, readers)) if case.come_back else 0
    views = np.minimum(np.ones(readers, int) + further, MOST_LISTS)
    reader, first = np.repeat(np.arange(readers), views), np.repeat(views.cumsum() - views, views)

    def so_far(values):
        """Each view's running total for its reader."""
        total = values.cumsum()
        return total - (total - values)[first]

    z = np.arange(len(reader)) - first + 1
    pause = (z > 1) * random.integers(2, size=len(z)) * random.geometric(1 / 4, len(z))
    day = np.minimum(reader // NEW_READERS + so_far(pause), DAYS)
    click = random.random(len(z)) < rate[reader]
    y = so_far(click.astype(int))
    # What each view adds to the sums, as the store would add it.
    yz = y * z - (y - click) * (z - 1)
    added = z == 1, click & (y == 1), click, None, click * (2 * y - 1), 2 * z - 1, yz
    cell, cells = day * case.arms + arm[reader], (DAYS + 1) * case.arms
    table = np.array([np.bincount(cell, one, cells) for one in added], int).T.tolist()
    for number, sums in enumerate(table[: DAYS * case.arms]):
        when = date(2030, 1, 1) + timedelta(number // case.arms)
        yield DailySums(when, "abcd"[number % case.arms], CLICK_RATE, Sums(*sums))


def simulate(case, tests, seed=0):
    random, test = np.random.default_rng([seed, CASES.index(case)]), case.test
    truth = dict.fromkeys(test.arms[1:], 0) | {test.arms[-1]: case.lift}
    decided, found, covered = [], [], []
    for _ in range(tests):
        looks = Result.of(test, daily_sums(case, random)).by_day.values()
        verdicts = [look.verdict for look in looks]
        decided.append(set(verdicts) != {UNDECIDED})
        found.append(verdicts.index(BETTER) + 1 if BETTER in verdicts else np.inf)
        lifts = [(look.lift(arm), true) for look in looks for arm, true in truth.items()]
        covered.append(all(one.low is None or one.low <= true <= one.high for one, true in lifts))
    return Outcome(np.mean(decided), np.median(found), np.mean(covered))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--tests", type=int, default=1000, help="with no lift; half as many with")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    print("| True lift | Arms | Readers | Any verdict | Median day | Forecast | Interval holds |")
    print("|---|---|---|---|---|---|---|")
    for case in CASES:
        any_verdict, day, coverage = simulate(
            case, options.tests // (2 if case.lift else 1), options.seed
        )
        forecast = days_needed(case.test, Traffic(NEW_READERS, RATE)).get(case.lift)
        cells = (
            f"{case.lift:.0%}",
            case.arms,
            "some come back" if case.come_back else "all come once",
            f"{any_verdict:.1%}",
            f"{day:g}" if day <= DAYS else f"over {DAYS}" if case.lift else "",
            forecast if forecast and not case.come_back else "",
            f"{coverage:.1%}",
        )
        print("|", " | ".join(map(str, cells)), "|", flush=True)
