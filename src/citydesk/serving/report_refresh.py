"""Redraws the report in a process of its own, since that takes matplotlib and seconds of CPU."""

import logging
from contextlib import closing
from threading import Lock, Thread

from citydesk.project.folder import Project
from citydesk.serving.run_process import CITYDESK, RunProcess

log = logging.getLogger(__name__)

# However many changes come while one process is at work, one more covers them all.
_running, _waiting = Lock(), Lock()


def refresh_report_soon(project: Project) -> None:
    if project.report.exists() and _waiting.acquire(blocking=False):
        Thread(target=_refresh, args=[project], daemon=True).start()


def _refresh(project: Project) -> None:
    output = project.state / "report.log"
    with _running:
        _waiting.release()
        with closing(RunProcess(project.root, output, [*CITYDESK, "report"])) as process:
            if process.wait():
                log.warning("The report could not be brought up to date. See %s.", output)
