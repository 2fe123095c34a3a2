"""The process that runs the pipeline's stages in a temporary project, with no DVC or MLflow."""

import gc
import os
import shutil
import sys
import threading
import time
from importlib import import_module
from pathlib import Path
from typing import Any

import yaml

from citydesk.environment import quieten
from citydesk.errors import CitydeskError
from citydesk.project.folder import Project
from citydesk.project.scaffold import TEMPLATE

HEADING, ERROR = "== ", "error.txt"


def training_stages() -> dict[str, Any]:
    """As a project's dvc.yaml has them. The first only tells DVC what has changed."""
    stages = yaml.safe_load((TEMPLATE / "pipeline.yaml").read_bytes())["stages"]
    return dict(list(stages.items())[1 : list(stages).index("evaluate") + 1])


def run(project: Project) -> None:
    project.state.mkdir()
    for name, stage in training_stages().items():
        for stream in (sys.stdout, sys.stderr):
            print(f"{HEADING}{name}", file=stream, flush=True)
        # Empty fingerprints: there is no store, and no earlier run to tell this one from.
        for path in (project.root / dependency for dependency in stage["deps"]):
            if path.is_relative_to(project.inputs) and path != project.desk_corrections:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.touch()
        module = import_module(stage["cmd"].split()[-1])
        gc.collect()
        gc.freeze()  # the collector would otherwise walk the libraries' objects again and again
        module.run(project, project.params)


def _end_if_orphaned(project: Project, caller: int) -> None:
    """A kernel that is killed cannot remove the folder, which holds what readers have read."""
    if os.name == "posix" and os.getppid() != caller:
        shutil.rmtree(project.root, ignore_errors=True)
        os._exit(1)


def _watch(project: Project, caller: int) -> None:
    while True:
        time.sleep(0.2)
        _end_if_orphaned(project, caller)


def main(folder: str, caller: str) -> None:
    project = Project(Path(folder))
    quieten()
    threading.Thread(target=_watch, args=(project, int(caller)), daemon=True).start()
    try:
        run(project)
    except CitydeskError as error:
        (project.root / ERROR).write_text(str(error), "utf-8")
        sys.exit(1)
    finally:
        gc.freeze()
        _end_if_orphaned(project, int(caller))


if __name__ == "__main__":
    main(*sys.argv[1:])
