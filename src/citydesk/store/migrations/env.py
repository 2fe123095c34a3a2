"""Alembic runs this, inside the transaction that `citydesk.store.upgrade` holds."""

from alembic import context

# MLflow may share the database, and has taken the default name.
context.configure(context.config.attributes["connection"], version_table="citydesk_revision")
context.run_migrations()
