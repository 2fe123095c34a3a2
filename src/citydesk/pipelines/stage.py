"""What every stage's process does around its own work."""

import errno
import gc
import os
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path

from citydesk.environment import quieten
from citydesk.errors import CitydeskError
from citydesk.project.folder import Project
from citydesk.project.params import Params, load_params
from citydesk.tracking.records import note_seconds


def run_stage(run: Callable[[Project, Params], None]) -> None:
    """Run a stage in the project around the current folder. Bad input ends it in one line."""
    started = time.monotonic()
    quieten()
    threading.Thread(target=_end_with, args=(os.getppid(),), daemon=True).start()
    gc.freeze()  # the collector would otherwise walk the libraries' objects again and again
    try:
        project = Project.find()
        project.state.mkdir(mode=0o700, exist_ok=True)  # it holds what readers have read
        run(project, load_params(project.params_file))
    except CitydeskError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EACCES, errno.EROFS):
            raise
        sys.exit(f"Error: {error}. Check the disk's free space and permissions, and run again.")
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        gc.freeze()  # and once more at exit
    note_seconds(project, Path(sys.argv[0]).stem, time.monotonic() - started)


def _end_with(parent: int) -> None:
    """A stage that outlived a killed DVC would write into the outputs of the next run."""
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)
