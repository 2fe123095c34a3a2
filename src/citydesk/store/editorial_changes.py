"""What editors have decided outside editorial.yaml. Undoing a change keeps its row."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from datetime import datetime
from typing import Any, NamedTuple

import sqlalchemy as sa

from citydesk.data.tables import now
from citydesk.editorial.desk_rules import DeskRules
from citydesk.editorial.rules import Box, Pin
from citydesk.project.folder import Project
from citydesk.store.project_store import ProjectStore
from citydesk.store.schema import editorial_changes, in_chunks
from citydesk.store.store import Store, begin_edit

PIN, BLOCK, RANKER = "pin", "block", "ranker"
ALIAS = "alias"  # a test moved it in the registry, and this says from where


class EditorialChange(NamedTuple):
    number: int
    time: int
    kind: str
    subject: str
    value: dict[str, Any]
    undone: int | None  # when


def add_change(
    store: Store, kind: str, subject: str, value: Mapping[str, Any], once: bool = False
) -> int:
    """With `once`, a repeat of the last of its kind, as from a form sent twice, adds nothing."""
    same = editorial_changes.select().filter_by(kind=kind, undone=None)
    with store.transaction() as db:
        change = EditorialChange(begin_edit(db), now(), kind, subject, dict(value), None)
        last = db.execute(same.order_by(editorial_changes.c.number.desc()).limit(1)).first()
        if once and last and (last.subject, last.value) == (subject, change.value):
            return int(last.number)
        db.execute(editorial_changes.insert().values(change._asdict()))
    return change.number


def undo_change(store: Store, number: int) -> bool:
    """False if it was not in force."""
    with store.transaction() as db:
        begin_edit(db)
        standing = editorial_changes.update().filter_by(number=number, undone=None)
        return db.execute(standing.values(undone=now())).rowcount == 1


def read_changes(store: Store, known: Sequence[EditorialChange] = ()) -> list[EditorialChange]:
    """Oldest first. Of those that an earlier call gave, it reads only the ones undone since."""
    number, undone = editorial_changes.c["number", "undone"]
    changes, last = {one.number: one for one in known}, known[-1].number if known else -1
    with store.transaction() as db:
        ended = db.scalars(sa.select(number).where(undone.is_not(None), number <= last))
        since = [one for one in ended if not changes[one].undone]
        for wanted in (*map(number.in_, in_chunks(since)), number > last):
            rows = db.execute(editorial_changes.select().where(wanted).order_by(number))
            changes |= {row.number: EditorialChange(**row._mapping) for row in rows}
    return list(changes.values())


def in_force(changes: Sequence[EditorialChange], kind: str) -> list[EditorialChange]:
    """Oldest first."""
    return [change for change in changes if change.kind == kind and not change.undone]


def pin_of(change: EditorialChange) -> Pin:
    """Not validated, since that would trim the id."""
    until = datetime.fromisoformat(change.value["until"])
    return Pin.model_construct(article=change.subject, place=change.value["place"], until=until)


def desk_rules(changes: Sequence[EditorialChange]) -> DeskRules:
    pins, blocks = in_force(changes, PIN), in_force(changes, BLOCK)
    return DeskRules(
        tuple(map(pin_of, reversed(pins))),
        tuple(change.subject for change in blocks),
        {change.subject: change.value["url"] for change in (*pins, *blocks)},
    )


def read_desk_rules(project: Project) -> DeskRules:
    with closing(ProjectStore(project)) as store:
        return desk_rules(read_changes(store))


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
