"""Whether rows are still coming in. It reads only a table's newest, however many there are."""

from typing import NamedTuple

import sqlalchemy as sa

from citydesk.data.tables import DAY, HOUR
from citydesk.store.schema import clicks, list_clicks, lists
from citydesk.store.store import Store

MOST_COUNTED = 20_000


class Arrivals(NamedTuple):
    last: int | None
    in_hour: int
    in_day: int


def read_arrivals(store: Store, present: int) -> dict[str, Arrivals]:
    """Of page views, boxes seen and clicks in boxes. A count stops at MOST_COUNTED."""
    kinds = {
        "views": (clicks, clicks.c.history_only.is_(None)),
        "boxes": (lists, sa.true()),
        "clicks": (list_clicks, sa.true()),
    }
    found = {}
    with store.transaction() as db:
        for kind, (table, counts) in kinds.items():
            newest = sa.select(table.c.received).where(counts).order_by(table.c.number.desc())
            time = newest.limit(MOST_COUNTED).subquery().c.received
            lately = (sa.func.count().filter(time > present - span) for span in (HOUR, DAY))
            query = sa.select(sa.func.max(time), *lately).where(time <= present + HOUR)
            found[kind] = Arrivals._make(db.execute(query).one())
    return found
