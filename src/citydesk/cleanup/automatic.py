"""What follows an automatic run, whether or not it succeeded."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager

from citydesk.cleanup.cache import locked_cache
from citydesk.cleanup.versions import remove_old_versions
from citydesk.errors import CitydeskError
from citydesk.files import write_atomically
from citydesk.project.folder import Project
from citydesk.tracking.registry import Registry


def project_id(project: Project) -> str:
    """It tells this project's automatic runs from another's, on a shared MLflow server."""
    if not project.id_file.exists() or not project.id_file.read_text():
        write_atomically(project.id_file, uuid.uuid4().hex)
    return project.id_file.read_text()


def clean_up(project: Project, registry: Registry) -> list[str]:
    """Return what there is to say. A step that fails holds up no other."""
    from citydesk.cleanup.erasure import (
        remove_erased_copies,
    )  # pandas, which a manual run can spare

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
        if removed := remove_old_versions(registry, project_id(project), named):
            notes.append(f"Removed the files of these old versions: {', '.join(removed)}.")
    return notes
