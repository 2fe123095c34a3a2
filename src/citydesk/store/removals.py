"""A project's own record of withdrawals and erasures, which outlives the store. It names no reader.

It also holds which store lies where, and how far each had got, so that a lost one is noticed.
"""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from citydesk.store.errors import StoreError

TABLES = {
    "places": "place TEXT PRIMARY KEY, identity TEXT NOT NULL",
    # Every removal of that store up to this number is in the record.
    "heads": "identity TEXT PRIMARY KEY, head INTEGER NOT NULL",
    "removals": "kind TEXT, name TEXT, lifted INTEGER, identity TEXT, PRIMARY KEY (kind, name)",
}


class RecordError(StoreError):
    """The store itself may be sound."""


class Removal(NamedTuple):
    kind: Literal["withdrawal", "erasure"]
    name: str  # an article's, or IDENTITY:DIGEST with the identity that the digest is keyed by
    lifted: bool = False


@dataclass(frozen=True)
class RemovalRecord:
    db: sqlite3.Connection

    def identity_at(self, place: str) -> str | None:
        found = self.db.execute("SELECT identity FROM places WHERE place = ?", [place]).fetchone()
        return found[0] if found else None

    def heads(self) -> dict[str, int]:
        return dict(self.db.execute("SELECT identity, head FROM heads"))

    def removals(self) -> dict[Removal, str]:
        """Oldest first, each with the store that it was last seen in."""
        rows = self.db.execute("SELECT * FROM removals ORDER BY rowid")
        return {Removal(kind, name, bool(lifted)): seen_in for kind, name, lifted, seen_in in rows}

    def add(self, place: str, identity: str, head: int, removals: Iterable[Removal]) -> None:
        rows = ((*removal, identity) for removal in removals)
        self.db.executemany("REPLACE INTO removals VALUES (?, ?, ?, ?)", rows)
        if self.identity_at(place) != identity:
            self.db.execute("REPLACE INTO places VALUES (?, ?)", [place, identity])
        if self.heads().get(identity, -1) < head:
            self.db.execute("REPLACE INTO heads VALUES (?, ?)", [identity, head])


def is_readable(path: Path) -> bool:
    """False if the record is missing or damaged. Any other trouble is for `opened` to report."""
    if not path.exists():
        return False
    try:
        with closing(sqlite3.connect(path)) as db:
            for table in TABLES:
                db.execute(f"SELECT * FROM {table}").fetchall()
    except sqlite3.DatabaseError as error:
        return error.sqlite_errorname not in ("SQLITE_NOTADB", "SQLITE_CORRUPT", "SQLITE_ERROR")
    return True


def discard_if_damaged(path: Path) -> None:
    """Only while the store is sound, which then fills a new one."""
    if not is_readable(path):
        path.unlink(missing_ok=True)


@contextmanager
def opened(path: Path, seconds: float = 60) -> Iterator[RemovalRecord]:
    """One transaction, which shuts out other processes. It is on disk when the block ends."""
    try:
        if not path.exists():
            path.touch(mode=0o600)
        with closing(sqlite3.connect(path, timeout=seconds, isolation_level=None)) as db:
            db.execute("BEGIN IMMEDIATE")
            for table, columns in TABLES.items():
                db.execute(f"CREATE TABLE IF NOT EXISTS {table} ({columns})")
            yield RemovalRecord(db)
            db.execute("COMMIT")
    except (sqlite3.Error, OSError) as error:
        raise RecordError(
            f"{path}, the record of withdrawals and erasures, cannot be written ({error}). "
            "Check the disk's free space and permissions."
        ) from None
