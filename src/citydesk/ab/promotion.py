"""Gives a test's boxes to its winner, and takes that back. Either can be repeated to finish it."""

from citydesk.ab.start import boxes_of, require_servable
from citydesk.errors import CitydeskError
from citydesk.evaluation.ab.design import OWN
from citydesk.evaluation.ab.result import Result
from citydesk.evaluation.ab.words import summary
from citydesk.project.folder import Project
from citydesk.store.editorial_changes import (
    ALIAS,
    RANKER,
    EditorialChange,
    add_change,
    choice_of,
    choose_ranker,
    ranker_of,
    read_changes,
    undo_change,
)
from citydesk.store.store import Store
from citydesk.tracking.registry import CHAMPION, Registry


def require_winner(result: Result) -> str:
    if result.winner is None:
        state = (
            "" if result.test.stopped else " It is still running. To end it, leave out --promote."
        )
        raise CitydeskError(
            f"The test '{result.test.name}' has no winner to promote.{state}\n{summary(result)}"
        )
    return result.winner


def promote(project: Project, store: Store, result: Result) -> list[str]:
    """Return what there is to say."""
    test, winner = result.test, require_winner(result)
    boxes, changes = boxes_of(project, test.box), read_changes(store)
    require_servable(project, [winner])
    reason = f"Won the test '{test.name}' on {test.where}. {summary(result)}"
    notes = [f"The ranker of the box '{name}' is now {winner}." for name in boxes]
    if winner.isdecimal():
        registry = Registry.of(project, project.params.tracking)
        if (former := registry.aliases().get(CHAMPION)) != winner:
            moved = {"ranker": winner, "former": former, "held": registry.held(), "test": test.name}
            add_change(store, ALIAS, CHAMPION, moved)  # first, so that any move can be undone
            registry.promote(winner, reason)
        notes.append(f"Version {winner} is the champion.")
    for name, box in boxes.items():  # last, since they wake the workers' look at the registry
        before = choice.value if (choice := choice_of(name, box, changes)) else {}
        if before.get("test") != test.name:
            # A box that an earlier test has replaced must stay hidden.
            against_own = OWN in test.arms or before.get("against_own", False)
            about = {"test": test.name, "reason": reason, "against_own": against_own}
            choose_ranker(store, name, box, winner, **about)
    return notes


def undo(project: Project, store: Store, name: str | None = None) -> list[str]:
    """The promotion of this test, or else the latest. Return what there is to say."""
    promotions = [one for one in read_changes(store) if "test" in one.value and not one.undone]
    name = name or next((one.value["test"] for one in reversed(promotions)), None)
    if not (changes := [one for one in promotions if one.value["test"] == name]):
        which = f" of the test {name!r:.70}" if name else ""
        raise CitydeskError(f"There is no promotion{which} to undo. See `citydesk ab list`.")
    boxes = boxes_of(project, "")
    choices = [one for one in changes if one.kind == RANKER]
    for choice in choices:  # first: they need no registry
        undo_change(store, choice.number)
    left = read_changes(store)
    notes = [f"The promotion of the test '{name}' is undone."] + [
        f"The ranker of the box '{box}' is now {ranker_of(box, boxes[box], left) or CHAMPION}."
        for box in boxes
        if any(choice.subject == box for choice in choices)
    ]
    for move in (one for one in reversed(changes) if one.kind == ALIAS):
        notes.append(_move_back(Registry.of(project, project.params.tracking), move))
        undo_change(store, move.number)
    return list(dict.fromkeys(notes))


def _move_back(registry: Registry, move: EditorialChange) -> str:
    """Not if a run or a person has chosen another champion since."""
    champion, former = registry.aliases().get(CHAMPION), move.value["former"]
    if former and champion == move.value["ranker"]:
        reason = (
            f"The promotion of version {champion} by the test '{move.value['test']}' was undone."
        )
        registry.restore(champion := former, reason, move.value["held"])
    return f"Version {champion} is the champion." if champion else "The registry has no champion."
