"""What the boxes' totals by day add up to. None of it searches the lists themselves."""

from collections.abc import Sequence
from datetime import date
from typing import Any

import sqlalchemy as sa

from citydesk.store.lists import TOTALS, WHOLE_LIST
from citydesk.store.schema import list_days
from citydesk.store.store import Store


def read_totals(
    store: Store, by: Sequence[str], since: date = date.min, **equal: str
) -> list[dict[str, Any]]:
    """In order of the columns `by`. Of whole lists, unless `place` is one of them."""
    keys, place = list_days.c[tuple(by)], list_days.c.place
    sums = [sa.func.sum(list_days.c[name]).cast(sa.BigInteger).label(name) for name in TOTALS]
    query = (
        sa.select(*keys, *sums)
        .filter_by(**equal)
        .where(list_days.c.day >= since)
        .where(place != WHOLE_LIST if "place" in by else place == WHOLE_LIST)
        .group_by(*keys)
        .order_by(*keys)
    )
    with store.transaction() as db:
        return [dict(row) | _rates(row) for row in db.execute(query).mappings()]


def _rates(row: sa.RowMapping) -> dict[str, float | None]:
    ratios = {
        "click_rate": ("clicks", "views"),
        "local_share": ("local_clicks", "clicks"),
        "local_share_shown": ("local_shown", "shown"),
    }
    return {name: row[y] / row[z] if row[z] else None for name, (y, z) in ratios.items()}
