"""Run DVC's stages: one run at a time, in the right environment, after whatever came before."""

import json
import logging
import os
import re
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, chdir, nullcontext, suppress
from typing import Any
from unittest.mock import patch

import psutil
from filelock import FileLock, Timeout

from citydesk.cleanup.cache import noting_new_files
from citydesk.cleanup.versions import project_id
from citydesk.data.errors import TOO_FEW_CLICKS
from citydesk.environment import put_python_on_path, quieten
from citydesk.errors import CitydeskError
from citydesk.pipelines.fingerprint import BY_HAND, chosen_by_hand
from citydesk.pipelines.fork_server import fork_server
from citydesk.project.dvc_cache import open_repo
from citydesk.project.folder import STUDIES, Project
from citydesk.project.params import OVERRIDES, Params, override
from citydesk.project.upgrade import upgrade
from citydesk.tracking.registry import CHAMPION, Registry
from citydesk.tracking.runs import AUTOMATIC_VARIABLE

INTERRUPTED = (130, -2)
KILLED = (137, -9)


def reproduce(
    project: Project,
    targets: Sequence[str] = (),
    overrides: Sequence[str] = (),
    *,
    automatic: bool = False,
) -> Params:
    """`dvc repro`, and the settings that it ran with. Overrides leave params.yaml as it is."""
    params = override(project.params, overrides)
    quieten()
    put_python_on_path()
    with exclusive(project), chdir(project.root):
        if changed := upgrade(project):
            print(f"Brought up to date, with your edits kept: {', '.join(changed)}.")
        registry = Registry.of(project, params.tracking)
        champion = registry.aliases().get(CHAMPION)  # a server that is down stops the run here
        whole = champion and not registry.is_damaged(champion) and project.reader_log.exists()
        if not whole and not targets:
            project.tracking_identity.unlink(missing_ok=True)  # so that the register stage runs
        studies = os.path.relpath(project.studies)  # the upgrade may have had to leave them
        variables = {OVERRIDES: json.dumps(overrides), BY_HAND: chosen_by_hand(project, registry)}
        variables[AUTOMATIC_VARIABLE] = project_id(project) if automatic else ""
        with fork_server() as address, patch.dict(os.environ, variables | address):
            _reproduce(project, [target.replace(STUDIES, studies) for target in targets], automatic)
    return params


def exclusive(project: Project) -> AbstractContextManager[object]:
    """The system releases this lock when its holder ends, however that happens."""
    project.state.mkdir(mode=0o700, exist_ok=True)
    lock = FileLock(project.state / "run.lock", is_singleton=True)  # its holder may take it again
    with suppress(Timeout):
        return lock.acquire(timeout=0)
    print("Another run is at work in this project. Waiting for it to end.", file=sys.stderr)
    return lock.acquire()


def _reproduce(project: Project, targets: Sequence[str], automatic: bool) -> None:
    from dvc.exceptions import DvcException
    from dvc.stage.exceptions import StageCmdFailedError

    logger = logging.getLogger("dvc")
    logger.handlers = [_Headings()]
    logger.propagate = False
    try:
        with open_repo(project) as repo:
            _clear_debris(project, repo)
            with noting_new_files(project, repo) if automatic else nullcontext():
                repo.reproduce(list(targets))
    except DvcException as error:
        cause = error.__cause__ if isinstance(error.__cause__, DvcException) else error
        if not isinstance(cause, StageCmdFailedError):
            detail = " ".join(str(error.__cause__ or error).split())
            raise CitydeskError(f"DVC stopped: {detail}") from None
        status = int(str(cause).rpartition(" ")[2])
        if status in KILLED:
            raise CitydeskError(
                "A stage was killed, perhaps for want of memory. The champion is as it was, "
                "and the next run carries on from there."
            ) from None
        if automatic and status == TOO_FEW_CLICKS:
            sys.exit(status)
        sys.exit(130 if status in INTERRUPTED else 1)  # the stage has said why


def _clear_debris(project: Project, repo: Any) -> None:
    """What a DVC that was killed while it wrote its own files leaves behind."""
    from dvc.dvcfile import Lockfile
    from dvc.utils.strictyaml import YAMLSyntaxError, YAMLValidationError

    claims = project.root / ".dvc/tmp/rwlock"
    if claims.exists() and not any(map(_is_dvc, re.findall(r'"pid": (\d+)', claims.read_text()))):
        claims.unlink()
    for lock in (project.root / "dvc.lock", project.studies.with_suffix(".lock")):
        try:
            Lockfile(repo, str(lock)).load()
        except YAMLSyntaxError, YAMLValidationError:
            lock.unlink()  # the run cache brings back every finished stage


def _is_dvc(pid: str) -> bool:
    """Whether someone's plain `dvc` command is at work. In a container, process ids recur."""
    with suppress(psutil.Error):
        return any(word.endswith("dvc") for word in psutil.Process(int(pid)).cmdline()[:3])
    return False


class _Headings(logging.Handler):
    """Of all that DVC says, show which stage starts, and its warnings."""

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        if match := re.match(r"Running stage '(?:.*:)?(?!fingerprint)([\w-]+)'", message):
            print(f"\n== {match[1]}", flush=True)
        elif record.levelno >= logging.WARNING:
            print(message, file=sys.stderr)
