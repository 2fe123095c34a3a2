"""What all workers know of retraining: who holds the lease, and how the last runs went."""

from typing import NamedTuple

import sqlalchemy as sa

from citydesk.store import schema
from citydesk.store.schema import clicks, list_clicks, retraining
from citydesk.store.store import Store


class RetrainingState(NamedTuple):
    revision: int = 0  # the holder renews its lease by raising this, so no clocks need agree
    holder: str = ""
    failures: int = 0  # in a row
    ended: int = 0  # when the last run did, well or badly
    head: int = 0  # the last good run took in the store up to this number,
    clicks: int = 0  # and had this many clicks, with those of the files


def read_state(store: Store) -> RetrainingState:
    with store.transaction() as db:
        row = db.execute(sa.select(*retraining.c[RetrainingState._fields])).first()
    return RetrainingState(*row or ())


def replace_state(store: Store, seen: RetrainingState, new: RetrainingState) -> bool:
    """Unless another worker has changed it since it was seen."""
    values = new._asdict() | {"revision": seen.revision + 1}
    with store.transaction() as db:
        insert = schema.DIALECTS[db.engine.name].insert(retraining)
        db.execute(insert.values(id=1, **RetrainingState()._asdict()).on_conflict_do_nothing())
        update = retraining.update().filter_by(revision=seen.revision).values(values)
        return db.execute(update).rowcount == 1


def has_clicks(store: Store, after: int, count: int) -> bool:
    """Whether so many clicks on known stories have come after a number."""
    counts = clicks.c.waiting.is_not(True), clicks.c.history_only.is_not(True)
    new = sa.select(clicks.c.number).where(clicks.c.number > after, *counts)
    with store.transaction() as db:
        return db.scalar(new.offset(max(count, 1) - 1).limit(1)) is not None


def box_clicks(store: Store, span: tuple[int, int]) -> int:
    """How many clicks in lists are dated from the span's start up to its end."""
    within = list_clicks.c.time >= span[0], list_clicks.c.time < span[1]
    with store.transaction() as db:
        return db.scalar(sa.select(sa.func.count()).where(*within)) or 0
