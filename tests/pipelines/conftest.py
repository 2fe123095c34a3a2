import socket
import time
from contextlib import suppress

import psutil
import pytest


@pytest.fixture
def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture
def until():
    def wait(condition, seconds=180):
        deadline = time.monotonic() + seconds
        while not (result := condition()):
            assert time.monotonic() < deadline, "It never happened."
            time.sleep(0.02)
        return result

    return wait


@pytest.fixture
def start():
    """Start processes. They and their children are ended after the test."""
    started = []

    def popen(command, **options):
        started.append(psutil.Popen([str(word) for word in command], **options))
        return started[-1]

    yield popen
    for process in started:
        with suppress(psutil.NoSuchProcess):
            for each in [*process.children(recursive=True), process]:
                with suppress(psutil.NoSuchProcess):
                    each.kill()
            process.wait()


@pytest.fixture
def gone():
    def are_gone(processes):
        def alive(process):
            with suppress(psutil.NoSuchProcess):
                return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

        return not any(map(alive, processes))

    return are_gone
