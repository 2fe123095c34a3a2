"""The same jobs on the workers of a Dask scheduler, which share no disk with the driver."""

import pickle
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any

from citydesk.errors import CitydeskError
from citydesk.hashing import digest

Submit = Callable[[int], Any]  # starts job number N, and returns its future
CONNECT_SECONDS = 3
WORKER_SECONDS = 30
CONFIG = {
    "distributed.admin.large-graph-warning-threshold": "1 TB",
    "distributed.comm.timeouts.connect": CONNECT_SECONDS,
}

# torch's random state belongs to the process, so a worker with many threads takes turns.
_turn = threading.Lock()


@contextmanager
def dask_workers(
    function: Callable[..., Any], shared: Any, jobs: Sequence[Any], address: str
) -> Iterator[Submit]:
    try:
        import dask
        from distributed import KilledWorker
        from distributed.client import FutureCancelledError
    except ImportError:
        raise CitydeskError(
            "compute.scheduler needs Dask. Install it with `pip install 'citydesk[dask]'`."
        ) from None

    with dask.config.set(CONFIG), _connect(address) as client:
        # As a task, the data stays on the scheduler: scattered, it would die with its worker.
        data = client.submit(_unpack, _code(), pickle.dumps(shared), pure=False)
        place = count()

        def submit(number: int) -> Any:
            # As bytes, so that Dask seeks no tasks inside and the scheduler imports no torch.
            call = pickle.dumps((function, jobs[number]))
            return client.submit(_run, _code(), data, call, pure=False, priority=-next(place))

        try:
            yield submit
        except KilledWorker:
            raise CitydeskError(
                f"A job killed several workers of {address} in turn, most likely for want of "
                "memory. Give them more with `dask worker --memory-limit`."
            ) from None
        except FutureCancelledError:
            raise CitydeskError(
                f"The Dask scheduler at {address} went away. Start it, and run again."
            ) from None


def _connect(address: str) -> Any:
    from distributed import Client

    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except OSError, ValueError:
        raise CitydeskError(
            f"No Dask scheduler answers at {address}. Start one with `dask scheduler`, "
            "or set compute.scheduler to null to use this machine."
        ) from None
    try:
        client.wait_for_workers(1, timeout=WORKER_SECONDS)
    except TimeoutError:
        client.close()
        raise CitydeskError(
            f"The Dask scheduler at {address} has had no worker for {WORKER_SECONDS} s. "
            f"Start some with `dask worker {address} --nthreads 1`."
        ) from None
    return client


@cache
def _code() -> str:
    """All of it, since a job may carry an object of any class."""
    return digest(*sorted(Path(__file__).parents[1].rglob("*.py")))


def _unpack(code: str, packed: bytes) -> Any:
    """Results from other code would be cached as if they were this code's."""
    if code != _code():
        raise CitydeskError(
            "A Dask worker has other citydesk code than this machine. "
            "Install the same version on every worker, and restart them."
        )
    return pickle.loads(packed)


def _run(code: str, shared: Any, call: bytes) -> Any:
    function, job = _unpack(code, call)
    with _turn:
        return function(shared, job)
