"""Fork a run's stages from one process, so that each library is imported once.

Imports are most of a small site's run. DVC still starts each stage's command, which hands its
output and environment to this server and waits. Every stage still has a process to itself.
"""

import gc
import json
import multiprocessing
import os
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from multiprocessing.process import BaseProcess
from typing import Any

from citydesk.pipelines.fork_client import ADDRESS
from citydesk.pipelines.stage import end_with_parent, run_stage


@contextmanager
def fork_server() -> Iterator[dict[str, str]]:
    """Gives the variables by which stages find it. With none, they each import for themselves."""
    with ExitStack() as stack:
        try:
            address = _start(stack) if sys.platform == "linux" else ""  # where forks are safe
        except OSError:  # no temporary folder, or one whose path is too long for a socket
            address = ""
        yield {ADDRESS: address}


def _start(stack: ExitStack) -> str:
    folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="citydesk-"))  # owner only
    with socket.create_server(f"{folder}/socket", family=socket.AF_UNIX) as listener:
        command = [sys.executable, "-m", __name__, str(listener.fileno()), str(os.getpid())]
        server = stack.enter_context(subprocess.Popen(command, pass_fds=[listener.fileno()]))
        stack.callback(server.kill)
        return listener.getsockname()


def _serve(listener: socket.socket) -> None:
    gc.disable()  # importing makes millions of objects and no garbage
    while True:
        client = listener.accept()[0]
        output = socket.recv_fds(client, 1, 2)[1]
        with client.makefile("rb") as lines:
            request = json.loads(lines.readline())
        name = request["argv"][0]
        with suppress(Exception):  # the stage will meet it again, and report it
            _import_stage(name)
        stage = multiprocessing.get_context("fork").Process(
            target=_become_stage, args=(listener, output), kwargs=request
        )
        stage.start()
        for descriptor in output:
            os.close(descriptor)
        threading.Thread(target=_send_exit_status, args=(stage, client)).start()
        if name in MEANWHILE:
            with suppress(Exception):
                MEANWHILE[name]()


def _become_stage(
    listener: socket.socket, output: list[int], argv: list[str], folder: str, env: dict[str, str]
) -> None:
    listener.close()
    for standard, descriptor in enumerate(output, start=1):
        os.dup2(descriptor, standard)
        os.close(descriptor)
    os.chdir(folder)
    os.environ.update(env)
    sys.argv = argv
    gc.freeze()
    gc.enable()
    run_stage(argv[0])


def _send_exit_status(stage: BaseProcess, client: socket.socket) -> None:
    stage.join()
    status = stage.exitcode or 0
    with client, suppress(ConnectionError):
        client.send(bytes([status if status >= 0 else 128 - status]))  # a signal, as a shell has it


def _import_stage(name: str) -> Any:
    return import_module(f"citydesk.pipelines.{name}")


def _prepare_training() -> None:
    """torch and numba import as much again on first use, which each worker would repeat."""
    import numba
    import torch

    _import_stage("evaluate")
    numba.njit(lambda: None)()
    if not torch.cuda.device_count():  # CUDA does not survive a fork
        torch.optim.AdamW([torch.zeros(1)])


def _prepare_tracking() -> None:
    for module in ("mlflow", "mlflow.pyfunc", "mlflow.store.tracking.sqlalchemy_store"):
        import_module(module)


# What a spare core does for the later stages while this one works.
MEANWHILE: dict[str, Callable[[], object]] = {
    "fingerprint": lambda: _import_stage("ingest"),
    "ingest": lambda: _import_stage("label"),
    "validate": _prepare_training,
    "evaluate": _prepare_tracking,
    "register": lambda: _import_stage("report"),
}

if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        end_with_parent(int(sys.argv[2]))
        _serve(socket.socket(fileno=int(sys.argv[1])))
