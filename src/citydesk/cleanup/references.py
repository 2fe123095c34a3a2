"""Which objects in DVC's cache a commit or a workspace names. An object's name is its hash."""

import re
import subprocess
from collections.abc import Iterable
from pathlib import Path

from citydesk.errors import CitydeskError
from citydesk.project.dvc_cache import DvcCache, is_in_git, open_repo
from citydesk.project.folder import Project

HASH = re.compile(rb"\b[0-9a-f]{32}(?:\.dir)?\b")
DIFF = ("--patch", "--text", "--no-color", "--no-ext-diff", "--no-textconv", "--no-renames")
LOCK_FILES = ("--", ":(top)*dvc.lock", ":(top)*.dvc")


def object_path(cache: DvcCache, name: str) -> Path:
    return cache.folder / "files" / "md5" / name[:2] / name[2:]


def object_name(path: Path) -> str:
    return path.parent.name + path.name


def listings(cache: DvcCache) -> set[Path]:
    """The objects that stand for folders."""
    return set(cache.folder.glob("files/md5/*/*.dir"))


def hashes_in(text: bytes) -> set[str]:
    return {name.decode() for name in HASH.findall(text)}


def with_members(cache: DvcCache, names: Iterable[str]) -> set[str]:
    """These objects, and the files of those that are folders."""
    found = set(names)
    for listing in [object_path(cache, name) for name in found if name.endswith(".dir")]:
        if listing.is_file():
            found |= hashes_in(listing.read_bytes())
    return found


def committed(project: Project) -> set[str]:
    """On any branch or tag, in an experiment, a stash or the reflog, or staged for a commit."""
    if not is_in_git(project):
        return set()
    history = ("log", "--all", "--reflog", "--full-history", "--root", "-m", "--format=")
    return hashes_in(_git(project, *history) + _git(project, "diff", "--cached"))


def _git(project: Project, *command: str) -> bytes:
    """Every line that a lock file has ever had is in one of its diffs."""
    try:
        arguments = ["git", *command, *DIFF, *LOCK_FILES]
        return subprocess.run(arguments, cwd=project.root, capture_output=True, check=True).stdout
    except OSError, subprocess.CalledProcessError:
        raise CitydeskError(
            f"git cannot tell what is committed in {project.root}. Try `git log --all` there."
        ) from None


def checked_out(project: Project) -> set[str]:
    """The outputs that are in the workspace now."""
    with open_repo(project) as repo:
        return {out.hash_info.value for out in repo.index.outs if out.hash_info and out.exists}


def named_by_others(project: Project, cache: DvcCache) -> set[str]:
    others = cache.other_projects(project)
    return {name for other in others for name in committed(other) | checked_out(other)}
