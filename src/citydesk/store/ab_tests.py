"""A/B tests in the store: each one's design, fixed when it starts, and its sums by day."""

from typing import Any

import sqlalchemy as sa

from citydesk.data.tables import now
from citydesk.errors import CitydeskError
from citydesk.evaluation.ab.design import ABTest
from citydesk.store.schema import ab_days, ab_tests
from citydesk.store.store import Store, begin_edit


def read_tests(store: Store) -> list[ABTest]:
    """Oldest first."""
    with store.transaction() as db:
        return _read(db)


def read_test(store: Store, name: str) -> ABTest:
    if test := next((test for test in read_tests(store) if test.name == name), None):
        return test
    raise CitydeskError(f"There is no test {name!r:.70}. See `citydesk ab list`.")


def start_test(store: Store, test: ABTest) -> None:
    with store.transaction() as db:
        begin_edit(db)
        for other in _read(db):
            if other.name == test.name:
                raise CitydeskError(
                    f"There has been a test named '{test.name}'. Choose a new name."
                )
            if not other.stopped and (other.covers(test.box) or test.covers(other.box)):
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


def daily_sums(store: Store, name: str) -> list[dict[str, Any]]:
    """What each day added to each arm's sums, by metric. In order of the days."""
    query = ab_days.select().filter_by(test=name).order_by(ab_days.c.day)
    with store.transaction() as db:
        return [dict(row) for row in db.execute(query).mappings()]


def _read(db: sa.Connection) -> list[ABTest]:
    rows = db.execute(ab_tests.select().order_by(ab_tests.c.started, ab_tests.c.name))
    return [ABTest(**row) for row in rows.mappings()]
