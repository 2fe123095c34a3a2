"""Automatic runs and DVC's cache, with real DVC and git, and stages that only copy files."""

import shutil
import subprocess
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner
from projects import call, copy_project

from citydesk.cleanup.automatic import clean_up
from citydesk.cleanup.erasure import remove_erased_copies
from citydesk.cli import main
from citydesk.data.tables import DAY
from citydesk.errors import CitydeskError
from citydesk.pipelines.runner import reproduce
from citydesk.project.dvc_cache import DvcCache
from citydesk.project.folder import Project
from citydesk.project.params import Params
from citydesk.project.scaffold import write_project
from citydesk.store.rows import StoredClick, Writes
from citydesk.store.schema import clicks
from citydesk.store.store import Store
from citydesk.tracking.registry import Registry

pytestmark = pytest.mark.slow

PIPELINE = """
stages: # in place of citydesk.pipelines
  ingest:
    cmd: test ! -e down && mkdir -p artifacts && cp -r export artifacts/data
    deps: [export]
    outs: [artifacts/data]
  train:
    cmd: test ! -e broken && cksum artifacts/data/clicks.parquet > artifacts/model
    deps: [artifacts/data/clicks.parquet]
    outs: [artifacts/model]
"""


def git(project, *arguments):
    call(["git", "-c", "user.name=T", "-c", "user.email=t@localhost", *arguments], project.root)


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path / "our newsroom ø")
    write_project(project.root, Params())
    project.studies.unlink()
    (project.root / "dvc.yaml").write_text(PIPELINE)
    (project.root / "export").mkdir()
    (project.root / "export/ingest.json").write_text("{}")
    git(project, "commit", "-am", "A quick pipeline")
    return project


def run(project, reader, automatic=True):
    """A run on a log of this reader and one other."""
    log = pd.DataFrame({"reader_id": [reader, "other"], "article_id": "a1"}, dtype="category")
    log["time"] = pd.Timestamp("2026-03-04", tz="UTC")
    log.to_parquet(project.root / "export/clicks.parquet")
    try:
        reproduce(project, automatic=automatic)
        shutil.copyfile(project.clicks, project.reader_log)
    finally:
        notes = clean_up(project, Registry.of(project, Params().tracking)) if automatic else []
    return "\n".join(notes)


def readers_in(folder):
    files = [file for file in folder.rglob("*") if file.is_file() and "export" not in file.parts]
    logs = [file for file in files if file.read_bytes().startswith(b"PAR1")]
    columns = [pd.read_parquet(log)["reader_id"] for log in logs]
    return {reader for column in columns for reader in column.cat.categories} - {"other"}


def cached(project):
    return readers_in(DvcCache.of(project).folder)


def erase(project, *readers):
    with closing(Store(project.store)) as store:
        store.write(Writes(erased=list(readers)))


def use_cache(project, folder, more=""):
    (project.root / ".dvc/config.local").write_text(f"[cache]\ndir = {folder}\n{more}")


def test_the_cache_levels_off_and_what_was_removed_can_be_made_again(project):
    counts = []
    for reader in ("ann", "bo", "cy", "ann"):
        assert run(project, reader) == ""
        assert readers_in(project.root) == {reader}
        counts.append(sum(file.is_file() for file in (project.root / ".dvc/cache").rglob("*")))
    assert len(set(counts)) == 1
    shutil.rmtree(project.artifacts)
    call(["dvc", "checkout"], project.root)
    assert readers_in(project.artifacts) == {"ann"}


def test_what_a_manual_run_made_stays_whole(project):
    run(project, "ann")  # which stores the ingest.json that the manual run has too
    run(project, "by hand", automatic=False)
    lock = (project.root / "dvc.lock").read_bytes()
    (project.root / "export/ingest.json").write_text("[]")
    run(project, "bo")
    assert cached(project) == {"by hand", "bo"}
    (project.root / "dvc.lock").write_bytes(lock)
    call(["dvc", "checkout", "--force"], project.root)
    assert project.ingest_summary.read_text() == "{}"


def test_what_git_holds_anywhere_stays(project):
    def commit_and_leave(reader, *ref):
        run(project, reader)
        git(project, "add", "dvc.lock")
        git(project, "commit", "-m", reader)
        git(project, *ref)
        git(project, "reset", "HEAD^")

    commit_and_leave("branch", "branch", "side")
    commit_and_leave("tag", "tag", "v1")
    commit_and_leave("experiment", "update-ref", "refs/exps/ab/cdef/trial", "HEAD")
    git(project, "reflog", "expire", "--expire=all", "--all")
    run(project, "nowhere")
    run(project, "staged")
    git(project, "add", "dvc.lock")
    run(project, "now")
    assert cached(project) == {"branch", "tag", "experiment", "staged", "now"}
    git(project, "branch", "-D", "side")
    run(project, "now")
    assert "branch" not in cached(project)


def test_nothing_is_removed_when_git_cannot_answer(project, monkeypatch):
    def no_git(command, **options):
        raise FileNotFoundError(command[0])

    run(project, "ann")
    monkeypatch.setattr(subprocess, "run", no_git)
    assert "git cannot tell what is committed" in run(project, "bo")
    assert cached(project) == {"ann", "bo"}


def test_a_moved_cache_is_cleaned_but_for_what_another_project_names(project, tmp_path):
    run(project, "ann")
    use_cache(project, (project.root / ".dvc/cache").rename(tmp_path / "cache"))
    run(project, "bo")
    assert cached(project) == {"bo"}
    twin = Project(copy_project(project.root, tmp_path / "twin"))
    DvcCache.of(twin).announce(twin)
    run(project, "cy")
    assert cached(project) == {"bo", "cy"}


def test_a_cache_that_other_users_share_is_left_alone(project, tmp_path):
    use_cache(project, tmp_path / "cache", "shared = group")
    run(project, "ann")
    erase(project, "ann")
    notes = run(project, "bo")
    assert "dvc gc --projects" in notes and "may hold an erased reader" in notes
    assert cached(project) == {"ann", "bo"}


def test_the_next_run_finishes_a_clean_up_that_was_cut_short(project, monkeypatch):
    def killed(path):
        unlink(path)
        raise KeyboardInterrupt

    unlink = Path.unlink
    run(project, "ann")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(
            Path, "unlink", lambda p, **k: killed(p) if "md5" in p.parts else unlink(p, **k)
        )
        run(project, "bo")
    run(project, "cy")
    assert cached(project) == {"cy"}
    assert len(list((project.root / ".dvc/cache").glob("runs/*/*"))) == 2


@pytest.mark.parametrize("failure", ["down", "broken"])
def test_even_a_run_that_fails_leaves_no_erased_reader(project, failure):
    run(project, "ann")
    erase(project, "ann")
    (project.root / failure).touch()
    with pytest.raises(SystemExit):
        run(project, "bo")
    assert "ann" not in readers_in(project.root)
    assert pd.read_parquet(project.reader_log)["reader_id"].tolist() == ["other"]


def test_clicks_past_their_days_are_gone_before_an_automatic_run_reads_the_store(
    project, monkeypatch
):
    def read_store(*_, **__):
        read.extend(click.reader_id for page in store.clicks(0, 99) for click in page)
        raise CitydeskError("That will do.")

    read = []
    monkeypatch.chdir(project.root)
    monkeypatch.setattr("citydesk.cli.run.reproduce", read_store)
    project.state.mkdir()
    with closing(Store(project.store)) as store:
        for reader, days in (("old", 2), ("new", 89)):
            store.write(Writes(clicks=[StoredClick(reader, "a1", 0, {})]))
            with store.transaction() as db:  # the days go by
                db.execute(clicks.update().values(received=clicks.c.received - days * DAY))
        CliRunner().invoke(main, ["run", "--automatic", "-S", "serving.keep_days=1"])
    assert read == ["new"]


def test_on_request_every_copy_goes_but_a_committed_one(project):
    run(project, "ann")
    git(project, "add", "dvc.lock")
    git(project, "commit", "-m", "Keep this run")
    for reader in ("bo", "stays", "cy"):
        run(project, reader, automatic=False)
    erase(project, "ann", "bo", "cy")
    copies = remove_erased_copies(project)
    assert readers_in(project.root) == {"ann", "stays"}
    assert len(copies.removed) == 4
    assert list(copies.kept.values()) == ["A committed dvc.lock names it."]
    run(project, "di")
    assert readers_in(project.artifacts) == {"di"}
