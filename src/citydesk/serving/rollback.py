"""A rollback at the editors' desk: that of `citydesk models rollback`, stored as a change."""

from filelock import FileLock

from citydesk.errors import CitydeskError
from citydesk.project.folder import Project
from citydesk.store.editorial_changes import EditorialChange, add_change, undo_change
from citydesk.store.errors import StoreError
from citydesk.store.store import Store
from citydesk.tracking.loading import load_weights
from citydesk.tracking.registry import CHAMPION, Registry

ROLLBACK = "rollback"


def roll_back(project: Project, store: Store, registry: Registry, leaving: str) -> str:
    """Gives the version that it went to. The change comes last, since it wakes the workers."""
    with _one_at_a_time(project):
        _require_champion(registry, leaving)
        number, held = registry.predecessor(), registry.held()
        load_weights(registry, number)  # a version that does not load must not become the champion
        _require_champion(registry, leaving)  # the lock does not hold a run, or another machine
        registry.roll_back(number)
        try:
            add_change(store, ROLLBACK, CHAMPION, {"to": number, "from": leaving, "held": held})
        except StoreError as error:
            raise CitydeskError(
                f"Rolled back to version {number}, but that cannot be undone at the desk. {error}"
            ) from None
    return number


def undo(project: Project, store: Store, registry: Registry, change: EditorialChange) -> None:
    leaving, number = change.value["to"], change.value["from"]
    with _one_at_a_time(project):
        load_weights(registry, number)
        _require_champion(registry, leaving)
        reason = f"The rollback to version {leaving} was undone."
        registry.restore(number, reason, change.value["held"])
        undo_change(store, change.number)


def _require_champion(registry: Registry, expected: str) -> None:
    if (champion := registry.version_of(CHAMPION)) != expected:
        raise CitydeskError(
            f"Nothing was changed: the model is now version {champion}, and not version "
            f"{expected:.20}. Someone may just have changed it."
        )


def _one_at_a_time(project: Project) -> FileLock:
    return FileLock(project.state / "rollback.lock")
