"""A test's result, from the sums over its units: as it stands, and at the end of each day."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from typing import Any, NamedTuple, Self

from citydesk.data.tables import timestamp
from citydesk.evaluation.ab.design import OWN, ABTest
from citydesk.evaluation.ab.statistics import Lift, Sums, critical_value, lift_over, sizes_fit

BETTER, UNDECIDED, WORSE, BROKEN = "better", "cannot tell yet", "worse", "broken"
CLICK_RATE, EMPTY_SHARE = "click_rate", "empty_share"
OF_READERS_WITH_IDS = "pages_per_reader", "return_rate"
METRICS = CLICK_RATE, "local_share", *OF_READERS_WITH_IDS
MIN_MOSTLY_EMPTY = 20  # units


class DailySums(NamedTuple):
    day: date
    arm: str
    metric: str
    added: Sums


@dataclass(frozen=True)
class Result:
    test: ABTest
    totals: Mapping[tuple[str, str], Sums]  # by arm and metric
    by_day: Mapping[date, Result]  # in order; each as it stood at the end of that day
    is_made_up: bool = False

    @classmethod
    def of(cls, test: ABTest, rows: Iterable[DailySums], is_made_up: bool = False) -> Self:
        result = cls(test, {}, {}, is_made_up)
        totals, by_day = dict[tuple[str, str], Sums](), {}
        for day, arm, metric, added in sorted(rows):
            totals[arm, metric] = totals.get((arm, metric), Sums()).plus(added)
            by_day[day] = replace(result, totals=dict(totals))
        return replace(result, totals=totals, by_day=by_day)

    @property
    def control(self) -> str:
        return self.test.arms[0]

    def sums(self, arm: str, metric: str = CLICK_RATE) -> Sums:
        return self.totals.get((arm, metric), Sums())

    @property
    def sizes(self) -> list[int]:
        return [self.sums(arm).units for arm in self.test.arms]

    @property
    def has_ids(self) -> bool:
        return any(self.sums(arm, OF_READERS_WITH_IDS[0]).units for arm in self.test.arms)

    def lift(self, arm: str, metric: str = CLICK_RATE) -> Lift:
        width = critical_value(sum(self.sizes), self.test.tightest_at, len(self.test.arms))
        return lift_over(self.sums(self.control, metric), self.sums(arm, metric), width)

    def verdict_on(self, arm: str) -> str:
        """Against the control."""
        if self.own_is_empty or not sizes_fit(self.sizes, self.test.shares):
            return BROKEN
        _, low, high = self.lift(arm)
        if low is None or high is None or low <= 0 <= high:
            return UNDECIDED
        return BETTER if low > 0 else WORSE

    @property
    def own_is_empty(self) -> bool:
        empty = self.sums(OWN, EMPTY_SHARE)
        return 0 < empty.y == empty.z or (empty.units >= MIN_MOSTLY_EMPTY and 2 * empty.y > empty.z)

    @cached_property
    def best(self) -> str:
        """Of the arms beside the control: by its verdict, and then by its click rate."""
        order = {BETTER: 1, WORSE: -1}
        return max(
            self.test.arms[1:],
            key=lambda arm: (order.get(self.verdict_on(arm), 0), self.sums(arm).ratio or 0),
        )

    @property
    def verdict(self) -> str:
        """`better` if any arm beats the control, and `worse` if the control beats every one."""
        return self.verdict_on(self.best)

    @property
    def winner(self) -> str | None:
        return {BETTER: self.best, WORSE: self.control}.get(self.verdict)

    def figures(self) -> dict[str, Any]:
        """Plain values, for JSON. The lifts at the top are the best arm's."""
        arms = {arm: self._figures_of(arm) for arm in self.test.arms}
        verdict = {"verdict": self.verdict, "best": self.best, "winner": self.winner}
        return verdict | {"arms": arms} | arms[self.best]["lifts"]

    def design(self) -> dict[str, Any]:
        test = self.test
        return {
            "name": test.name,
            "made_up": self.is_made_up,
            "box": test.box or None,
            "control": self.control,
            "shares": dict(zip(test.arms, test.shares, strict=True)),
            "tightest_at": test.tightest_at,
            "started": timestamp(test.started).isoformat(),
            "stopped": test.stopped and timestamp(test.stopped).isoformat(),
        }

    def _figures_of(self, arm: str) -> dict[str, Any]:
        clicks = self.sums(arm)
        figures: dict[str, Any] = {"readers": clicks.units, "views": clicks.z, "clicks": clicks.y}
        figures |= {metric: self.sums(arm, metric).ratio for metric in METRICS}
        if arm != self.control:
            figures["verdict"] = self.verdict_on(arm)
            figures["lifts"] = {metric: self.lift(arm, metric)._asdict() for metric in METRICS}
        return figures
