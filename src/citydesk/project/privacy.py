"""Keep other users of the machine away from what readers have read."""

import stat
from contextlib import suppress
from pathlib import Path

from citydesk.project.dvc_cache import DvcCache
from citydesk.project.folder import Project


def restrict_access(project: Project, cache: DvcCache) -> None:
    """Folders are closed, and not files, since DVC makes each cached file readable by all."""
    for folder in (project.state, project.artifacts, Project(project.workspace).artifacts):
        folder.mkdir(exist_ok=True)
        _revoke(folder, stat.S_IRWXG | stat.S_IRWXO)
    cache.folder.mkdir(parents=True, exist_ok=True)
    _revoke(cache.folder, stat.S_IRWXO if cache.shared else stat.S_IRWXG | stat.S_IRWXO)
    _revoke(project.workspace / "run.log", stat.S_IRWXG | stat.S_IRWXO)  # 0.1.0 named readers there


def _revoke(path: Path, permissions: int) -> None:
    with suppress(FileNotFoundError, PermissionError):  # only its owner may change it
        path.chmod(stat.S_IMODE(path.stat().st_mode) & ~permissions)
