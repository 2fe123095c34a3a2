"""A project's store, held against the project's record of it."""

import time
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from datetime import tzinfo

import sqlalchemy as sa
from filelock import FileLock

from citydesk.data.tables import NEVER, now
from citydesk.errors import CitydeskError
from citydesk.project.folder import Project
from citydesk.store import removals, schema
from citydesk.store.errors import LostStoreError
from citydesk.store.removals import RecordError, Removal, RemovalRecord
from citydesk.store.rows import Position, Writes
from citydesk.store.schema import erasures, state, withdrawals
from citydesk.store.store import Store, advance

RECORD_SECONDS = 1.0  # between two notes of how far the store has got
LEAP = 2**32  # more numbers than a store can have used unrecorded
SQLITE_HEADER = 100  # bytes


class ProjectStore(Store):
    """Refuses a store that was lost, and copies each withdrawal and erasure to the record.

    With `accept` it takes whatever is there, and gives it the recorded ones that it lacks. So does
    a store in a new place.
    """

    def __init__(self, project: Project, accept: bool = False) -> None:
        self._record, self._file = project.removals, schema.file_of(project.store)
        self._project, self._place = project, _place(project)
        self._inode: int | None = None
        self._recorded, self._due, self._count = -1, 0.0, 0
        project.state.mkdir(mode=0o700, exist_ok=True)
        must_exist = not accept and self._was_made()
        if must_exist:
            self._require_file()
        super().__init__(project.store, create=not must_exist)
        try:
            self._inode = self._file.stat().st_ino if self._file else None
            self._require_tables()
            removals.discard_if_damaged(self._record)
            with removals.opened(self._record) as record:
                self.carried_over = self._reconcile(record, accept)
        except BaseException:
            super().close()
            raise

    def close(self) -> None:
        with suppress(CitydeskError):
            self._keep_record(super().position())
        super().close()

    @property
    def zone(self) -> tzinfo | None:
        return self._project.params.data.zone

    @property
    def is_made_up(self) -> bool:
        return self._project.params.data.is_made_up

    def position(self) -> Position:
        return self._watch(super().position())

    def write(self, *batch: Writes) -> Position:
        position = super().write(*batch)
        if any(writes.withdrawn or writes.restored or writes.erased for writes in batch):
            self._keep_record(position)
        return self._watch(position)

    def transaction(self) -> AbstractContextManager[sa.Connection]:
        if self._inode is not None:  # SQLite would go on writing to a file that was deleted
            self._require_file()
        return super().transaction()

    def _was_made(self) -> bool:
        """The record comes before the store, so a first start that was killed is no loss."""
        with FileLock(self._record.with_suffix(".lock")):
            is_there = self._record.exists() or bool(self._file and self._file.exists())
            if is_there and not removals.is_readable(self._record):
                return True
            with removals.opened(self._record) as record:
                return record.identity_at(self._place) is not None

    def _require_file(self) -> None:
        if not self._file:
            return
        try:
            status = self._file.stat()
        except FileNotFoundError, NotADirectoryError:
            raise LostStoreError(f"{self._file} is missing") from None
        if status.st_size < SQLITE_HEADER:
            raise LostStoreError(f"{self._file} has been emptied")
        if self._inode not in (None, status.st_ino):
            raise LostStoreError(f"{self._file} has been replaced")

    def _require_tables(self) -> None:
        with self.transaction() as db:
            for table in schema.metadata.sorted_tables:
                db.execute(table.select().limit(0))

    def _watch(self, position: Position) -> Position:
        if time.monotonic() > self._due:
            self._require_removals()
            with suppress(RecordError):  # the next note makes up for it
                self._keep_record(position)
            self._due = time.monotonic() + RECORD_SECONDS
        return position

    def _require_removals(self) -> None:
        """Nothing deletes their rows."""
        known, counts = self._count, sa.select(sa.func.count())
        with self.transaction() as db:
            count = sum(db.scalar(counts.select_from(t)) or 0 for t in (withdrawals, erasures))
        if count < known:
            raise LostStoreError("has lost withdrawals or erasures")
        self._count = count

    def _keep_record(self, position: Position) -> None:
        if position.head <= self._recorded:
            return
        try:
            with removals.opened(self._record, seconds=2) as record:
                after = record.heads().get(self.identity, 0)
                new = self._removals(after, position.head) if position.edited > after else {}
                record.add(self._place, self.identity, position.head, new)
        except RecordError:
            removals.discard_if_damaged(self._record)
            raise
        self._recorded = position.head

    def _removals(self, after: int, upto: int) -> dict[Removal, int]:
        """Each with its number. Withdrawals keep their order."""
        query = erasures.select().where(erasures.c.number > after, erasures.c.number <= upto)
        with self.transaction() as db:
            erased = db.execute(query).all()
        return {
            Removal("erasure", digest if ":" in digest else f"{self.identity}:{digest}"): number
            for digest, number in erased
        } | {
            Removal("withdrawal", row.article_id, bool(row.lifted)): row.number
            for row in self.withdrawals(after, upto)
        }

    def _reconcile(self, record: RemovalRecord, accept: bool) -> list[Removal]:
        """Afterwards the store and the record hold the same. Gives what the store lacked."""
        heads, recorded = record.heads(), record.removals()
        seen, head = heads.get(self.identity), super().position().head
        held = self._removals(0, NEVER)

        def is_overruled(removal: Removal) -> bool:
            """Of a store that is new to the record, nothing says which came later."""
            opposite = held.get(removal._replace(lifted=not removal.lifted))
            return opposite is not None and (removal.lifted if seen is None else opposite > seen)

        lacking = [one for one in recorded if one not in held and not is_overruled(one)]
        if not accept:
            if record.identity_at(self._place) not in (None, self.identity):
                raise LostStoreError("has been replaced by another")
            if head < (seen or 0):
                raise LostStoreError("has been replaced by an older copy")
            if any(recorded[one] == self.identity for one in lacking):
                raise LostStoreError("has lost withdrawals or erasures")
        if accept or lacking:
            # A number that named other rows must not recur, even where no record has survived.
            leap = max(max([head, *heads.values()]) + LEAP, now()) - head if accept else 0
            head = self._carry_over(lacking, leap)
            held = self._removals(0, NEVER)
        record.add(self._place, self.identity, head, [one for one in held if one not in recorded])
        self._recorded, self._count = head, len(held)
        return lacking

    def _carry_over(self, lacking: Sequence[Removal], leap: int) -> int:
        with self.transaction() as db:
            head = advance(db, leap + len(lacking)).head
            db.execute(state.update().values(edited=head))
            rows = [
                {"article_id": one.name, "number": number, "lifted": one.lifted or None}
                for number, one in enumerate(lacking, start=head - len(lacking) + 1)
                if one.kind == "withdrawal"
            ]
            self._set_withdrawals(db, rows)
            own = f"{self.identity}:"
            if digests := {one.name.removeprefix(own) for one in lacking if one.kind == "erasure"}:
                named = (sa.select(c).where(c.is_not(None)) for c in schema.READER_COLUMNS)
                readers = db.scalars(sa.union(*named)).all()
                self._erase(db, digests, self.identify(digests, readers), head)
        self.scrub()
        return head


def _place(project: Project) -> str:
    """Where the store lies, in words that hold no password and stay true in a copied project."""
    if file := schema.file_of(project.store):
        inside = file.is_relative_to(root := project.workspace.absolute())
        return (file.relative_to(root) if inside else file).as_posix()
    url = schema.url_of(project.store)
    return f"{url.host}:{url.port or 5432}/{url.database} {url.query.get('options', '')}".strip()
