"""When the service starts a run. A stand-in plays the run, and the test moves both clocks."""

import json
import os
import stat
import subprocess
import sys
from contextlib import suppress

import pandas as pd
import psutil
import pytest
from serving.new_site import new_project, visits
from serving.newsroom import eventually
from serving.polled import polled_service

from citydesk.data.tables import DAY, SECOND, now
from citydesk.pipelines.runner import exclusive
from citydesk.serving import normalise, retraining, run_process
from citydesk.serving.messages import ClickRow
from citydesk.store import expiry
from citydesk.store.retraining import RetrainingState, read_state, replace_state
from citydesk.store.rows import StoredClick

HOUR = 3600
# It ends with the status that the test sends it.
STAND_IN = [sys.executable, "-S", "-c", "print('The cause.'); raise SystemExit(int(input()))"]


class Newsroom:
    def __init__(self, polled, monkeypatch):
        self.polled, self.service, self.project = polled, polled.service, polled.service.project
        self.seconds, self.runs, self.seed = 0, [], 0
        self.time = (now() // DAY + 1) * DAY + DAY // 2  # at noon, after the files were written
        monkeypatch.setattr(retraining, "monotonic", lambda: self.seconds)
        monkeypatch.setattr(retraining, "now", lambda: self.time)
        monkeypatch.setattr(retraining, "RunProcess", self._start)
        monkeypatch.setattr(run_process, "COMMAND", STAND_IN)
        self.worker = self.new_worker()

    def _start(self, *arguments):
        self.runs.append(run_process.RunProcess(*arguments))
        return self.runs[-1]

    def new_worker(self):
        return retraining.Retraining(self.service)

    def read(self, readers, length=3):
        self.seed += 1
        rows = [ClickRow(**row) for row in visits(readers, length, self.seed)]
        self.polled.write(clicks=normalise.stored_clicks(rows, self.service.live, None))

    def reports_failure(self, worker=None):
        with self.service.problems.watching("retraining"):
            self.polled.run((worker or self.worker).check())
        return "retraining" in self.service.problems

    def starts(self, after=2, worker=None):
        """Whether a check, so many seconds later, starts a run."""
        self.seconds, self.time, before = (
            self.seconds + after,
            self.time + after * SECOND,
            len(self.runs),
        )
        self.reports_failure(worker)
        return len(self.runs) > before

    def end(self, status=0, worker=None):
        self.runs[-1]._process.communicate(str(status).encode())
        assert not self.starts(worker=worker)


@pytest.fixture
def news(tmp_path, monkeypatch):
    with polled_service(new_project(tmp_path, "-Sdata.timezone=UTC")) as polled:
        yield (news := Newsroom(polled, monkeypatch))
    for run in news.runs:
        run.close()


@pytest.fixture
def running(news):
    news.read(1200)
    assert news.starts()
    return news


@pytest.fixture
def trained(running):
    running.end()
    return running


def test_the_first_run_waits_for_200_validation_questions(news):
    assert not news.starts()
    news.read(4000, length=1)  # most readers come once
    news.read(800)
    assert not news.starts(2 * 24 * HOUR)
    news.read(400)
    assert news.starts()


def test_the_next_comes_when_the_clicks_have_doubled_though_old_ones_expire(trained):
    expiry.expire(trained.service.store, now(), now())
    junk = [StoredClick(f"robot{n}", "no-such-story", now(), {}, True) for n in range(10)]
    trained.polled.write(clicks=junk)
    trained.read(1199)
    assert not trained.starts()
    trained.read(1)
    assert trained.starts()
    trained.end()
    assert not trained.starts()


def test_a_night_brings_one_run_if_anything_is_new(trained):
    def new_export():
        os.utime(trained.project.params.data.articles, ns=(trained.time * 1000,) * 2)

    trained.read(1)
    assert not trained.starts(15 * HOUR)
    assert trained.starts(HOUR)  # 04:00
    trained.end()
    assert not trained.starts(48 * HOUR)
    for change in (new_export, lambda: trained.polled.write(erased=["private-1-0"])):
        change()
        assert trained.starts()
        trained.end()
        assert not trained.starts(24 * HOUR)


@pytest.mark.slow
@pytest.mark.parametrize("days", [-400, 400])
def test_a_clock_that_jumps_neither_stops_the_nights_nor_multiplies_them(trained, days):
    def runs_in(checks, seconds, jump=0):
        before = len(trained.runs)
        for number in range(checks):
            trained.time += (-1) ** number * jump * DAY
            trained.read(1)
            if trained.starts(seconds):
                trained.end()
        return len(trained.runs) - before

    assert runs_in(9, 600, jump=days) == 1
    runs_in(1, 2 * HOUR)
    assert runs_in(12, 6 * HOUR) == 3


def test_a_failure_shows_everywhere_and_is_tried_again_ever_later(running):
    other = running.new_worker()
    for pause in (60, 120, 240):
        running.end(1)
        assert running.reports_failure() and running.reports_failure(other)
        assert not running.starts(pause - 1)
        assert running.starts(1)
    cause = running.project.run_log.with_suffix(".log.1")
    assert (cause.read_text(), stat.S_IMODE(cause.stat().st_mode)) == ("The cause.\n", 0o600)
    running.end()
    assert not (running.reports_failure() or running.reports_failure(other))


def test_a_log_that_is_too_small_is_no_failure(running):
    running.end(75)
    assert not (running.starts(HOUR) or running.reports_failure())


@pytest.mark.slow
def test_a_run_that_is_killed_or_never_ends_is_tried_again(running):
    running.runs[-1]._process.kill()
    running.end()
    assert running.reports_failure() and running.starts(60)
    assert not running.starts(24 * HOUR)
    assert running.runs[-1].status() is not None
    assert running.starts(120)


def test_others_skip_until_the_holder_falls_silent(running):
    other = running.new_worker()
    for _ in range(4):
        assert not (running.starts(50) or running.starts(0, other))
    assert [running.starts(61, other) for _ in range(2)] == [False, True]
    assert not running.starts()  # it wakes up, and gives way
    assert [run.status() is None for run in running.runs] == [False, True]


def test_a_service_that_stops_ends_its_run_and_the_next_one_starts_it_again(running):
    running.worker.close()
    assert running.runs[0].status() is not None
    assert running.starts(0, successor := running.new_worker())
    assert not running.reports_failure(successor)


def test_a_run_by_hand_counts_and_ends_a_row_of_failures(running):
    running.end(1)
    project, store = running.project, running.service.store
    served = {"version": f"{store.identity}:{store.position().head}:all", "clicks": 3600}
    project.reader_summary.write_text(json.dumps({"rows_kept": 0, "store": served}))
    project.reader_log.touch()
    os.utime(project.reader_summary, ns=((running.time + 1) * 1000,) * 2)
    assert not running.starts() and running.reports_failure()  # it has yet to decide on promotion
    project.registration.parent.mkdir(exist_ok=True)
    project.registration.touch()
    os.utime(project.registration, ns=(running.time * 1000,) * 2)
    assert not (running.starts(60) or running.starts(HOUR) or running.reports_failure())


@pytest.mark.slow
def test_an_export_is_trained_on_at_once(tmp_path, monkeypatch):
    pd.DataFrame(visits(1200)).to_csv(tmp_path / "clicks.csv", index=False)
    with polled_service(new_project(tmp_path, "--clicks", "clicks.csv")) as polled:
        news = Newsroom(polled, monkeypatch)
        assert news.starts()
        news.end()


def test_of_two_that_saw_the_same_state_one_gets_the_lease(store):
    seen = read_state(store)
    assert [replace_state(store, seen, RetrainingState(holder=name)) for name in "ab"] == [
        True,
        False,
    ]
    assert read_state(store).holder == "a"


@pytest.mark.slow
def test_a_real_run_has_low_priority_and_ends_with_a_service_that_is_killed(tmp_path):
    project = new_project(tmp_path)
    service = (
        "from pathlib import Path; from citydesk.serving.run_process import RunProcess;"
        "run = RunProcess(Path(), Path('log')); input()"
    )
    with (
        exclusive(project),  # so that it would wait for ever
        subprocess.Popen(
            [sys.executable, "-c", service], cwd=project.root, stdin=subprocess.PIPE
        ) as parent,
    ):
        log = project.root / "log"
        eventually(lambda: log.exists() and "Waiting" in log.read_text(), seconds=900)
        (run,) = psutil.Process(parent.pid).children()
        assert run.nice() >= 10
        parent.kill()

        def has_ended():
            with suppress(psutil.NoSuchProcess):
                return run.status() == psutil.STATUS_ZOMBIE
            return True

        eventually(has_ended)
