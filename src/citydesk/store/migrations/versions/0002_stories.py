"""A story's status and history, clicks that wait for theirs, expiry's clock, and retraining."""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"

COLUMNS: dict[str, dict[str, type]] = {
    "citydesk_state": {"clock": sa.BigInteger, "doubted": sa.BigInteger},
    "citydesk_clicks": {"waiting": sa.Boolean},
    "citydesk_articles": dict.fromkeys(("image", "status", "source", "polled"), sa.Text)
    | {"paywalled": sa.Boolean},
    "citydesk_withdrawals": {"lifted": sa.Boolean, "story": sa.Text},
}
KEPT = "category, subcategory, locality, title, subtitle, url, published_at, label"


def upgrade() -> None:
    for table, columns in COLUMNS.items():
        for name, kind in columns.items():
            op.add_column(table, sa.Column(name, kind))
    waiting = sa.text("waiting IS NOT NULL")
    where = {"sqlite_where": waiting, "postgresql_where": waiting}
    op.create_index("ix_citydesk_clicks_waiting", "citydesk_clicks", ["number"], **where)  # type: ignore[arg-type]
    op.create_table(
        "citydesk_retraining",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("holder", sa.Text, nullable=False),
        *(
            sa.Column(name, sa.BigInteger, nullable=False)
            for name in ("revision", "failures", "ended", "head", "clicks")
        ),
    )
    changes = op.create_table(
        "citydesk_article_changes",
        sa.Column("article_id", sa.Text, primary_key=True),
        sa.Column("number", sa.BigInteger, primary_key=True, index=True),
        sa.Column("article", sa.JSON, nullable=False),
    )
    rows = op.get_bind().exec_driver_sql(f"SELECT article_id, {KEPT} FROM citydesk_articles")
    # Only the last change of each was kept, so they all come before the first click.
    first = [
        {"number": 1, "article_id": row["article_id"], "article": dict(row)}
        for row in rows.mappings()
    ]
    op.bulk_insert(changes, first)
    op.execute(
        "UPDATE citydesk_state SET clock = "
        "(SELECT received FROM citydesk_clicks ORDER BY number DESC LIMIT 1)"
    )
