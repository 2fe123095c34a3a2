"""The durable record of clicks, articles, withdrawals and erasures."""

import hashlib
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import groupby, islice
from pathlib import Path
from typing import Any, Literal, NamedTuple

import sqlalchemy as sa

from citydesk.data.tables import NEVER, now
from citydesk.errors import CitydeskError
from citydesk.store import schema
from citydesk.store.articles import StoredArticle, read_articles, write_articles
from citydesk.store.schema import articles, changes, clicks, erasures, state, withdrawals
from citydesk.store.upgrade import is_current, upgrade

PAGE = 20_000
OPEN_SECONDS = 600  # another process may be upgrading the store

Outcome = Literal["stored", "repeated", "dropped", "not_found"]


class StoreError(CitydeskError):
    """The database cannot be used at the moment."""


class DiskFullError(StoreError):
    """Smaller writes may still fit."""


class StoredClick(NamedTuple):
    reader_id: str
    article_id: str
    time: int
    context: dict[str, str]
    waiting: bool | None = None  # true if no story had this name


class ArticleChange(NamedTuple):
    number: int
    articles: list[StoredArticle]  # whole, but for their long text


class Withdrawal(NamedTuple):
    number: int
    article_id: str
    lifted: bool | None


class Position(NamedTuple):
    head: int  # the number of the last write
    edited: int  # nothing but clicks was written after this number


@dataclass
class Writes:
    clicks: list[StoredClick] = field(default_factory=list)
    articles: list[StoredArticle] = field(default_factory=list)  # a column left out stays as it was
    withdrawn: list[str] = field(default_factory=list)
    erased: list[str] = field(default_factory=list)
    restored: list[str] = field(default_factory=list)
    # Filled in as they are written.
    outcomes: Counter[Outcome] = field(default_factory=Counter)  # of the clicks and articles
    erased_clicks: int = 0

    @property
    def has_edits(self) -> bool:
        return bool(self.articles or self.withdrawn or self.erased or self.restored)


def _between(table: sa.Table, *columns: str) -> sa.Select[Any]:
    number = table.c.number
    return (
        sa.select(*table.c[columns])
        .where(number > sa.bindparam("after"), number <= sa.bindparam("upto"))
        .order_by(number)
    )


_POSITION = sa.select(state.c.head, state.c.edited)
_ADVANCE = state.update().values(head=state.c.head + sa.bindparam("count"))
_CLICKS = _between(clicks, "number", *StoredClick._fields).limit(PAGE)
_NUMBERS = _between(clicks, "number")
_CHANGES = _between(changes, "number", "article").order_by(changes.c.article_id)
_WITHDRAWALS = _between(withdrawals, *Withdrawal._fields)
_ERASURES = _between(erasures, "digest")


def advance(db: sa.Connection, count: int) -> Position:
    """Take the next numbers, and with them the lock that every write holds."""
    db.execute(_ADVANCE, {"count": count})
    return Position(*db.execute(_POSITION).one())


class Store:
    """Any number of processes may share one. Within a process, one thread at a time writes."""

    def __init__(self, location: str | Path) -> None:
        self._engine = schema.connect(location)
        self._dialect = schema.DIALECTS[self._engine.name]
        self._new_click = self._dialect.insert(clicks).on_conflict_do_nothing()
        self._erased: set[str] = set()
        self._erased_upto = self._scrubbed_upto = 0
        self.identity = self._open()
        self._hash = hashlib.blake2b(key=self.identity.encode(), digest_size=16)

    def close(self) -> None:
        self._engine.dispose()

    def position(self) -> Position:
        with self.transaction() as db:
            return Position(*db.execute(_POSITION).one())

    def write(self, *batch: Writes) -> Position:
        """All or nothing, and on disk when it returns."""
        # Each click gets a number of its own, and then the edits of each write share one.
        new, edits = [c for w in batch for c in w.clicks], [w for w in batch if w.has_edits]
        with self.transaction() as db:
            head, edited = advance(db, len(new) + len(edits))
            last_click = head - len(edits)
            outcomes = iter(self._add_clicks(db, new, last_click, edited))
            for writes in batch:
                writes.outcomes.update(islice(outcomes, len(writes.clicks)))
            for number, writes in enumerate(edits, start=last_click + 1):
                self._edit(db, writes, number)
        if any(writes.erased for writes in edits):
            self.scrub()
        return Position(head, head if edits else edited)

    def clicks(self, after: int, upto: int, waiting: bool = False) -> Iterator[list[StoredClick]]:
        """Pages of the clicks between two numbers, in order of arrival.

        With `waiting`, only those that came before their story.
        """
        query = _CLICKS.where(schema.WAITING) if waiting else _CLICKS
        while after < upto:
            rows = self._rows(query, after, upto)
            if rows:
                yield [StoredClick._make(row[1:]) for row in rows]
            after = rows[-1].number if len(rows) == PAGE else upto

    def article_changes(self, after: int, upto: int) -> list[ArticleChange]:
        by_number = groupby(self._rows(_CHANGES, after, upto), key=lambda row: row.number)
        return [ArticleChange(number, [row.article for row in rows]) for number, rows in by_number]

    def withdrawals(self, after: int, upto: int) -> list[Withdrawal]:
        return [Withdrawal._make(row) for row in self._rows(_WITHDRAWALS, after, upto)]

    def erasures(self, after: int = 0, upto: int = NEVER) -> set[str]:
        """As digests: the store keeps no erased id."""
        return {row.digest for row in self._rows(_ERASURES, after, upto)}

    def articles(self) -> list[StoredArticle]:
        with self.transaction() as db:
            return read_articles(db)

    def sources(self, ids: Sequence[str]) -> dict[str, str]:
        """Who last changed each of these articles, of those that were stored."""
        query = sa.select(articles.c.article_id, articles.c.source)
        with self.transaction() as db:
            return {
                name: source
                for some in schema.in_chunks(ids)
                for name, source in db.execute(query.where(articles.c.article_id.in_(some)))
            }

    def last_publication(self, until: int) -> int:
        published = articles.c.published_at
        with self.transaction() as db:
            return db.scalar(sa.select(sa.func.max(published)).where(published <= until)) or -NEVER

    def unlabelled(self, most: int) -> list[StoredArticle]:
        """Articles with no locality that the label chain has not seen, newest first."""
        waiting = articles.select().where(articles.c.locality.is_(None), articles.c.label.is_(None))
        with self.transaction() as db:
            rows = db.execute(waiting.order_by(articles.c.number.desc()).limit(most))
            return [dict(row) for row in rows.mappings()]

    def identify(self, digests: set[str], reader_ids: Iterable[str]) -> list[str]:
        """Which of these readers the digests stand for."""
        found: dict[str, str] = {}
        for reader_id in reader_ids:
            if len(found) == len(digests):
                break
            if (digest := self._digest(reader_id)) in digests:
                found[digest] = reader_id
        return list(found.values())

    def scrub(self) -> None:
        """Empty SQLite's write-ahead log, which still holds the rows of erased readers.

        That cannot be done while a backup reads the store, so call it again and again.
        """
        if self._engine.name != "sqlite":
            return
        with self.transaction() as db:
            last = db.scalar(sa.select(sa.func.max(erasures.c.number))) or 0
            if last > self._scrubbed_upto:
                usual = db.exec_driver_sql("PRAGMA busy_timeout").scalar_one()
                db.exec_driver_sql("PRAGMA busy_timeout=50")  # writers wait for as long
                try:
                    busy = db.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()[0]
                finally:
                    db.exec_driver_sql(f"PRAGMA busy_timeout={usual}")
                self._scrubbed_upto = self._scrubbed_upto if busy else last

    def _rows(self, query: sa.Select[Any], after: int, upto: int) -> Sequence[sa.Row[Any]]:
        with self.transaction() as db:
            return db.execute(query, {"after": after, "upto": upto}).all()

    def _add_clicks(
        self, db: sa.Connection, new: Sequence[StoredClick], last: int, edited: int
    ) -> list[Outcome]:
        if edited > self._erased_upto:
            self._erased.update(db.scalars(_ERASURES, {"after": self._erased_upto, "upto": edited}))
            self._erased_upto = edited
        received = now()
        numbered = list(enumerate(new, start=last - len(new) + 1))
        rows = [
            {**click._asdict(), "number": number, "received": received}
            for number, click in numbered
            if self._digest(click.reader_id) not in self._erased
        ]
        allowed = added = {row["number"] for row in rows}
        if rows and db.execute(self._new_click, rows).rowcount != len(rows):
            added = set(db.scalars(_NUMBERS, {"after": last - len(new), "upto": last}))

        def outcome(number: int, click: StoredClick) -> Outcome:
            if number not in allowed:
                return "dropped"
            return "not_found" if click.waiting else "stored" if number in added else "repeated"

        return [outcome(*one) for one in numbered]

    def _edit(self, db: sa.Connection, writes: Writes, number: int) -> None:
        changed = write_articles(db, writes.articles, number)
        writes.outcomes.update("stored" if flag else "repeated" for flag in changed)
        if lifted := dict.fromkeys(writes.withdrawn) | dict.fromkeys(writes.restored, True):
            insert = self._dialect.insert(withdrawals)
            db.execute(
                insert.on_conflict_do_update(index_elements=["article_id"], set_=insert.excluded),
                [{"article_id": k, "number": number, "lifted": v} for k, v in lifted.items()],
            )
        if writes.erased:
            rows = [{"digest": self._digest(reader), "number": number} for reader in writes.erased]
            db.execute(self._dialect.insert(erasures).on_conflict_do_nothing(), rows)
        for some in schema.in_chunks(writes.erased):
            deleted = db.execute(clicks.delete().where(clicks.c.reader_id.in_(some)))
            writes.erased_clicks += deleted.rowcount
        if any(changed) or lifted or writes.erased:
            db.execute(state.update().values(edited=number))

    def _digest(self, reader_id: str) -> str:
        keyed = self._hash.copy()
        keyed.update(reader_id.encode())
        return keyed.hexdigest()

    def _open(self) -> str:
        deadline = time.monotonic() + OPEN_SECONDS
        while True:
            try:
                with self.transaction() as db:
                    is_outdated = not is_current(db)
                with self.transaction() as db:
                    if is_outdated:
                        upgrade(db)
                    return db.execute(sa.select(state.c.identity)).scalar_one()
            except StoreError as error:
                if not schema.is_locked(error.__context__) or time.monotonic() > deadline:
                    raise
            time.sleep(0.1)

    @contextmanager
    def transaction(self) -> Iterator[sa.Connection]:
        try:
            with self._engine.begin() as db:
                yield db
        except sa.exc.DBAPIError as error:
            # The first line only: PostgreSQL's further lines may quote a row.
            cause = str(error.orig).partition("\n")[0]
            raise (DiskFullError if schema.is_full(error) else StoreError)(
                f"The store cannot be used ({cause}). Check the database and its address."
            ) from None
