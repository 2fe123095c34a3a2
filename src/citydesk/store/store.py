"""The durable record of clicks, articles, withdrawals and erasures."""

import hashlib
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import sqlalchemy as sa

from citydesk.data.tables import NEVER, now, timestamps
from citydesk.errors import CitydeskError
from citydesk.store import schema
from citydesk.store.schema import articles, clicks, erasures, state, withdrawals
from citydesk.store.upgrade import upgrade

PAGE = 20_000
OPEN_SECONDS = 600  # another process may be upgrading the store

StoredArticle = dict[str, Any]


class StoreError(CitydeskError):
    """The database cannot be used at the moment."""


class StoredClick(NamedTuple):
    reader_id: str
    article_id: str
    time: int
    context: dict[str, str]


class Position(NamedTuple):
    head: int  # the number of the last write
    edited: int  # nothing but clicks was written after this number


@dataclass
class Writes:
    clicks: list[StoredClick] = field(default_factory=list)
    articles: list[StoredArticle] = field(default_factory=list)  # a column left out stays as it was
    withdrawn: list[str] = field(default_factory=list)
    erased: list[str] = field(default_factory=list)

    def extend(self, other: "Writes") -> None:
        for kind in fields(self):
            getattr(self, kind.name).extend(getattr(other, kind.name))


class Edits(NamedTuple):
    articles: list[StoredArticle]
    withdrawn: list[str]
    erased: set[str]  # digests: the store keeps no erased id


def article_table(rows: Sequence[StoredArticle]) -> pd.DataFrame:
    table = pd.DataFrame(rows, dtype=object)
    if "published_at" in table:
        times = table["published_at"].astype("Int64")
        table["published_at"] = timestamps(times.to_numpy("int64", na_value=NEVER))
    return table


def _between(table: sa.Table, *columns: str) -> sa.Select[Any]:
    number = table.c.number
    return (
        sa.select(*(table.c[name] for name in columns or table.c.keys()))
        .where(number > sa.bindparam("after"), number <= sa.bindparam("upto"))
        .order_by(number)
    )


_POSITION = sa.select(state.c.head, state.c.edited)
_ADVANCE = (
    state.update()
    .values(head=state.c.head + sa.bindparam("count"))
    .returning(state.c.head, state.c.edited)
)
_CLICKS = _between(clicks, "number", *StoredClick._fields).limit(PAGE)
_ARTICLES = _between(articles)
_WITHDRAWN = _between(withdrawals, "article_id")
_ERASED = _between(erasures, "digest")


class Store:
    """Any number of processes may share one. Within a process, one thread at a time writes."""

    def __init__(self, location: str | Path) -> None:
        self._engine = schema.connect(location)
        self._dialect = schema.DIALECTS[self._engine.name]
        self._new_click = self._dialect.insert(clicks).on_conflict_do_nothing()
        self._erased: set[str] = set()
        self._erased_upto = 0
        self.identity = self._open()
        self._hash = hashlib.blake2b(key=self.identity.encode(), digest_size=16)

    def close(self) -> None:
        self._engine.dispose()

    def position(self) -> Position:
        with self._transaction() as db:
            return Position(*db.execute(_POSITION).one())

    def write(self, writes: Writes) -> Position:
        """All or nothing, and on disk when it returns."""
        edits = bool(writes.articles or writes.withdrawn or writes.erased)
        with self._transaction() as db:
            # Each click gets a number of its own, and the edits share the last.
            head, edited = db.execute(_ADVANCE, {"count": len(writes.clicks) + edits}).one()
            self._add_clicks(db, writes.clicks, head - edits, edited)
            if edits:
                self._edit(db, writes, head)
        if writes.erased and self._dialect.after_erasure:
            with self._transaction() as db:
                db.exec_driver_sql(self._dialect.after_erasure)
        return Position(head, head if edits else edited)

    def clicks(self, after: int, upto: int) -> Iterator[list[StoredClick]]:
        """Pages of the clicks between two numbers, in order of arrival."""
        while after < upto:
            with self._transaction() as db:
                rows = db.execute(_CLICKS, {"after": after, "upto": upto}).all()
            if rows:
                yield [StoredClick._make(row[1:]) for row in rows]
            after = rows[-1].number if len(rows) == PAGE else upto

    def edits(self, after: int, upto: int) -> Edits:
        """An article comes whole, under the number of its last change."""
        span = {"after": after, "upto": upto}
        with self._transaction() as db:
            rows = db.execute(_ARTICLES, span).mappings()
            changed = [{k: v for k, v in row.items() if k != "number"} for row in rows]
            withdrawn, erased = list(db.scalars(_WITHDRAWN, span)), set(db.scalars(_ERASED, span))
        return Edits(changed, withdrawn, erased)

    def unlabelled(self, most: int) -> list[StoredArticle]:
        """Articles with no locality that the label chain has not seen, newest first."""
        waiting = articles.select().where(articles.c.locality.is_(None), articles.c.label.is_(None))
        with self._transaction() as db:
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

    def expire(self, before: int) -> int:
        """Delete the clicks that arrived before a time, in steps that let writers through."""
        oldest = sa.select(clicks.c.number).order_by(clicks.c.number).limit(PAGE // 10)
        expired = clicks.c.number.in_(oldest) & (clicks.c.received < before)
        deleted = 0
        while True:
            with self._transaction() as db:
                if db.scalar(sa.select(clicks.c.number).where(expired).limit(1)) is None:
                    return deleted
                db.execute(_ADVANCE, {"count": 1})
                deleted += db.execute(clicks.delete().where(expired)).rowcount
            time.sleep(0.02)

    def _add_clicks(
        self, db: sa.Connection, new: Sequence[StoredClick], last: int, edited: int
    ) -> None:
        if edited > self._erased_upto:
            self._erased.update(db.scalars(_ERASED, {"after": self._erased_upto, "upto": edited}))
            self._erased_upto = edited
        received = now()
        rows = [
            {**click._asdict(), "number": number, "received": received}
            for number, click in enumerate(new, start=last - len(new) + 1)
            if self._digest(click.reader_id) not in self._erased
        ]
        if rows:
            db.execute(self._new_click, rows)

    def _edit(self, db: sa.Connection, writes: Writes, number: int) -> None:
        def add(table: sa.Table, key: str, values: Iterable[str]) -> None:
            insert = self._dialect.insert(table).on_conflict_do_nothing()
            db.execute(insert, [{key: value, "number": number} for value in values])

        if writes.articles:
            blank = dict.fromkeys(articles.c.keys())
            db.execute(self._upsert(), [blank | a | {"number": number} for a in writes.articles])
        if writes.withdrawn:
            add(withdrawals, "article_id", writes.withdrawn)
        if writes.erased:
            add(erasures, "digest", map(self._digest, writes.erased))
            db.execute(clicks.delete().where(clicks.c.reader_id.in_(writes.erased)))
        db.execute(state.update().values(edited=number))

    def _upsert(self) -> sa.Insert:
        insert = self._dialect.insert(articles)
        kept: dict[str, Any] = {c.name: c for c in articles.c if not c.primary_key}
        # New text may give the chain an answer where it had none.
        kept["label"] = sa.func.nullif(articles.c.label, "")
        merged = {name: sa.func.coalesce(insert.excluded[name], old) for name, old in kept.items()}
        return insert.on_conflict_do_update(index_elements=["article_id"], set_=merged)

    def _digest(self, reader_id: str) -> str:
        keyed = self._hash.copy()
        keyed.update(reader_id.encode())
        return keyed.hexdigest()

    def _open(self) -> str:
        deadline = time.monotonic() + OPEN_SECONDS
        while True:
            try:
                with self._transaction() as db:
                    upgrade(db)
                    return db.execute(sa.select(state.c.identity)).scalar_one()
            except StoreError as error:
                if not schema.is_locked(error.__context__) or time.monotonic() > deadline:
                    raise
            time.sleep(0.1)

    @contextmanager
    def _transaction(self) -> Iterator[sa.Connection]:
        try:
            with self._engine.begin() as db:
                yield db
        except sa.exc.DBAPIError as error:
            # The first line only: PostgreSQL's further lines may quote a row.
            cause = str(error.orig).partition("\n")[0]
            raise StoreError(
                f"The store cannot be used ({cause}). Check the database and its address."
            ) from None
