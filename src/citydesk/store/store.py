"""The durable record of clicks, articles, lists seen, withdrawals and erasures."""

import hashlib
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from datetime import date, datetime, tzinfo
from functools import cache
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from citydesk.data.tables import NEVER, SECOND, now
from citydesk.errors import CitydeskError
from citydesk.store import schema
from citydesk.store.ab_units import Units, running_tests
from citydesk.store.articles import StoredArticle, read_articles, write_articles
from citydesk.store.errors import DiskFullError, LostStoreError, StoreError
from citydesk.store.lists import write_impressions
from citydesk.store.rows import ArticleChange, Outcome, Position, StoredClick, Withdrawal, Writes
from citydesk.store.schema import articles, changes, clicks, erasures, state, withdrawals
from citydesk.store.upgrade import is_current, is_made, upgrade

PAGE = 20_000
OPEN_SECONDS = 600  # another process may be upgrading the store


def _between(table: sa.Table, *columns: str) -> sa.Select[Any]:
    number = table.c.number
    return (
        sa.select(*table.c[columns])
        .where(number > sa.bindparam("after"), number <= sa.bindparam("upto"))
        .order_by(number)
    )


_POSITION = sa.select(state.c.head, state.c.edited)
_STATE = _POSITION.add_columns(state.c.identity)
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


def begin_edit(db: sa.Connection) -> int:
    """The same for one write that is no click, which every worker must hear of."""
    head = advance(db, 1).head
    db.execute(state.update().values(edited=head))
    return head


@contextmanager
def transaction(engine: sa.Engine) -> Iterator[sa.Connection]:
    try:
        with engine.begin() as db:
            yield db
    except sa.exc.DBAPIError as error:
        # The first line only: PostgreSQL's further lines may quote a row.
        cause = str(error.orig).partition("\n")[0]
        if schema.is_damaged(error):
            raise LostStoreError(f"is damaged ({cause})") from None
        raise (DiskFullError if schema.is_full(error) else StoreError)(
            f"The store cannot be used ({cause}). Check the database and its address."
        ) from None


@cache
def _keyed_hash(identity: str) -> hashlib.blake2b:
    return hashlib.blake2b(key=identity.encode(), digest_size=16)


def _former_stores(digests: Iterable[str]) -> set[str]:
    """An erasure that was carried over reads IDENTITY:DIGEST. The store's own give ''."""
    return {digest.rpartition(":")[0] for digest in digests}


class Store:
    """Any number of processes may share one. Within a process, one thread at a time writes."""

    def __init__(self, location: str | Path, create: bool = True) -> None:
        self._engine = schema.connect(location)
        self._dialect = schema.DIALECTS[self._engine.name]
        self._new_click = self._dialect.insert(clicks).on_conflict_do_nothing()
        self._erased: set[str] = set()
        self._erased_in: set[str] = set()
        self._running: dict[str, int] = {}
        self._edits_upto = self._scrubbed_upto = self._highest = 0
        try:
            self.identity, self.secret = self._open(create)
        except CitydeskError:
            self._engine.dispose()
            raise

    def close(self) -> None:
        self._engine.dispose()

    @property
    def zone(self) -> tzinfo | None:
        """Where the days of its totals begin. None is the machine's zone."""
        return None

    @property
    def is_made_up(self) -> bool:
        """Whether its readers are."""
        return False

    def day_of(self, time: int) -> date:
        return datetime.fromtimestamp(time / SECOND, self.zone).date()

    def position(self) -> Position:
        with self.transaction() as db:
            return self._position(db)

    def write(self, *batch: Writes) -> Position:
        """All or nothing, and on disk when it returns."""
        # Each impression and click gets a number. Then the edits of each write share one.
        new, edits = [c for w in batch for c in w.clicks], [w for w in batch if w.has_edits]
        seen = [one for writes in batch for one in writes.impressions]
        with self.transaction() as db:
            self._position(db)
            head, edited = advance(db, len(seen) + len(new) + len(edits))
            last_click = head - len(edits)
            self._follow_edits(db, edited)
            outcomes = iter(self._add_clicks(db, new, last_click))
            units = Units(db, self._running, seen, [click.reader_id for click in new])
            first = last_click - len(new) - len(seen) + 1
            of_seen = iter(write_impressions(db, seen, first, units, self._is_erased, self.day_of))
            units.write(head, self.day_of)
            for writes in batch:
                writes.outcomes.update(islice(outcomes, len(writes.clicks)))
                writes.impression_outcomes.update(islice(of_seen, len(writes.impressions)))
            for number, writes in enumerate(edits, start=last_click + 1):
                self._edit(db, writes, number)
        self._highest = max(self._highest, head)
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

    def tie_withdrawals(self, stories: Mapping[str, str]) -> None:
        """Each name stays with this story, though another may come to have its address."""
        with self.transaction() as db:
            for name, story in stories.items():
                db.execute(withdrawals.update().filter_by(article_id=name).values(story=story))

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
        found, formers = dict[str, str](), _former_stores(digests)
        for reader_id in reader_ids:
            if len(found) == len(digests):
                break
            for former in formers:
                if (digest := self._digest(reader_id, former)) in digests:
                    found[digest] = reader_id
        return list(dict.fromkeys(found.values()))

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

    def _position(self, db: sa.Connection) -> Position:
        highest = self._highest  # first: another thread may be writing
        if (row := db.execute(_STATE).first()) is None:
            raise LostStoreError("has been emptied")
        if row.identity != self.identity:
            raise LostStoreError("has been replaced by another")
        if row.head < highest:
            raise LostStoreError("has been replaced by an older copy")
        self._highest = max(self._highest, row.head)
        return Position(row.head, row.edited)

    def _rows(self, query: sa.Select[Any], after: int, upto: int) -> Sequence[sa.Row[Any]]:
        with self.transaction() as db:
            return db.execute(query, {"after": after, "upto": upto}).all()

    def _follow_edits(self, db: sa.Connection, edited: int) -> None:
        if edited > self._edits_upto:
            digests = db.scalars(_ERASURES, {"after": self._edits_upto, "upto": edited}).all()
            self._erased.update(digests)
            self._erased_in |= _former_stores(digests)
            self._running, self._edits_upto = running_tests(db), edited

    def _is_erased(self, reader_id: str) -> bool:
        return not self._erased.isdisjoint(self._digest(reader_id, s) for s in self._erased_in)

    def _add_clicks(
        self, db: sa.Connection, new: Sequence[StoredClick], last: int
    ) -> list[Outcome]:
        received = now()
        numbered = list(enumerate(new, start=last - len(new) + 1))
        rows = [
            {**click._asdict(), "number": number, "received": received}
            for number, click in numbered
            if not self._is_erased(click.reader_id)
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
        lifted = dict.fromkeys(writes.withdrawn) | dict.fromkeys(writes.restored, True)
        self._set_withdrawals(
            db, [{"article_id": k, "number": number, "lifted": v} for k, v in lifted.items()]
        )
        if writes.erased:
            digests = set(map(self._digest, writes.erased))
            gone = self._erase(db, digests, writes.erased, number)
            writes.erased_clicks, writes.erased_lists = gone
        if any(changed) or lifted or writes.erased:
            db.execute(state.update().values(edited=number))

    def _set_withdrawals(self, db: sa.Connection, rows: Sequence[dict[str, Any]]) -> None:
        if rows:
            new = self._dialect.insert(withdrawals)
            upsert = new.on_conflict_do_update(index_elements=["article_id"], set_=new.excluded)
            db.execute(upsert, rows)

    def _erase(
        self, db: sa.Connection, digests: set[str], reader_ids: Sequence[str], number: int
    ) -> tuple[int, int]:
        """Gives the number of clicks and lists that went."""
        rows = [{"digest": digest, "number": number} for digest in digests]
        db.execute(self._dialect.insert(erasures).on_conflict_do_nothing(), rows)
        gone = {
            column.table: sum(
                db.execute(column.table.delete().where(column.in_(some))).rowcount
                for some in schema.in_chunks(reader_ids)
            )
            for column in schema.READER_COLUMNS
        }
        return gone[clicks], gone[schema.lists]

    def _digest(self, reader_id: str, former: str = "") -> str:
        keyed = _keyed_hash(former or self.identity).copy()
        keyed.update(reader_id.encode())
        return f"{former}:{keyed.hexdigest()}" if former else keyed.hexdigest()

    def _open(self, create: bool) -> tuple[str, bytes]:
        deadline = time.monotonic() + OPEN_SECONDS
        while True:
            try:
                with self.transaction() as db:
                    if not (create or is_made(db)):
                        raise LostStoreError("has been emptied")
                    is_outdated = not is_current(db)
                with self.transaction() as db:
                    if is_outdated:
                        upgrade(db)
                    identity, secret = db.execute(sa.select(state.c.identity, state.c.secret)).one()
                    return identity, bytes.fromhex(secret)
            except StoreError as error:
                if not schema.is_locked(error.__context__) or time.monotonic() > deadline:
                    raise
            time.sleep(0.1)

    def transaction(self) -> AbstractContextManager[sa.Connection]:
        return transaction(self._engine)
