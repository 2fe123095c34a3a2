"""Remove from DVC's cache what automatic runs put there, and nothing else.

`dvc gc` cannot do this: it removes all that the given revisions do not name, whoever made it.
"""

import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any
from unittest.mock import patch

from citydesk.cleanup import references
from citydesk.cleanup.references import hashes_in, listings, object_name, with_members
from citydesk.errors import CitydeskError
from citydesk.files import write_atomically
from citydesk.project.dvc_cache import DvcCache, open_repo
from citydesk.project.folder import Project

DISCARDED = "citydesk-discarded"
# Of an object, or of an entry of the run cache. A full disk may have cut a line of the list short.
WHOLE_PATH = re.compile(r"files/md5/\w{2}/\w{30}(\.dir)?|runs/\w{2}/\w{64}/\w{64}")


@contextmanager
def noting_new_files(project: Project, repo: Any) -> Iterator[None]:
    """List each file before DVC writes it to its cache, so that a kill leaves none unlisted."""
    objects, runs = repo.cache.local, repo.cache.legacy
    add, move = objects.add, runs.move

    def note(paths: Iterable[str]) -> None:
        new = [Path(path).relative_to(runs.path) for path in paths if not Path(path).exists()]
        with project.automatic_files.open("a") as listed:
            listed.writelines(f"\n{path.as_posix()}" for path in new)

    def add_objects(path: Any, fs: Any, oid: str | list[str], **options: Any) -> Any:
        note(map(objects.oid_to_path, [oid] if isinstance(oid, str) else oid))
        return add(path, fs, oid, **options)

    def add_run(draft: str, path: str) -> None:
        note([path])
        move(draft, path)

    with patch.object(objects, "add", add_objects), patch.object(runs, "move", add_run):
        yield


@dataclass(frozen=True)
class CacheCleanup:
    project: Project
    cache: DvcCache

    @cached_property
    def automatic(self) -> set[Path]:
        """The objects and the run cache's entries that automatic runs added."""
        listed = self.project.automatic_files
        names = listed.read_text().split() if listed.exists() else []
        return {self.cache.folder / name for name in names if WHOLE_PATH.fullmatch(name)}

    @cached_property
    def committed(self) -> set[str]:
        return with_members(self.cache, references.committed(self.project))

    @cached_property
    def current(self) -> set[str]:
        return with_members(self.cache, references.checked_out(self.project))

    @cached_property
    def of_other_projects(self) -> set[str]:
        return with_members(self.cache, references.named_by_others(self.project, self.cache))

    @cached_property
    def of_other_runs(self) -> set[str]:
        """Equal files are stored once, so another run's output may be one that is listed here."""
        entries = set(self.cache.folder.glob("runs/*/*/[!.]*"))
        foreign = (entries | listings(self.cache)) - self.automatic
        return with_members(self.cache, (name for path in foreign for name in _holds(path)))

    def remove_old_files(self) -> None:
        if self.cache.shared:
            raise CitydeskError(
                f"{self.cache.folder} is shared with other users, whose commits may name its "
                "files. Use `dvc gc --projects` there."
            )
        needed = self.committed | self.current | self.of_other_projects | self.of_other_runs
        kept = {path for path in self.automatic if path.is_file() and _holds(path) <= needed}
        shutil.rmtree(self.cache.folder / DISCARDED, ignore_errors=True)
        for path in self.automatic - kept:
            self._remove(path)
        # Last, so that the next run finishes what a killed one began.
        names = sorted(path.relative_to(self.cache.folder).as_posix() for path in kept)
        write_atomically(self.project.automatic_files, "\n".join(names))

    def _remove(self, path: Path) -> None:
        if _is_run(path) and set(path.parent.glob("[!.]*")) <= {path}:
            # In one step, because DVC fails on an entry's folder that is empty.
            with suppress(FileNotFoundError):
                path.parent.rename(self.cache.folder / DISCARDED)
            shutil.rmtree(self.cache.folder / DISCARDED, ignore_errors=True)
        elif path.is_file():
            path.unlink()
        else:  # DVC may have been killed as it copied this one
            for draft in path.parent.glob("*.tmp"):
                draft.unlink()


def _is_run(path: Path) -> bool:
    return path.match("runs/??/*/*")


def _holds(path: Path) -> set[str]:
    """An object's own name, or the outputs of an entry of the run cache."""
    if _is_run(path):
        return hashes_in(path.read_bytes().partition(b"\nouts:")[2])
    return {object_name(path)}


@contextmanager
def locked_cache(project: Project) -> Iterator[CacheCleanup]:
    """Under DVC's own lock, so that no plain `dvc` command stores or restores meanwhile."""
    from dvc.exceptions import DvcException

    try:
        with open_repo(project) as repo, repo.lock:
            yield CacheCleanup(project, DvcCache.of(project))
    except DvcException as error:
        raise CitydeskError(f"DVC stopped: {' '.join(str(error).split())}") from None
