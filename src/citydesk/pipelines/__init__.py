"""One short module per DVC stage: read, call the library, write."""

import sys

from citydesk.pipelines.fork_client import run_in_fork_server

# `python -m` is still looking for a stage's module, so none of the stage's imports has run yet.
if sys.argv[:1] == ["-m"]:
    run_in_fork_server()
