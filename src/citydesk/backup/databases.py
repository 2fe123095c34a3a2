"""Copying whole databases. In a backup the store is an SQLite file, wherever it came from."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import sqlalchemy as sa

from citydesk.errors import CitydeskError
from citydesk.files import private_draft
from citydesk.store import schema
from citydesk.store.store import PAGE, transaction
from citydesk.store.upgrade import is_current, upgrade

SIDE_FILES = ("-wal", "-shm", "-journal")


def copy_sqlite(source: Path, target: Path) -> None:
    """As it was at one moment, while others go on writing to it."""
    try:
        with (
            closing(sqlite3.connect(source, timeout=60)) as read,
            closing(sqlite3.connect(target)) as written,
        ):
            read.backup(written)
    except sqlite3.Error as error:
        raise CitydeskError(
            f"{source} cannot be copied ({error}). Check it, and the disk's free space."
        ) from None
    if not is_intact(target):
        raise CitydeskError(f"{source} is damaged. Use `citydesk restore` with an earlier backup.")


def is_intact(file: Path) -> bool:
    try:
        with closing(sqlite3.connect(file)) as db:
            return db.execute("PRAGMA quick_check(1)").fetchone() == ("ok",)
    except sqlite3.OperationalError as error:
        raise CitydeskError(f"{file} cannot be read ({error}). Check its permissions.") from None
    except sqlite3.DatabaseError:
        return False


def export_store(location: str | Path, target: Path) -> None:
    if file := schema.file_of(location):
        return copy_sqlite(file, target)
    with _connected(location, isolation_level="REPEATABLE READ") as source:
        source.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
        with _connected(target) as db:
            _fill(db, source)


def import_store(source: Path, location: str | Path) -> None:
    """In one step. `set_aside` an SQLite store first: its log would be played into this one."""
    if file := schema.file_of(location):
        with private_draft(file) as draft:
            copy_sqlite(source, draft)
        return
    with _connected(source) as rows, _connected(location) as db:
        schema.metadata.drop_all(db)
        _fill(db, rows)


def set_aside(file: Path) -> Path | None:
    """Gives the new name of an SQLite store, unless there was nothing to keep."""
    parts = {s: part for s in ("", *SIDE_FILES) if (part := Path(f"{file}{s}")).exists()}
    aside = Path(f"{file}.replaced-{time.time_ns() // 10**6}")
    is_worth_keeping = any(part.stat().st_size for part in parts.values())
    for suffix, part in parts.items():
        if is_worth_keeping:
            part.rename(f"{aside}{suffix}")
        else:
            part.unlink()
    return aside if is_worth_keeping else None


def add_missing_tables(location: str | Path) -> None:
    with _connected(location) as db:
        is_outdated = not is_current(db)
    with _connected(location) as db:
        if is_outdated:
            upgrade(db)
        schema.metadata.create_all(db)


def holds_rows(location: str | Path) -> bool:
    """Clicks or articles. Withdrawals and erasures are carried over in any case."""
    with _connected(location) as db:
        tables = [t for t in (schema.clicks, schema.articles) if sa.inspect(db).has_table(t.name)]
        return any(db.scalar(sa.select(table.c.number).limit(1)) for table in tables)


def _fill(db: sa.Connection, source: sa.Connection) -> None:
    upgrade(db)
    db.execute(schema.state.delete())
    for table in schema.metadata.sorted_tables:
        query = table.select().order_by(*table.primary_key).execution_options(yield_per=PAGE)
        for rows in source.execute(query).mappings().partitions():
            db.execute(table.insert(), [dict(row) for row in rows])


@contextmanager
def _connected(location: str | Path, **options: str) -> Iterator[sa.Connection]:
    engine = schema.connect(location)
    try:
        with transaction(engine.execution_options(**options)) as db:
            yield db
    finally:
        engine.dispose()
