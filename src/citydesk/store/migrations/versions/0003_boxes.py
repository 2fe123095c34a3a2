"""Lists that were seen and clicked, A/B tests, and the editors' changes."""

import secrets
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "3"
down_revision = "2"


def upgrade() -> None:
    op.add_column("citydesk_clicks", sa.Column("history_only", sa.Boolean))
    op.add_column("citydesk_state", sa.Column("secret", sa.Text))
    secret = sa.text("UPDATE citydesk_state SET secret = :secret")
    op.get_bind().execute(secret, {"secret": secrets.token_hex(32)})
    _add_doubts()
    _create_lists()
    _create_tests()
    op.create_table(
        "citydesk_editorial_changes",
        _number(),
        sa.Column("time", sa.BigInteger, nullable=False),
        *_required(sa.Text, "kind subject"),
        sa.Column("value", sa.JSON, nullable=False),
        sa.Column("undone", sa.BigInteger),
    )


def _add_doubts() -> None:
    for name in ("label_source", "doubt"):
        op.add_column("citydesk_articles", sa.Column(name, sa.Text))
    doubtful = sa.text("doubt IS NOT NULL")
    where: Any = {"sqlite_where": doubtful, "postgresql_where": doubtful}
    op.create_index("ix_citydesk_articles_doubtful", "citydesk_articles", ["number"], **where)


def _create_lists() -> None:
    op.create_table(
        "citydesk_lists",
        _number(),
        sa.Column("list_id", sa.Text, nullable=False, unique=True),
        sa.Column("reader_id", sa.Text),
        *_required(sa.BigInteger, "time received"),
        *_required(sa.Text, "box version test arm page"),
        sa.Column("articles", sa.JSON, nullable=False),
        *_required(sa.Boolean, "in_test clicked"),
    )
    op.create_table(
        "citydesk_list_clicks",
        _number(),
        sa.Column("reader_id", sa.Text),
        *_required(sa.Text, "list_id article_id page"),
        *_required(sa.BigInteger, "place time received"),
        sa.UniqueConstraint("list_id", "place"),
    )
    has_reader = sa.text("reader_id IS NOT NULL")
    where: Any = {"sqlite_where": has_reader, "postgresql_where": has_reader}
    for table in ("citydesk_lists", "citydesk_list_clicks"):
        op.create_index(f"ix_{table}_reader_id", table, ["reader_id"], **where)
    op.create_table(
        "citydesk_list_days",
        sa.Column("day", sa.Date, primary_key=True),
        *_required(sa.Text, "box version test arm", primary_key=True),
        sa.Column("place", sa.Integer, primary_key=True, autoincrement=False),
        *_required(sa.BigInteger, "views clicks local_clicks shown local_shown"),
    )


def _create_tests() -> None:
    op.create_table(
        "citydesk_ab_tests",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("box", sa.Text, nullable=False),
        *_required(sa.JSON, "arms shares"),
        *_required(sa.BigInteger, "tightest_at started"),
        sa.Column("stopped", sa.BigInteger),
    )
    op.create_table(
        "citydesk_ab_units",
        *_required(sa.Text, "unit test", primary_key=True),
        sa.Column("arm", sa.Text, nullable=False),
        sa.Column("number", sa.BigInteger, nullable=False, index=True),
        *_required(sa.BigInteger, "received first_seen last_seen views clicks local_clicks empty"),
        sa.Column("pages", sa.BigInteger),
    )
    op.create_table(
        "citydesk_ab_days",
        sa.Column("test", sa.Text, primary_key=True),
        sa.Column("day", sa.Date, primary_key=True),
        *_required(sa.Text, "arm metric", primary_key=True),
        *_required(sa.BigInteger, "units positive y z yy zz yz"),
    )


def _number() -> sa.Column[int]:
    row_id = sa.BigInteger().with_variant(sa.Integer, "sqlite")
    return sa.Column("number", row_id, primary_key=True, autoincrement=False)


def _required(kind: type, names: str, **options: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False, **options) for name in names.split()]
