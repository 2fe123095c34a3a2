"""The tests on readers, as the report and the editors' desk show them."""

from contextlib import closing
from itertools import islice
from typing import Self

from citydesk.evaluation.ab.design import ABTest
from citydesk.evaluation.ab.result import Result
from citydesk.project.folder import Project
from citydesk.report.time_chart import Point, TimeChart
from citydesk.store.ab_tests import read_sums, read_tests
from citydesk.store.errors import StoreError
from citydesk.store.project_store import ProjectStore
from citydesk.store.store import Store


class ChartedResult(Result):
    @classmethod
    def read(cls, store: Store, test: ABTest) -> Self:
        return cls.of(test, read_sums(store, test), store.is_made_up)

    @property
    def charts(self) -> dict[str, TimeChart]:
        """Each arm's lift, on the days on which it had an interval."""
        charts = {}
        for arm in self.test.arms[1:]:
            lifts = ((day, then.lift(arm)) for day, then in self.by_day.items())
            if points := [
                Point(day, lift, low, high)
                for day, (lift, low, high) in lifts
                if lift is not None and low is not None
            ]:
                charts[arm] = TimeChart(points, min(self.by_day), max(self.by_day))
        return charts


def stopped_tests(tests: list[ABTest]) -> list[ABTest]:
    """The last to stop comes first."""
    return sorted((test for test in tests if test.stopped), key=lambda test: -(test.stopped or 0))


def live_results(project: Project) -> list[ChartedResult] | None:
    """The running ones and the last to stop, of those with readers. None if the store is down."""
    if not project.has_store:
        return []
    try:
        with closing(ProjectStore(project)) as store:
            tests = read_tests(store)
            running, stopped = (
                filter(lambda one: any(one.sizes), (ChartedResult.read(store, t) for t in some))
                for some in ([test for test in tests if not test.stopped], stopped_tests(tests))
            )
            return [*running, *islice(stopped, 1)]
    except StoreError:
        return None
