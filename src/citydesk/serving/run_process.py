"""A command of citydesk as a child of the service: at low priority, and never an orphan."""

import os
import runpy
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import psutil

CITYDESK = [sys.executable, "-u", "-m", __name__]
COMMAND = [*CITYDESK, "run", "--automatic"]
LOW_PRIORITY = getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", 10)  # on Windows; a niceness


class RunProcess:
    def __init__(self, folder: Path, log: Path, command: list[str] | None = None) -> None:
        """The log before this one is kept, so that a retry does not wipe a failure's cause."""
        with suppress(FileNotFoundError):
            log.replace(f"{log}.1")
        with open(log, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            self._process = subprocess.Popen(
                command or COMMAND, cwd=folder, stdin=subprocess.PIPE, stdout=file, stderr=file
            )

    def status(self) -> int | None:
        """None while it runs."""
        return self._process.poll()

    def wait(self) -> int:
        return self._process.wait()

    def close(self) -> None:
        """A run may be killed at any point: the next one carries on."""
        if self.status() is None:
            _kill_with_children(self._process.pid)
        self._process.communicate()


def _kill_with_children(pid: int) -> None:
    with suppress(psutil.Error):
        root = psutil.Process(pid)
        for process in (*root.children(recursive=True), root):
            with suppress(psutil.Error):
                process.kill()


def _end_with_service() -> None:
    """The service holds the other end of this pipe, which closes however the service ends."""
    os.read(sys.stdin.fileno(), 1)
    _kill_with_children(os.getpid())


if __name__ == "__main__":
    with suppress(psutil.AccessDenied):  # it is lower already
        psutil.Process().nice(LOW_PRIORITY)
    threading.Thread(target=_end_with_service, daemon=True).start()
    runpy.run_module("citydesk.cli", run_name="__main__")
