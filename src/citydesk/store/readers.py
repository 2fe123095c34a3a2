"""What the store and a copy of the log hold on one reader."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import sqlalchemy as sa

from citydesk.data.log import MARKS
from citydesk.data.tables import timestamp
from citydesk.store.errors import StoreError
from citydesk.store.schema import READER_COLUMNS, clicks, in_chunks, list_clicks, lists
from citydesk.store.store import Store

_LIST_COLUMNS = "box", "version", "test", "arm", "page", "articles"


def is_erased(store: Store, reader_id: str) -> bool:
    return bool(store.identify(store.erasures(), [reader_id]))


def known_readers(store: Store, reader_ids: Sequence[str]) -> set[str]:
    with store.transaction() as db:
        return {
            reader_id
            for column in READER_COLUMNS
            for some in in_chunks(reader_ids)
            for reader_id in db.scalars(sa.select(column).where(column.in_(some)).distinct())
        }


def clicks_of(store: Store, reader_id: str) -> list[dict[str, Any]]:
    query = clicks.select().where(clicks.c.reader_id == reader_id).order_by(clicks.c.number)
    with store.transaction() as db:
        rows = db.execute(query).all()
    return [
        {
            "article_id": row.article_id,
            "time": _moment(row.time),
            "context": row.context,
            "received": _moment(row.received),
            "waiting": bool(row.waiting),
        }
        for row in rows
    ]


def lists_of(store: Store, reader_id: str) -> list[dict[str, Any]]:
    """Those that the reader saw, or clicked in."""
    with store.transaction() as db:
        clicked = db.execute(list_clicks.select().filter_by(reader_id=reader_id)).all()
        ids = sa.select(list_clicks.c.list_id).filter_by(reader_id=reader_id)
        theirs = (lists.c.reader_id == reader_id) | lists.c.list_id.in_(ids)
        rows = db.execute(lists.select().where(theirs).order_by(lists.c.number)).all()
    seen = {row.list_id for row in rows}
    return [
        {
            "time": _moment(row.time),
            **{name: getattr(row, name) for name in _LIST_COLUMNS},
            "clicked": [one.article_id for one in clicked if one.list_id == row.list_id],
        }
        for row in rows
    ] + [  # after a reload, only the click is kept
        {"time": _moment(one.time), "page": one.page, "clicked": [one.article_id]}
        for one in clicked
        if one.list_id not in seen
    ]


def reads_in(log: Path, reader_id: str) -> list[dict[str, Any]]:
    """On one core, and without the interpreter's lock."""
    try:
        with pa.OSFile(str(log)) as file:  # opened once, since a run may replace it
            theirs = [("reader_id", "==", reader_id)]
            table = pq.read_table(file, filters=theirs, use_threads=False)
    except FileNotFoundError:
        return []
    except pa.ArrowException, OSError:
        raise StoreError(f"{log} is damaged. Delete it, and use `citydesk run`.") from None
    marks = [name for name in MARKS if name in table.column_names]
    return [
        {"article_id": row.pop("article_id"), "time": row.pop("time"), "context": row}
        for row in table.drop_columns(["reader_id", *marks]).to_pylist()
    ]


def _moment(time: int) -> datetime:
    return timestamp(time).to_pydatetime()
