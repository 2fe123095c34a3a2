"""A/B tests in the store: each one's design, fixed when it starts, and its sums by day."""

import sqlalchemy as sa

from citydesk.data.tables import NEVER, now
from citydesk.errors import CitydeskError
from citydesk.evaluation.ab.design import ABTest
from citydesk.evaluation.ab.result import DailySums, Result
from citydesk.evaluation.ab.statistics import Sums
from citydesk.store.schema import ab_days, ab_tests
from citydesk.store.store import Store, begin_edit

NO_TEST = "There has been no test. Start one with `citydesk ab start NAME --arms A,B`."


def read_tests(store: Store) -> list[ABTest]:
    """Oldest first."""
    with store.transaction() as db:
        return _read(db)


def read_test(store: Store, name: str | None = None) -> ABTest:
    """With no name, the one that is running, or else the last to stop."""
    tests = read_tests(store)
    if name is not None:
        if test := next((test for test in tests if test.name == name), None):
            return test
        raise CitydeskError(f"There is no test {name!r:.70}. See `citydesk ab list`.")
    if not tests:
        raise CitydeskError(NO_TEST)
    if len(running := [test.name for test in tests if not test.stopped]) > 1:
        raise CitydeskError(f"Several tests are running. Name one of {', '.join(running)}.")
    return max(tests, key=lambda test: test.stopped or NEVER)


def read_result(store: Store, name: str | None = None) -> Result:
    test = read_test(store, name)
    return Result.of(test, read_sums(store, test), store.is_made_up)


def read_sums(store: Store, test: ABTest) -> list[DailySums]:
    columns = ab_days.c["day", "arm", "metric", *Sums._fields]
    with store.transaction() as db:
        rows = db.execute(sa.select(*columns).filter_by(test=test.name)).all()
    return [DailySums(day, arm, of, Sums(*sums)) for day, arm, of, *sums in rows]


def start_test(store: Store, test: ABTest) -> None:
    with store.transaction() as db:
        begin_edit(db)
        for other in _read(db):
            if other.name == test.name:
                raise CitydeskError(
                    f"There has been a test named '{test.name}'. Choose a new name."
                )
            if not other.stopped and other.overlaps(test.box):
                raise CitydeskError(
                    f"The test '{other.name}' is running on {other.where}, and a box takes one "
                    f"test at a time. End it with `citydesk ab stop {other.name}`."
                )
        db.execute(ab_tests.insert().values(test._asdict()))


def stop_test(store: Store, name: str) -> ABTest:
    """From then on its sums stay as they are. A second stop changes nothing."""
    with store.transaction() as db:
        begin_edit(db)
        db.execute(ab_tests.update().filter_by(name=name, stopped=None).values(stopped=now()))
    return read_test(store, name)


def _read(db: sa.Connection) -> list[ABTest]:
    rows = db.execute(ab_tests.select().order_by(ab_tests.c.started, ab_tests.c.name))
    return [ABTest(**row) for row in rows.mappings()]
