"""On PYTHONPATH, this notes and refuses every use of the network by any Python process.

It also notes each open file that is renamed or deleted, which Windows would not allow.
"""

import os
import sys
from contextlib import suppress
from pathlib import Path

LOOKUPS = ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr")
DESCRIPTORS = Path("/proc/self/fd")


def refuse_the_network(event, arguments):
    over_ip = event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple)
    if over_ip or event in LOOKUPS:
        with Path(os.environ["NETWORK_LOG"]).open("a") as log:
            print(event, arguments, file=log)
        raise OSError("The network is closed to this test.")


def note_changes_to_open_files(event, arguments):
    if event not in ("os.rename", "os.remove", "shutil.rmtree") or not DESCRIPTORS.exists():
        return
    named = arguments[:2] if event == "os.rename" else arguments[:1]
    paths = [Path(os.fsdecode(name)).absolute() for name in named]
    log_file = Path(os.environ["NETWORK_LOG"]).with_name("open-files.txt")
    for descriptor in DESCRIPTORS.iterdir():
        with suppress(OSError):
            file = descriptor.readlink()
            # Libraries make their locks and temporary files in another way on Windows.
            ours = file.is_relative_to(log_file.parent) and file.suffix != ".lock"
            if ours and file.is_file() and any(map(file.is_relative_to, paths)):
                with log_file.open("a") as log:
                    print(event, file, file=log)


sys.addaudithook(refuse_the_network)
sys.addaudithook(note_changes_to_open_files)
