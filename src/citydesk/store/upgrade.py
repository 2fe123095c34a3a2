"""Creates a store's tables, or brings them up to date by the Alembic revisions in migrations/."""

import secrets

import sqlalchemy as sa

from citydesk.data.tables import now
from citydesk.errors import CitydeskError
from citydesk.store import schema
from citydesk.store.schema import state

MIGRATIONS = "citydesk.store:migrations"


def is_made(db: sa.Connection) -> bool:
    return bool(_version(db, sa.select(state.c.version)))


def is_current(db: sa.Connection) -> bool:
    """End this transaction before an upgrade: even a read keeps others from altering the table."""
    return _version(db, sa.select(state.c.version)) == schema.VERSION


def upgrade(db: sa.Connection) -> None:
    """All in the caller's transaction."""
    from alembic import command, config

    settings = config.Config(attributes={"connection": db})
    settings.set_main_option("script_location", MIGRATIONS)
    db.exec_driver_sql(schema.DIALECTS[db.engine.name].lock_schema)
    # Another process may have come first. Writers take this row before any table, and so must we.
    if _version(db, sa.select(state.c.version).with_for_update()):
        command.upgrade(settings, "head")
    else:
        schema.metadata.create_all(db)
        keys = {"identity": secrets.token_hex(16), "secret": secrets.token_hex(32)}
        db.execute(state.insert().values(version=0, head=0, edited=0, clock=now(), **keys))
        command.stamp(settings, "head")
    db.execute(state.update().values(version=schema.VERSION))


def _version(db: sa.Connection, query: sa.Select) -> int:
    version = (db.scalar(query) or 0) if sa.inspect(db).has_table(state.name) else 0
    if version > schema.VERSION:
        raise CitydeskError(
            f"The store has schema version {version}, and this citydesk reads up to version "
            f"{schema.VERSION}. Install the newer citydesk that wrote it."
        )
    return version
