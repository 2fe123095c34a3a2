"""The tables as citydesk 0.1.0 made them. A new store is made from schema.py, whole."""

revision = "1"
down_revision = None


def upgrade() -> None:
    pass
