"""Deletes old clicks and lists from the store, by a clock that has earned belief."""

import time
from collections.abc import Sequence

import sqlalchemy as sa

from citydesk.data.tables import DAY
from citydesk.recommender.waiting import MOST_WAITING, WAITING_TIME
from citydesk.store import schema
from citydesk.store.schema import clicks, state
from citydesk.store.store import Store, advance

# A wrong clock and a long pause look alike, and only one of them may delete anything.
LONGEST_STEP, DOUBT = 2 * DAY, 7 * DAY
STEP = 2_000  # rows at a time, so that writers get through


def believed_time(store: Store, now: int) -> int:
    """Now, unless the clock jumped ahead within the last week: then the time before that."""
    with store.transaction() as db:
        clock, doubted = db.execute(sa.select(state.c.clock, state.c.doubted)).one()
        lasted = -1 if doubted is None else now - doubted
        if clock is None or now - clock <= LONGEST_STEP or 0 <= lasted - DOUBT <= LONGEST_STEP:
            db.execute(state.update().values(clock=now, doubted=None))
            return now
        if not 0 <= lasted < DOUBT:
            db.execute(state.update().values(doubted=now))
    return clock


def expire_by_age(store: Store, keep: int, now: int) -> int:
    """Delete the clicks that have been kept this long. Gives the believed time."""
    believed = believed_time(store, now)
    expire(store, believed - keep, now)
    return believed


def has_older(store: Store, before: int) -> bool:
    with store.transaction() as db:
        oldest = db.scalar(sa.select(clicks.c.received).order_by(clicks.c.number).limit(1))
    return oldest is not None and oldest < before


def expire(store: Store, before: int, now: int) -> int:
    """Delete all that names a reader or a page view, and arrived before a time. Gives the rows."""
    return sum(_expire(store, table, before, now) for table in schema.EXPIRING)


def _expire(store: Store, table: sa.Table, before: int, now: int) -> int:
    number, received = table.c.number, table.c.received
    # Rows from a clock that was ahead must not hold up those behind them.
    credible = sa.select(number).where(received <= now + LONGEST_STEP)
    expired = number.in_(credible.order_by(number).limit(STEP)) & (received < before)
    deleted = 0
    while True:
        with store.transaction() as db:
            if db.scalar(sa.select(number).where(expired).limit(1)) is None:
                return deleted
            advance(db, 1)
            deleted += db.execute(table.delete().where(expired)).rowcount
        time.sleep(0.02)


def overdue(store: Store, now: int) -> list[tuple[int, str]]:
    """The number and name of the oldest clicks that may wait no longer for their story."""
    waiting = sa.select(clicks.c.number, clicks.c.article_id).where(
        schema.WAITING, clicks.c.waiting
    )
    with store.transaction() as db:
        over = db.scalar(waiting.order_by(clicks.c.number.desc()).offset(MOST_WAITING).limit(1))
        late = (clicks.c.number <= (over or 0)) | (clicks.c.received < now - WAITING_TIME)
        rows = db.execute(waiting.where(late).order_by(clicks.c.number).limit(STEP))
        return [(number, name) for number, name in rows]


def settle(store: Store, arrived: Sequence[int], never_came: Sequence[int]) -> None:
    with store.transaction() as db:
        for some in schema.in_chunks(arrived):
            db.execute(clicks.update().where(clicks.c.number.in_(some)).values(waiting=False))
        for some in schema.in_chunks(never_came):
            db.execute(clicks.delete().where(clicks.c.number.in_(some)))
