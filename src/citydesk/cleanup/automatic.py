"""What an automatic run does before it trains, and after, whether or not that succeeded."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from citydesk.cleanup.cache import locked_cache
from citydesk.cleanup.erasure import remove_erased_copies
from citydesk.cleanup.versions import project_id, rankers_in_use, remove_old_versions
from citydesk.data.tables import DAY, now
from citydesk.errors import CitydeskError
from citydesk.project.folder import Project
from citydesk.store.expiry import expire_by_age
from citydesk.store.project_store import ProjectStore
from citydesk.tracking.registry import Registry


def expire_clicks(project: Project) -> None:
    """The service may be stopped. A store elsewhere may follow another project's settings."""
    if isinstance(project.store, Path) and project.has_store:
        with closing(ProjectStore(project)) as store:
            expire_by_age(store, int(project.params.serving.keep_days * DAY), now())


def clean_up(project: Project, registry: Registry) -> list[str]:
    """Return what there is to say. A step that fails holds up no other."""
    notes: list[str] = []

    @contextmanager
    def step(files: str) -> Iterator[None]:
        try:
            yield
        except (CitydeskError, OSError) as error:
            notes.append(f"{files} were not removed. {error}")

    with step("Old files in DVC's cache"), locked_cache(project) as cleanup:
        cleanup.remove_old_files()
    with step("Erased readers' clicks"):
        kept = remove_erased_copies(project, automatic_only=True).kept
        notes += [
            f"{path} may hold an erased reader, and stays. {why}" for path, why in kept.items()
        ]
    with step("Old versions"):
        with locked_cache(project) as cleanup:
            named = cleanup.committed | cleanup.current
        in_use = rankers_in_use(project)
        if removed := remove_old_versions(registry, project_id(project), named, in_use):
            notes.append(f"Removed the files of these old versions: {', '.join(removed)}.")
    return notes
