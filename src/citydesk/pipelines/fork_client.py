"""Under `citydesk run`, a stage's command has the fork server do its work."""

import json
import os
import re
import socket
import sys
from pathlib import Path

ADDRESS = "CITYDESK_FORK_SERVER"  # the variable with the path of its socket
INTERRUPTED, KILLED = 130, 137


def run_in_fork_server() -> None:
    """Exit as the stage did. With no server, or with options for Python itself, just return."""
    address, command = os.environ.pop(ADDRESS, None), " ".join(sys.orig_argv[1:3])
    stage = re.fullmatch(r"-m citydesk\.pipelines\.(\w+)", command)
    if not (address and stage and sys.stdout and sys.stderr):
        return
    request = {"argv": [stage[1], *sys.argv[1:]], "folder": str(Path.cwd()), "env": {**os.environ}}
    with socket.socket(socket.AF_UNIX) as server:
        try:
            server.connect(address)
            socket.send_fds(server, [b"\0"], [sys.stdout.fileno(), sys.stderr.fileno()])
            server.sendall(json.dumps(request).encode() + b"\n")
        except OSError:
            return
        try:
            sys.exit(_exit_status(server))
        except KeyboardInterrupt:
            _exit_status(server)  # the stage has had the Ctrl-C too, and may tidy up
            sys.exit(INTERRUPTED)


def _exit_status(server: socket.socket) -> int:
    try:
        return server.recv(1)[0]
    except ConnectionError, IndexError:
        return KILLED
