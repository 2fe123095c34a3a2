"""The store's tables, and all that differs between SQLite and PostgreSQL."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from citydesk.data.tables import TEXT_COLUMNS
from citydesk.errors import CitydeskError

# The newest revision in migrations/. Every release refuses a store whose `version` is higher.
VERSION = 3
ARTICLE_TEXT = (*TEXT_COLUMNS, "tags", "image", "status", "source")

WAITING = sa.text("waiting IS NOT NULL")
DOUBTFUL = sa.text("doubt IS NOT NULL")
HAS_READER = sa.text("reader_id IS NOT NULL")

metadata = sa.MetaData()


def _number() -> sa.Column[int]:
    row_id = sa.BigInteger().with_variant(sa.Integer, "sqlite")  # there, that is one index fewer
    return sa.Column("number", row_id, primary_key=True, autoincrement=False)


def _required(kind: type, names: str, **options: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False, **options) for name in names.split()]


def _by_reader(table: str) -> sa.Index:
    name = f"ix_{table}_reader_id"
    return sa.Index(name, "reader_id", sqlite_where=HAS_READER, postgresql_where=HAS_READER)


# One row. Every write takes the next numbers from `head` and holds the row until it commits, so
# writes become visible in the order of their numbers, and one number says how far a reader got.
state = sa.Table(
    "citydesk_state",
    metadata,
    sa.Column("version", sa.Integer, nullable=False),
    sa.Column("identity", sa.Text, nullable=False),
    sa.Column("head", sa.BigInteger, nullable=False),
    sa.Column("edited", sa.BigInteger, nullable=False),  # the head after the last non-click
    sa.Column("clock", sa.BigInteger),  # the last time that the machine's clock was believed
    sa.Column("doubted", sa.BigInteger),  # when, by that clock, it was first seen to have jumped
    sa.Column("secret", sa.Text),  # seals lists' ids, and draws arms
)

clicks = sa.Table(
    "citydesk_clicks",
    metadata,
    _number(),
    sa.Column("reader_id", sa.Text, nullable=False),
    sa.Column("article_id", sa.Text, nullable=False),
    sa.Column("time", sa.BigInteger, nullable=False),
    sa.Column("context", sa.JSON, nullable=False),
    sa.Column("received", sa.BigInteger, nullable=False),
    sa.Column("waiting", sa.Boolean),  # NULL if its story was known; false once that has come
    sa.Column("history_only", sa.Boolean),  # true, or NULL
    # Only a first read counts, so a batch sent twice is harmless even if it holds no times.
    sa.UniqueConstraint("reader_id", "article_id"),
    sa.Index(
        "ix_citydesk_clicks_waiting", "number", sqlite_where=WAITING, postgresql_where=WAITING
    ),
)

# NULL is a column that was never posted.
articles = sa.Table(
    "citydesk_articles",
    metadata,
    sa.Column("article_id", sa.Text, primary_key=True),
    sa.Column("number", sa.BigInteger, nullable=False, index=True),
    *(sa.Column(name, sa.Text) for name in ARTICLE_TEXT),
    sa.Column("published_at", sa.BigInteger),
    sa.Column("label", sa.Text),  # the label chain's locality; empty if it had no answer
    sa.Column("paywalled", sa.Boolean),
    sa.Column("polled", sa.Text),  # the columns that were last set from the site, and not posted
    sa.Column("label_source", sa.Text),  # the step that gave `label`
    sa.Column("doubt", sa.Text),  # why an editor should check it
    sa.Index(
        "ix_citydesk_articles_doubtful", "number", sqlite_where=DOUBTFUL, postgresql_where=DOUBTFUL
    ),
)

# Each state that an article has had, less its long text. A worker that replays these among the
# clicks ends up as the one that was running. They hold its earlier addresses too.
changes = sa.Table(
    "citydesk_article_changes",
    metadata,
    sa.Column("article_id", sa.Text, primary_key=True),
    sa.Column("number", sa.BigInteger, primary_key=True, index=True),
    sa.Column("article", sa.JSON, nullable=False),
)

withdrawals = sa.Table(
    "citydesk_withdrawals",
    metadata,
    sa.Column("article_id", sa.Text, primary_key=True),
    sa.Column("number", sa.BigInteger, nullable=False, index=True),
    sa.Column("lifted", sa.Boolean),
    sa.Column("story", sa.Text),  # the id that the name has since been found to stand for
)

erasures = sa.Table(
    "citydesk_erasures",
    metadata,
    sa.Column("digest", sa.Text, primary_key=True),
    sa.Column("number", sa.BigInteger, nullable=False, index=True),
)

# At most one row: see retraining.py.
retraining = sa.Table(
    "citydesk_retraining",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("holder", sa.Text, nullable=False),
    *_required(sa.BigInteger, "revision failures ended head clicks"),
)

# The lists that were seen. Outside a test, `test` and `arm` are empty.
lists = sa.Table(
    "citydesk_lists",
    metadata,
    _number(),
    sa.Column("list_id", sa.Text, nullable=False, unique=True),
    sa.Column("reader_id", sa.Text),
    *_required(sa.BigInteger, "time received"),
    *_required(sa.Text, "box version test arm page"),
    sa.Column("articles", sa.JSON, nullable=False),
    *_required(sa.Boolean, "in_test clicked"),  # only a unit's first lists count in its test
    _by_reader("citydesk_lists"),
)

list_clicks = sa.Table(
    "citydesk_list_clicks",
    metadata,
    _number(),
    sa.Column("reader_id", sa.Text),
    *_required(sa.Text, "list_id article_id page"),
    *_required(sa.BigInteger, "place time received"),
    sa.UniqueConstraint("list_id", "place"),
    _by_reader("citydesk_list_clicks"),
)

# Totals, which name no reader and never expire. Place 0 stands for the whole list.
list_days = sa.Table(
    "citydesk_list_days",
    metadata,
    sa.Column("day", sa.Date, primary_key=True),
    *_required(sa.Text, "box version test arm", primary_key=True),
    sa.Column("place", sa.Integer, primary_key=True, autoincrement=False),
    *_required(sa.BigInteger, "views clicks local_clicks shown local_shown"),
)

ab_tests = sa.Table(
    "citydesk_ab_tests",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("box", sa.Text, nullable=False),
    *_required(sa.JSON, "arms shares"),
    *_required(sa.BigInteger, "tightest_at started"),
    sa.Column("stopped", sa.BigInteger),
)

# What each reader, or page view, has done in a test. `number` and `received`: its last change.
ab_units = sa.Table(
    "citydesk_ab_units",
    metadata,
    *_required(sa.Text, "unit test", primary_key=True),
    sa.Column("arm", sa.Text, nullable=False),
    sa.Column("number", sa.BigInteger, nullable=False, index=True),
    *_required(sa.BigInteger, "received first_seen last_seen views clicks local_clicks empty"),
    sa.Column("pages", sa.BigInteger),  # NULL for a page view
)

# What each day added to the sums over a test's units. They name no reader, and never expire.
ab_days = sa.Table(
    "citydesk_ab_days",
    metadata,
    sa.Column("test", sa.Text, primary_key=True),
    sa.Column("day", sa.Date, primary_key=True),
    *_required(sa.Text, "arm metric", primary_key=True),
    *_required(sa.BigInteger, "units positive y z yy zz yz"),
)

editorial_changes = sa.Table(
    "citydesk_editorial_changes",
    metadata,
    _number(),
    sa.Column("time", sa.BigInteger, nullable=False),
    *_required(sa.Text, "kind subject"),
    sa.Column("value", sa.JSON, nullable=False),
    sa.Column("undone", sa.BigInteger),  # when
)

EXPIRING = clicks, lists, list_clicks, ab_units
READER_COLUMNS = clicks.c.reader_id, lists.c.reader_id, list_clicks.c.reader_id, ab_units.c.unit


@dataclass(frozen=True)
class Dialect:
    insert: Callable[[sa.Table], Any]
    connect_args: dict[str, int]
    on_connect: tuple[str, ...]
    lock_schema: str


DIALECTS = {
    "sqlite": Dialect(
        sqlite.insert,
        {"timeout": 2},
        ("PRAGMA journal_mode=WAL", "PRAGMA synchronous=FULL", "PRAGMA secure_delete=ON"),
        "BEGIN IMMEDIATE",
    ),
    "postgresql": Dialect(
        postgresql.insert,
        {"connect_timeout": 2, "tcp_user_timeout": 5000, "keepalives_idle": 5},
        # A machine that freezes in mid-write must not hold up the others for long.
        ("SET lock_timeout = '2s'", "SET idle_in_transaction_session_timeout = '30s'"),
        "SELECT pg_advisory_xact_lock(hashtext('citydesk_state'))",
    ),
}


@cache
def adding(table: sa.Table, dialect: str) -> Any:
    """An insert that adds its figures to those of a row with the same key."""
    new = DIALECTS[dialect].insert(table)
    sums = {c.name: c + new.excluded[c.name] for c in table.c if not c.primary_key}
    return new.on_conflict_do_update(index_elements=table.primary_key, set_=sums)


def is_locked(error: BaseException | None) -> bool:
    """Whether a statement gave up waiting for a lock: SQLITE_BUSY, or lock_not_available."""
    return _code(error).startswith(("SQLITE_BUSY", "55P03"))


def is_unavailable(error: BaseException | None) -> bool:
    """Whether the same rows may well be taken later."""
    return isinstance(error, sa.exc.OperationalError)


def is_full(error: BaseException | None) -> bool:
    """Whether the disk took no more. SQLite reports a quota as an I/O error."""
    return _code(error).startswith(("SQLITE_FULL", "SQLITE_IOERR", "53100"))


def is_damaged(error: BaseException | None) -> bool:
    """Whether the data is corrupt, or a table is gone."""
    damaged = ("SQLITE_NOTADB", "SQLITE_CORRUPT", "42P01", "XX001")
    return _code(error).startswith(damaged) or "no such table" in str(getattr(error, "orig", ""))


def _code(error: BaseException | None) -> str:
    cause = getattr(error, "orig", None)
    return getattr(cause, "sqlite_errorname", None) or getattr(cause, "sqlstate", None) or ""


def in_chunks[Value](values: Sequence[Value]) -> Iterator[Sequence[Value]]:
    """SQLite before 3.32 takes 999 parameters in a statement."""
    return (values[start : start + 900] for start in range(0, len(values), 900))


def file_of(location: str | Path) -> Path | None:
    """None for PostgreSQL."""
    url = url_of(location)
    return Path(str(url.database)).absolute() if url.drivername == "sqlite" else None


def connect(location: str | Path) -> sa.Engine:
    url = url_of(location)
    if isinstance(location, Path) and not location.exists():  # it will hold who read what
        location.touch(mode=0o600)
    dialect = DIALECTS[url.get_backend_name()]
    try:
        # Parameters are reader ids, which must not reach a log through an error.
        engine = sa.create_engine(url, connect_args=dialect.connect_args, hide_parameters=True)
    except ImportError as error:
        raise CitydeskError(
            "A PostgreSQL store needs its driver. In citydesk's folder: pip install '.[postgres]'"
        ) from error

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        for statement in dialect.on_connect:
            connection.execute(statement)
        connection.commit()

    return engine


def url_of(location: str | Path) -> sa.URL:
    if isinstance(location, Path):
        return sa.URL.create("sqlite", database=str(location))
    remedy = "Write it like postgresql://USER@HOST:PORT/DATABASE, or leave it out for SQLite."
    try:
        url = sa.make_url(location)
    except sa.exc.ArgumentError, ValueError:
        raise CitydeskError(f"The store's address is not a URL. {remedy}") from None
    if url.get_backend_name() in ("postgresql", "postgres"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        return url.set(drivername="sqlite")
    raise CitydeskError(f"The store cannot be {url}. {remedy}")
