"""Writes the lists that were seen and the clicks in them, and keeps their totals by day."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from datetime import date
from typing import Any

import sqlalchemy as sa

from citydesk.data.tables import now
from citydesk.store import schema
from citydesk.store.ab_units import Units
from citydesk.store.rows import Impression, ListClick, Outcome, ShownList
from citydesk.store.schema import list_clicks, list_days, lists

WHOLE_LIST = 0  # as a place
TOTALS = "views", "clicks", "local_clicks", "shown", "local_shown"

_IDS: sa.BindParameter[Any] = sa.bindparam("ids", expanding=True)
_STORED = sa.select(*lists.c["list_id", "in_test", "clicked"]).where(lists.c.list_id.in_(_IDS))
_PLACES = sa.select(*list_clicks.c["list_id", "place"]).where(list_clicks.c.list_id.in_(_IDS))
_CLICKED = lists.update().where(lists.c.list_id.in_(_IDS)).values(clicked=True)


def write_impressions(
    db: sa.Connection,
    impressions: Sequence[Impression],
    first_number: int,
    units: Units,
    is_erased: Callable[[str], bool],
    day_of: Callable[[int], date],
) -> list[Outcome]:
    """Under the lock of a write. A list counts once and with one click, however often it comes."""
    ids = [one.shown.list_id for one in impressions]
    rows = {row.list_id: row._asdict() for row in _found(db, _STORED, ids)}
    stored, new_lists, new_clicks, clicked = set(rows), [], [], []
    with_click = [one.shown.list_id for one in impressions if one.click]
    places = {(row.list_id, row.place) for row in _found(db, _PLACES, with_click)}
    totals, received, outcomes = _Totals(day_of), now(), list[Outcome]()
    for number, (shown, click, is_empty, in_test, counts) in enumerate(impressions, first_number):
        if any(map(is_erased, filter(None, (shown.reader_id, click and click.reader_id)))):
            outcomes.append("dropped")
            continue
        arrival = {"number": number, "received": received}
        outcomes.append("repeated" if shown.list_id in rows else "stored")
        if click and (shown.list_id, click.place) not in places:
            places.add((shown.list_id, click.place))
            where = {"list_id": shown.list_id, "page": shown.page}
            new_clicks.append(click._asdict() | arrival | where)
        if not counts:
            continue
        if shown.list_id not in rows:
            state = {"in_test": in_test and units.add_view(shown, is_empty), "clicked": False}
            new_lists.append(rows.setdefault(shown.list_id, shown._asdict() | arrival | state))
            totals.add_view(shown)
        if click and not (row := rows[shown.list_id])["clicked"]:
            row["clicked"] = True
            clicked.append(shown.list_id)
            totals.add_click(shown, click)
            if in_test and row["in_test"]:
                units.add_click(shown, click)
    for table, new in ((lists, new_lists), (list_clicks, new_clicks)):
        if new:
            db.execute(table.insert(), new)
    for some in schema.in_chunks([one for one in clicked if one in stored]):
        db.execute(_CLICKED, {"ids": some})
    totals.write(db)
    return outcomes


def _found(db: sa.Connection, query: sa.Select[Any], ids: Sequence[str]) -> list[sa.Row[Any]]:
    return [row for some in schema.in_chunks(ids) for row in db.execute(query, {"ids": some})]


class _Totals:
    """A click counts on the day of its list."""

    def __init__(self, day_of: Callable[[int], date]) -> None:
        self._day_of = day_of
        self._seen = Counter[tuple[tuple[Any, ...], tuple[bool, ...]]]()  # most lists look alike
        self._added = defaultdict[tuple[Any, ...], Counter[str]](Counter)

    def add_view(self, shown: ShownList) -> None:
        self._seen[self._key(shown), tuple(shown.local)] += 1

    def add_click(self, shown: ShownList, click: ListClick) -> None:
        for place in {WHOLE_LIST, click.place}:
            self._added[*self._key(shown), place].update(clicks=1, local_clicks=click.is_local + 0)

    def write(self, db: sa.Connection) -> None:
        for (key, local), views in self._seen.items():
            self._add_views(key, WHOLE_LIST, views, len(local), sum(local))
            for place, is_local in enumerate(local, start=1):
                self._add_views(key, place, views, 1, is_local)
        names = list_days.primary_key.columns.keys()
        rows = [
            dict(zip(names, key, strict=True)) | {name: added[name] for name in TOTALS}
            for key, added in self._added.items()
        ]
        if rows:
            db.execute(schema.adding(list_days, db.engine.name), rows)

    def _add_views(self, key: tuple, place: int, views: int, stories: int, local: int) -> None:
        added = self._added[*key, place]
        added["views"] += views
        added["shown"] += views * stories
        added["local_shown"] += views * local

    def _key(self, shown: ShownList) -> tuple[Any, ...]:
        return self._day_of(shown.time), shown.box, shown.version, shown.test, shown.arm
