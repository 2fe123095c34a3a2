"""Keeps each unit's counts in a running test, and the sums over units that its result needs.

They change in the transaction that stores a list or a click. So a result takes no search of the
rows, and outlives them.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache
from typing import Any

import sqlalchemy as sa

from citydesk.data.tables import HOUR, now
from citydesk.store import schema
from citydesk.store.rows import PAGE_VIEW, Impression, ListClick, ShownList
from citydesk.store.schema import ab_days, ab_tests, ab_units, clicks

MOST_LISTS = 20  # of one unit count, so that no reader decides a test
AWAY = 12 * HOUR  # whoever is here this long after their first box has come back

_NAMES: sa.BindParameter[Any] = sa.bindparam("names", expanding=True)
_READS = (
    sa.select(clicks.c.reader_id, sa.func.count(), sa.func.max(clicks.c.time))
    .where(clicks.c.reader_id.in_(_NAMES), clicks.c.time >= sa.bindparam("since"))
    .where(clicks.c.history_only.is_(None))
    .group_by(clicks.c.reader_id)
)


@dataclass
class Unit:
    unit: str
    test: str
    arm: str
    first_seen: int
    last_seen: int
    pages: int | None  # None for a page view
    views: int = 0
    clicks: int = 0
    local_clicks: int = 0
    empty: int = 0

    def ratios(self) -> Iterator[tuple[str, int, int]]:
        """Each metric, with what this unit adds to its numerator y and its denominator z."""
        yield "click_rate", self.clicks, self.views
        yield "local_share", self.local_clicks, self.clicks
        yield "empty_share", self.empty, self.views
        if self.pages is not None:
            yield "pages_per_reader", self.pages, 1
            yield "return_rate", int(self.last_seen - self.first_seen >= AWAY), 1


_UNITS = sa.select(*ab_units.c[tuple(Unit.__annotations__)]).where(ab_units.c.unit.in_(_NAMES))


def running_tests(db: sa.Connection) -> dict[str, int]:
    """When each one started."""
    running = sa.select(ab_tests.c.name, ab_tests.c.started).where(ab_tests.c.stopped.is_(None))
    return {row.name: row.started for row in db.execute(running)}


class Units:
    """Those that one write bears on. Its clicks must be stored already."""

    def __init__(
        self,
        db: sa.Connection,
        running: Mapping[str, int],
        impressions: Sequence[Impression],
        reader_ids: Sequence[str],
    ) -> None:
        self._db, self._running = db, running
        self._units: dict[tuple[str, str], Unit] = {}
        self._counts = Counter[tuple[str, str, str, int, int]]()  # of units, by their y and z
        names = {one.shown.unit for one in impressions if one.shown.test in running}
        if running:
            names.update(name for name in reader_ids if not name.startswith(PAGE_VIEW))
        for some in schema.in_chunks(list(names)):
            for unit in (Unit(*row) for row in db.execute(_UNITS, {"names": some})):
                if unit.test in running:
                    self._units[unit.test, unit.unit] = unit
                    self._count(unit, -1)

    def add_view(self, shown: ShownList, is_empty: bool) -> bool:
        """Whether the list counts in a test."""
        if shown.test not in self._running:
            return False
        pages = None if shown.reader_id is None else 1
        new = Unit(shown.unit, shown.test, shown.arm, shown.time, shown.time, pages)
        unit = self._units.setdefault((shown.test, shown.unit), new)
        unit.last_seen = max(unit.last_seen, shown.time)
        if unit.views >= MOST_LISTS:
            return False
        unit.views += 1
        unit.empty += is_empty
        return True

    def add_click(self, shown: ShownList, click: ListClick) -> None:
        """The first in a list that counts. After its test has stopped, it changes nothing."""
        if unit := self._units.get((shown.test, shown.unit)):
            unit.clicks += 1
            unit.local_clicks += click.is_local

    def write(self, number: int, day_of: Callable[[int], date]) -> None:
        if not self._units:
            return
        self._count_pages()
        arrival = {"number": number, "received": now()}
        dialect, units = self._db.engine.name, self._units.values()
        self._db.execute(_upsert(dialect), [vars(unit) | arrival for unit in units])
        for unit in units:
            self._count(unit, 1)
        if rows := self._changes_of_sums(day_of(arrival["received"])):
            self._db.execute(schema.adding(ab_days, dialect), rows)

    def _count(self, unit: Unit, sign: int) -> None:
        for ratio in unit.ratios():
            self._counts[unit.test, unit.arm, *ratio] += sign

    def _count_pages(self) -> None:
        """From the test's start, since a page's click may come before its box is seen or after."""
        for test, since in self._running.items():
            readers = [u.unit for u in self._units.values() if u.test == test and u.pages]
            for some in schema.in_chunks(readers):
                for reader, pages, last in self._db.execute(
                    _READS, {"names": some, "since": since}
                ):
                    unit = self._units[test, reader]
                    unit.pages = max(unit.pages or 0, pages)  # clicks expire
                    unit.last_seen = max(unit.last_seen, last)

    def _changes_of_sums(self, day: date) -> list[dict[str, Any]]:
        sums = defaultdict[tuple[str, str, str], Counter[str]](Counter)
        for (test, arm, metric, y, z), units in self._counts.items():
            if units:
                terms = {"units": 1, "positive": y > 0, "y": y, "z": z}
                terms |= {"yy": y * y, "zz": z * z, "yz": y * z}
                sums[test, arm, metric].update({name: units * v for name, v in terms.items()})
        return [
            {"test": test, "day": day, "arm": arm, "metric": metric, **added}
            for (test, arm, metric), added in sums.items()
        ]


@cache
def _upsert(dialect: str) -> Any:
    new = schema.DIALECTS[dialect].insert(ab_units)
    changing = {c.name: new.excluded[c.name] for c in ab_units.c if not c.primary_key}
    return new.on_conflict_do_update(index_elements=ab_units.primary_key, set_=changing)
