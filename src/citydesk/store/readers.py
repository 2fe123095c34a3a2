"""What the store and a copy of the log hold on one reader."""

from datetime import datetime
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from citydesk.data.tables import timestamp
from citydesk.store.errors import StoreError
from citydesk.store.schema import clicks
from citydesk.store.store import Store


def is_erased(store: Store, reader_id: str) -> bool:
    return bool(store.identify(store.erasures(), [reader_id]))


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


def reads_in(log: Path, reader_id: str) -> list[dict[str, Any]]:
    """On one core, and without the interpreter's lock."""
    try:
        with pa.OSFile(str(log)) as file:  # opened once, since a run may replace it
            theirs = [("reader_id", "==", reader_id)]
            table = pq.read_table(file, filters=theirs, use_threads=False)
    except FileNotFoundError:
        return []
    except (pa.ArrowException, OSError):
        raise StoreError(f"{log} is damaged. Delete it, and use `citydesk run`.") from None
    return [
        {"article_id": row.pop("article_id"), "time": row.pop("time"), "context": row}
        for row in table.drop_columns("reader_id").to_pylist()
    ]


def _moment(time: int) -> datetime:
    return timestamp(time).to_pydatetime()
