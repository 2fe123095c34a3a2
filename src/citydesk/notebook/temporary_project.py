"""A run of the pipeline that leaves nothing behind.

It takes a process of its own. Workers cannot safely be forked from a notebook, whose threads may
hold locks, and spawning them would run a script's top level again.
"""

import glob
import os
import re
import subprocess
import sys
import tempfile
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from citydesk.errors import CitydeskError
from citydesk.ingest.formats.frame import FrameTable, as_frame
from citydesk.ingest.paths import find_files, is_address
from citydesk.notebook import stages
from citydesk.project.folder import Project
from citydesk.project.params import OVERRIDES, Params

_UNUSED = {"serving", "tracking"}
_OF_OTHER_PROJECTS = (OVERRIDES, "CITYDESK_STORE")
_SHARE_DONE = re.compile(r"\d%")
_WIDTH = 78


@contextmanager
def temporary_project(clicks: Any, articles: Any, params: Params) -> Iterator[Project]:
    with tempfile.TemporaryDirectory(prefix="citydesk-") as folder:
        project = Project(Path(folder))
        written = params.model_dump(mode="json", exclude=_UNUSED)
        written["data"]["clicks"] = _source(clicks, project.root / "clicks")
        if isinstance(articles, str) and is_address(articles):
            written["data"]["articles"] = articles
        elif articles is not None:
            written["data"]["articles"] = _source(articles, project.root / "articles")
        project.params_file.write_text(yaml.safe_dump(written, sort_keys=False))
        yield project


def _source(given: Any, file: Path) -> str:
    """What a project's settings name. A frame becomes a file, so that both are read alike."""
    if isinstance(given, str | os.PathLike):
        find_files(os.fspath(given), Path.cwd())  # so that a wrong path is refused at once
        path = Path(given).expanduser()
        return str(Path(Path.cwd() if path.exists() else glob.escape(str(Path.cwd())), path))
    frame = as_frame(given, file.name)
    if frame.empty:
        raise CitydeskError(f"There are no {file.name}: the table is empty. Give one with rows.")
    FrameTable(frame, file.name).write(file)
    return str(file)


def run_stages(project: Project, progress: bool) -> str:
    """Returns what they printed."""
    environment = {k: v for k, v in os.environ.items() if k not in _OF_OTHER_PROJECTS} | {
        "PYTHONPATH": os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path),
        "PYTHONIOENCODING": "utf-8",
        "TMPDIR": str(project.root),
    }
    command = [sys.executable, "-P", "-m", stages.__name__, str(project.root), str(os.getpid())]
    with (printed := project.root / "output.txt").open("wb") as output:
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.PIPE,
            env=environment,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,  # so that it outlives a killed kernel for long enough to tidy
        )
    with process:
        try:
            said = _follow(process.stderr or (), list(stages.training_stages()), progress)
        except BaseException:
            process.kill()  # its workers end with it
            process.wait()
            raise
    if (refusal := project.root / stages.ERROR).exists():
        message = refusal.read_text("utf-8").replace(f"{project.root}{os.sep}", "")
        error = CitydeskError(message.replace(" in params.yaml", " in the settings"))
        if said:  # such as why a worker ended
            error.add_note(said)
        raise error
    if process.returncode < 0:
        raise CitydeskError(
            "Training was killed, perhaps for want of memory. Lower compute.workers."
        )
    if process.returncode:
        raise RuntimeError(f"The pipeline failed:\n{said}")
    return printed.read_text("utf-8") + said


def _follow(lines: Iterable[str], names: list[str], progress: bool) -> str:
    """Show the progress in one line that is redrawn. Returns the end of whatever else was said."""
    said, stage = deque[str](maxlen=100), ""

    def show(text: str, end: str = "") -> None:
        if progress:
            print(f"\r{text[:_WIDTH]:<{_WIDTH}}", end=end, file=sys.stderr, flush=True)

    try:
        for line in filter(str.strip, lines):
            if (name := line.strip().removeprefix(stages.HEADING)) in names:
                show(stage := f"Stage {names.index(name) + 1} of {len(names)}, {name}.")
            elif _SHARE_DONE.search(line):
                show(f"{stage} {line.strip()}")
            else:
                said.append(line)
    finally:
        show("", end="\r")
    return "".join(said)
