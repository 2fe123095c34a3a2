"""Where a project's DVC cache lies, and which other projects use it."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from citydesk.files import write_atomically
from citydesk.hashing import digest
from citydesk.project.folder import Project

GUESTS = "citydesk-projects"  # in the cache: a file with the path of each project from elsewhere


@dataclass(frozen=True)
class DvcCache:
    folder: Path
    shared: bool  # with other users, by DVC's `cache.shared`

    @classmethod
    def of(cls, project: Project) -> Self:
        from dvc.config import Config

        own = project.workspace / ".dvc"
        settings = Config(str(own))["cache"]
        return cls(Path(settings.get("dir") or own / "cache").resolve(), "shared" in settings)

    @property
    def host(self) -> Project | None:
        """The project in whose .dvc folder it lies."""
        return Project(self.folder.parents[1]) if self.folder.parent.name == ".dvc" else None

    def announce(self, project: Project) -> None:
        """So that another project's clean-up spares what this one names."""
        if not self.shared and self.host != Project(project.workspace):
            path = os.fsencode(project.workspace)
            write_atomically(self.folder / GUESTS / digest(path.hex()), path)

    def other_projects(self, project: Project) -> list[Project]:
        notes = self.folder.glob(f"{GUESTS}/[!.]*")
        known = {self.host, *(Project(Path(os.fsdecode(note.read_bytes()))) for note in notes)}
        others = [other for other in known if other and other != project]
        return [
            o for o in others if (o.root / ".dvc").is_dir() and self.of(o).folder == self.folder
        ]


def is_in_git(project: Project) -> bool:
    return any((folder / ".git").exists() for folder in (project.root, *project.root.parents))


def open_repo(project: Project) -> Any:
    from dvc.repo import Repo

    # A project that came as a ZIP file has no git repository, and may have no .dvc folder.
    (project.root / ".dvc").mkdir(exist_ok=True)
    return Repo(str(project.root), config={"core": {"no_scm": not is_in_git(project)}})
