"""Killed runs, and runs that meet."""

import os
import signal
import sqlite3
import subprocess
from contextlib import closing, suppress

import psutil
import pytest
from projects import CITYDESK, citydesk

from citydesk import load

pytestmark = pytest.mark.slow
STAGES = [
    "fingerprint",
    "ingest",
    "label",
    "validate",
    "tune",
    "experts",
    "fusion",
    "evaluate",
    "register",
]


def in_stage(run, stage, seconds):
    """The process that was forked for the stage, once it or a worker has worked that long."""
    with suppress(psutil.NoSuchProcess):
        started = {word: child for child in run.children() for word in child.cmdline()}
        if any(word.endswith(f"citydesk.pipelines.{stage}") for word in started):
            for forked in started["citydesk.pipelines.fork_server"].children():
                busiest = max(sum(each.cpu_times()[:2]) for each in [forked, *forked.children()])
                return forked if busiest >= seconds else None


def change_the_data(project):
    project.params_file.write_text(project.params_file.read_text().replace("seed: 0", "seed: 1"))


def test_after_a_kill_in_every_stage_the_old_champion_loads_and_the_run_finishes(
    own_project, start, until, gone
):
    before = load().recommend(history=["a170"])
    change_the_data(own_project)
    for number, stage in enumerate(STAGES):
        run = start([*CITYDESK, "run"], start_new_session=True)
        # A stage may be over in a blink. The kill then comes at the start of a later one.
        work = dict.fromkeys(STAGES[number:], 0) | {stage: 0.5 if stage == "register" else 0.05}
        until(lambda: any(in_stage(run, *one) for one in work.items()), seconds=600)  # noqa: B023
        family = [run, *run.children(recursive=True)]
        if number % 2:
            os.killpg(run.pid, signal.SIGKILL)
        else:
            run.kill()  # the driver alone: its stage must follow by itself
        until(lambda: gone(family), seconds=60)  # noqa: B023
        run.wait()
        champion = load()
        assert champion.reader_ids
        if stage != "register":  # which moves the readers on to the new log
            assert champion.recommend(history=["a170"]).equals(before)
    assert "== experts" not in citydesk("run", cwd=own_project.root).stdout
    assert load().reader_ids


def test_a_kill_half_way_through_publishing_leaves_one_whole_run(own_project, start, until):
    database = own_project.mlruns / "mlflow.db"

    def select(query):
        with closing(sqlite3.connect(database, timeout=30)) as connection:
            return connection.execute(query).fetchall()

    (whole,) = select("SELECT count(*) FROM runs")
    database.unlink()
    run = start([*CITYDESK, "run"], start_new_session=True)
    until(lambda: database.exists() and len(select("SELECT 1 FROM runs")) >= 3)
    os.killpg(run.pid, signal.SIGKILL)
    run.wait()
    citydesk("run", cwd=own_project.root)
    active = "SELECT status, count(*) FROM runs WHERE lifecycle_stage = 'active' GROUP BY status"
    assert select(active) == [("FINISHED", *whole)]
    assert load().reader_ids


def test_ctrl_c_ends_a_run_without_a_traceback(own_project, start, until, gone):
    run = start(
        [*CITYDESK, "run", "-S", "fusion.gated.epochs=500"],
        start_new_session=True,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    stage = until(lambda: (found := in_stage(run, "fusion", 0.1)) and found.children() and found)
    family = [run, stage, *stage.children()]
    os.killpg(run.pid, signal.SIGINT)
    assert b"Traceback" not in run.communicate(timeout=60)[1]
    assert run.returncode == 130
    until(lambda: gone(family), seconds=60)


def test_a_stage_that_is_killed_for_its_memory_is_named_so(own_project, start, until, gone):
    run = start([*CITYDESK, "run", "-S", "fusion.gated.epochs=500"], stderr=subprocess.PIPE)
    stage = until(lambda: in_stage(run, "fusion", 0.1))
    family = run.children(recursive=True)
    stage.kill()
    assert b"A stage was killed" in run.communicate(timeout=60)[1]
    until(lambda: gone(family), seconds=60)


def test_two_runs_at_once_take_turns(own_project, start):
    change_the_data(own_project)
    runs = [start([*CITYDESK, "run"], stdout=subprocess.PIPE, text=True) for _ in range(2)]
    said = [run.communicate(timeout=900)[0] for run in runs]
    assert [run.returncode for run in runs] == [0, 0]
    assert sorted("== experts" in each for each in said) == [False, True]
    assert load().reader_ids
