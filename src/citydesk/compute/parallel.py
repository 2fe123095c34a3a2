"""Jobs side by side, on this machine's cores or on Dask workers, with the same results."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, MutableSequence, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from functools import partial
from multiprocessing.connection import Connection, wait
from time import sleep
from typing import Any

from threadpoolctl import threadpool_limits
from tqdm import tqdm

from citydesk.compute.cluster import Submit, dask_workers
from citydesk.compute.settings import ComputeSettings
from citydesk.errors import CitydeskError

BAR = "{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
LINE = "{desc}: {percentage:.0f}% after {elapsed}{postfix}"

# A local worker's own: set when it starts, and when it takes a job.
_shared: Any = None
_shares_done: MutableSequence[float] = [0.0]
_number = 0


def run_jobs[Shared, Job, Result](
    function: Callable[[Shared, Job], Result],
    shared: Shared,
    jobs: Sequence[Job],
    compute: ComputeSettings,
    *,
    costs: Sequence[float] | None = None,
    title: str = "Working",
    on_result: Callable[[int, Result], None] = lambda number, result: None,
) -> list[Result]:
    """`[function(shared, job) for job in jobs]`, each on one thread, the costliest first.

    Everything must pickle. A job reads no file, changes nothing in `shared`, and seeds itself.
    Call this from the main thread.
    """
    if not jobs:
        return []
    weights = [max(cost, 1e-9) for cost in costs or [1.0] * len(jobs)]
    shares_done: Any = multiprocessing.RawArray("d", len(jobs))
    function = partial(_on_one_thread, function)
    if compute.scheduler:
        workers = dask_workers(function, shared, jobs, compute.scheduler)
    else:
        workers = _local_workers(function, shared, jobs, compute.workers, shares_done)
    with workers as submit:
        order = sorted(range(len(jobs)), key=lambda number: -weights[number])
        started = {number: submit(number) for number in order}
        results = {}
        for number, result in _as_finished(started, weights, shares_done, title):
            on_result(number, result)
            results[number] = result
    return [results[number] for number in range(len(jobs))]


def progress(share: float) -> None:
    """A job may say how much of it is done, from 0 to 1, to move the progress bar."""
    _shares_done[_number] = share


def _on_one_thread[Shared, Job, Result](
    function: Callable[[Shared, Job], Result], shared: Shared, job: Job
) -> Result:
    _limit_threads()
    return function(shared, job)


def _limit_threads() -> None:
    """A second thread gains little, and changes the order of floating-point sums."""
    os.environ["OMP_NUM_THREADS"] = "1"  # for the libraries that are yet to be imported
    threadpool_limits(1)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)


class _Lines:
    """For a log file: each state of a progress bar as a line, where a terminal redraws it."""

    def write(self, text: str) -> None:
        if line := text.strip():
            print(line, file=sys.stderr)


def _as_finished(
    futures: dict[int, Any], weights: list[float], shares_done: MutableSequence[float], title: str
) -> Iterator[tuple[int, Any]]:
    waiting = dict(futures)
    moving = {"bar_format": BAR, "mininterval": 0.2}
    lines = {"bar_format": LINE, "mininterval": 30, "file": _Lines()}
    with tqdm(total=1.0, desc=title, miniters=0, **moving if sys.stderr.isatty() else lines) as bar:
        while waiting:
            sleep(0.02)
            for number in [number for number, future in waiting.items() if future.done()]:
                yield number, waiting.pop(number).result()  # the first failure ends them all
                shares_done[number] = 1
            done = sum(w * s for w, s in zip(weights, shares_done, strict=True)) / sum(weights)
            bar.set_postfix_str(f"{len(futures) - len(waiting)}/{len(futures)} jobs", refresh=False)
            bar.update(min(done, 1) - bar.n)


@contextmanager
def _local_workers(
    function: Callable[..., Any], shared: Any, jobs: Sequence[Any], most: int | None, shares: Any
) -> Iterator[Submit]:
    # A forked worker shares the data and the imports, but CUDA does not survive a fork.
    torch = sys.modules.get("torch")
    can_fork = sys.platform == "linux" and not (torch and torch.cuda.device_count())
    context = multiprocessing.get_context("fork" if can_fork else "spawn")
    stopped, stop = context.Pipe(duplex=False)
    count = min(len(jobs), most or os.process_cpu_count() or 1)
    with ProcessPoolExecutor(count, context, _start_worker, (shared, shares, stopped)) as pool:

        def submit(number: int) -> Any:
            with _ctrl_c_deferred():
                return pool.submit(_run_here, function, jobs[number], number)

        try:
            yield submit
        except BrokenProcessPool:
            raise CitydeskError(
                f"One of {count} worker processes was killed, most likely for want of memory. "
                "Lower compute.workers in params.yaml."
            ) from None
        except BaseException:
            stop.send(True)
            raise


@contextmanager
def _ctrl_c_deferred() -> Iterator[None]:
    """Python swallows a KeyboardInterrupt that lands inside a fork's hooks."""
    pressed = []
    usual = signal.signal(signal.SIGINT, lambda *_: pressed.append(True))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
    if pressed:
        signal.raise_signal(signal.SIGINT)


def _start_worker(shared: Any, shares_done: MutableSequence[float], stopped: Connection) -> None:
    global _shared, _shares_done
    _shared, _shares_done = shared, shares_done
    _limit_threads()  # before a job is unpickled: OpenMP would wait for threads that the fork lost
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the driver's to handle
    threading.Thread(target=_end_with_driver, args=(stopped,), daemon=True).start()


def _end_with_driver(stopped: Connection) -> None:
    """Leave no orphan, even after kill -9."""
    driver = multiprocessing.parent_process()
    assert driver is not None
    wait([driver.sentinel, stopped])
    os._exit(1)


def _run_here(function: Callable[..., Any], job: Any, number: int) -> Any:
    global _number
    _number = number
    return function(_shared, job)
