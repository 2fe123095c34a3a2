"""What editors have decided outside editorial.yaml. Undoing a change keeps its row."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from citydesk.data.tables import now
from citydesk.editorial.rules import Box
from citydesk.store.schema import editorial_changes
from citydesk.store.store import Store, begin_edit

RANKER = "ranker"
ALIAS = "alias"  # a test moved it in the registry, and this says from where


class EditorialChange(NamedTuple):
    number: int
    time: int
    kind: str
    subject: str
    value: dict[str, Any]
    undone: int | None  # when


def add_change(store: Store, kind: str, subject: str, value: Mapping[str, Any]) -> int:
    with store.transaction() as db:
        change = EditorialChange(begin_edit(db), now(), kind, subject, dict(value), None)
        db.execute(editorial_changes.insert().values(change._asdict()))
    return change.number


def undo_change(store: Store, number: int) -> bool:
    """False if it was not in force."""
    with store.transaction() as db:
        begin_edit(db)
        in_force = editorial_changes.update().filter_by(number=number, undone=None)
        return db.execute(in_force.values(undone=now())).rowcount == 1


def read_changes(store: Store) -> list[EditorialChange]:
    """Oldest first."""
    query = editorial_changes.select().order_by(editorial_changes.c.number)
    with store.transaction() as db:
        return [EditorialChange(**row) for row in db.execute(query).mappings()]


def choose_ranker(store: Store, name: str, box: Box, ranker: str, **about: Any) -> int:
    """It holds for as long as editorial.yaml gives that box the ranker that it gives it now."""
    return add_change(store, RANKER, name, {"ranker": ranker, "replaces": box.ranker, **about})


def choice_of(name: str, box: Box, changes: Sequence[EditorialChange]) -> EditorialChange | None:
    for change in reversed(changes):
        if (change.kind, change.subject, change.undone) == (RANKER, name, None):
            return change if change.value["replaces"] == box.ranker else None
    return None


def ranker_of(name: str, box: Box, changes: Sequence[EditorialChange]) -> str:
    """Outside a test. Empty: the champion."""
    return choice.value["ranker"] if (choice := choice_of(name, box, changes)) else box.ranker
