import operator
import os
import pickle
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
import torch
from threadpoolctl import threadpool_info

from citydesk import CitydeskError
from citydesk.compute.parallel import run_jobs
from citydesk.compute.settings import ComputeSettings

TWO = ComputeSettings(workers=2)
SLEEPER = """
import time
from citydesk.compute.parallel import run_jobs
from citydesk.compute.settings import ComputeSettings

def sleep(shared, job):
    print("asleep", flush=True)
    time.sleep(600)

if __name__ == "__main__":
    run_jobs(sleep, None, [1, 2, 3], ComputeSettings(workers=2))
"""


def add(shared, job):
    return shared + job, time.monotonic(), {pool["num_threads"] for pool in threadpool_info()}


def misbehave(shared, job):
    if job == "refuse":
        raise CitydeskError("Refused.")
    if job == "die":
        os.kill(os.getpid(), signal.SIGKILL)
    time.sleep(600)


class ThreadsWhenUnpickled:
    def __reduce__(self):
        return torch.get_num_threads, ()


def test_a_forked_worker_has_one_thread_before_it_unpickles_a_network():
    torch.set_num_threads(2)
    try:
        assert run_jobs(operator.add, 0, [ThreadsWhenUnpickled()], TWO) == [1]
    finally:
        torch.set_num_threads(1)


def test_results_keep_their_order_and_the_costliest_job_starts_first():
    results = run_jobs(add, 10, [1, 2, 3], ComputeSettings(workers=1), costs=[1, 5, 3])
    sums, started, threads = zip(*results, strict=True)
    assert sums == (11, 12, 13)
    assert list(np.argsort(started)) == [1, 2, 0]
    assert set().union(*threads) == {1}


@pytest.mark.parametrize(("job", "said"), [("refuse", "Refused"), ("die", "compute.workers")])
def test_one_failure_ends_the_other_jobs(job, said):
    with pytest.raises(CitydeskError, match=said):
        run_jobs(misbehave, None, ["sleep", job, "sleep"], TWO)


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_no_worker_outlives_its_driver(ending, tmp_path, start, until, gone):
    (tmp_path / "driver.py").write_text(SLEEPER)
    driver = start(
        [sys.executable, tmp_path / "driver.py"],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert b"asleep" in driver.stdout.readline()
    workers = driver.children()
    assert len(workers) >= 2
    driver.send_signal(ending)
    until(lambda: gone([driver, *workers]), seconds=30)


def test_a_pickled_expert_names_its_module_for_a_spawned_worker_to_import():
    from citydesk.experts.audiences import Audiences

    pickled = pickle.dumps(Audiences(("region",)))
    assert Audiences.__module__.encode() in pickled
    assert pickle.loads(pickled).describe() == Audiences(("region",)).describe()


@pytest.mark.slow
def test_an_unreachable_scheduler_is_named(free_port):
    address = f"tcp://127.0.0.1:{free_port}"
    with pytest.raises(CitydeskError, match=f"No Dask scheduler answers at {address}"):
        run_jobs(add, 1, [1], ComputeSettings(scheduler=address))


@pytest.mark.slow
def test_dask_trains_the_same_experts_though_a_worker_is_killed(
    trained_project, tmp_path, free_port, start, until
):
    from distributed import Client

    from citydesk.data.segments import Segment
    from citydesk.pipelines.experts import Job, train
    from citydesk.pipelines.inputs import Inputs
    from citydesk.project.folder import Project
    from citydesk.project.params import load_params

    project = Project(trained_project)
    inputs = Inputs.read(project, load_params(project.params_file))
    jobs = [Job(inputs.params.experts.sasrec, Segment(None, each)) for each in (None, "local")] * 2
    local = run_jobs(train, inputs, jobs, TWO)

    address, dask = f"tcp://127.0.0.1:{free_port}", [sys.executable, "-m", "dask"]
    closed = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    start([*dask, "scheduler", "--port", free_port, *closed], cwd=tmp_path)
    workers = {}
    for name in ("one", "two"):
        (tmp_path / name).mkdir()
        options = ["--name", name, "--nthreads", "1", "--no-nanny", *closed]
        workers[name] = start([*dask, "worker", address, *options], cwd=tmp_path / name)

    def training(dask_scheduler):
        busy = [each for each in dask_scheduler.workers.values() if each.processing]
        return [w.name for w in busy if any(t.key.startswith("_run") for t in w.processing)]

    with Client(address, timeout=120, set_as_default=False) as client:
        client.wait_for_workers(2, timeout=120)
        killed = []

        def kill_one():
            killed.append(until(lambda: client.run_on_scheduler(training))[0])
            workers[killed[0]].kill()

        killer = threading.Thread(target=kill_one, daemon=True)
        killer.start()
        remote = run_jobs(train, inputs, jobs, ComputeSettings(scheduler=address))
        assert killed
        assert list(client.nthreads().values()) == [1]

    for (ours, our_losses), (theirs, their_losses) in zip(local, remote, strict=True):
        assert our_losses == their_losses
        for name, weights in ours.weights.items():
            np.testing.assert_array_equal(weights, theirs.weights[name])
