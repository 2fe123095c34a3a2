"""What every stage's process does around its own work."""

import errno
import gc
import os
import sys
import threading
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

from citydesk.data.errors import TOO_FEW_CLICKS, TooFewClicksError
from citydesk.environment import quieten
from citydesk.errors import CitydeskError
from citydesk.files import write_atomically
from citydesk.project.folder import Project
from citydesk.project.params import Params

Run = Callable[[Project, Params], None]


def stage(run: Run) -> Run:
    """Marks the function that `python -m` of its module runs. An import runs nothing."""
    if run.__module__ == "__main__":
        run_stage(Path(sys.argv[0]).stem)
    return run


def run_stage(name: str) -> None:
    """Run a stage in the project around the current folder. Bad input ends it in one line."""
    end_with_parent(os.getppid())
    # The whole module, under the name by which workers find its functions.
    run = import_module(f"citydesk.pipelines.{name}").run
    started = time.monotonic()
    quieten()
    gc.freeze()  # the collector would otherwise walk the libraries' objects again and again
    try:
        project = Project.find()
        project.state.mkdir(mode=0o700, exist_ok=True)  # it holds what readers have read
        run(project, project.params)
    except CitydeskError as error:
        print(f"Error: {error.for_log()}", file=sys.stderr)
        sys.exit(TOO_FEW_CLICKS if isinstance(error, TooFewClicksError) else 1)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EACCES, errno.EROFS):
            raise
        sys.exit(f"Error: {error}. Check the disk's free space and permissions, and run again.")
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        gc.freeze()  # and once more at exit
    write_atomically(project.seconds(name), f"{time.monotonic() - started:.2f}")


def end_with_parent(parent: int) -> None:
    """A stage that outlived a killed DVC would write into the outputs of the next run."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
