"""`citydesk backup` and `citydesk restore`."""

import json
import random
import shutil
import threading
import zipfile
from contextlib import closing

import pandas as pd
import pytest
from filelock import FileLock
from projects import citydesk
from serving.newsroom import Site, eventually, running, served_copy
from serving.sites import bare_project, click, command, post, readers, withdrawn

import citydesk as library
from citydesk.data.tables import HOUR, microseconds, timestamp
from citydesk.project.folder import Project
from citydesk.serving.server import application
from citydesk.store.project_store import ProjectStore
from citydesk.store.rows import Writes

KEPT = (
    "editorial.yaml", "labelling/corrections.csv", "exports/ø.csv", "feeds/addresses/a.parquet",
    "dvc.lock", ".dvc/plots/a.json", ".citydesk/token", ".citydesk/editorial.yaml",
    ".citydesk/labels/answers.jsonl", ".citydesk/tuning/1.jsonl", ".citydesk/clicks.parquet",
    "mlruns/artifacts/models/m-1/MLmodel", "artifacts/labels/chain/chain.json",
)  # fmt: skip
REBUILT = (
    ".dvc/cache/files/md5/00/11", ".citydesk/snapshot.npz", "artifacts/data/clicks.parquet",
    "reports/report.html", "run.log", "env/pyvenv.cfg", ".git/config",
)  # fmt: skip


def contents(folder):
    files = (file for file in folder.rglob("*") if file.is_file() and file.suffix != ".lock")
    return {file: file.read_bytes() for file in files}


@pytest.fixture
def project(tmp_path):
    project = bare_project(tmp_path / "site")
    for name in (*KEPT, *REBUILT):
        (project.root / name).parent.mkdir(parents=True, exist_ok=True)
        (project.root / name).write_text(name)
    post(project, clicks=[click("ann"), click("bob")], withdrawn=["pulled"])
    command(project.root, "backup", "../backup.zip")
    return project


def test_what_cannot_be_rebuilt_comes_back_for_its_owner_alone(project, tmp_path):
    shutil.rmtree(project.root)
    command(tmp_path, "restore", "backup.zip", "new/site")
    restored = Project(tmp_path / "new/site")
    assert [(restored.root / name).read_text() for name in KEPT] == list(KEPT)
    assert not any((restored.root / name).exists() for name in REBUILT)
    assert (readers(restored), withdrawn(restored)) == (["ann", "bob"], {"pulled"})
    private = [tmp_path / "backup.zip", restored.state, restored.store, restored.token]
    assert [path.stat().st_mode & 0o077 for path in private] == [0] * 4


def test_it_says_what_lies_elsewhere_and_holds_no_earlier_backup(project, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "http://me:hunter2@mlflow.example")
    project.params_file.write_text("data: {clicks: ../clicks.csv}")
    command(project.root, "backup", "monday.zip")
    said = command(project.root, "backup", "tuesday.zip")
    assert "http://mlflow.example" in said
    assert "../clicks.csv" in said
    with zipfile.ZipFile(project.root / "tuesday.zip") as archive:
        assert not [name for name in archive.namelist() if "day.zip" in name]


def test_a_backup_replaces_nothing_but_a_backup_that_holds_no_more(project, tmp_path):
    assert "not a backup" in command(project.root, "backup", "params.yaml", fails=True)
    command(project.root, "backup", "../backup.zip")
    shutil.rmtree(project.state)
    before = contents(tmp_path)
    assert "holds a store" in command(project.root, "backup", "../backup.zip", fails=True)
    assert contents(tmp_path) == before


def test_nothing_is_overwritten_unless_forced_and_no_removal_is_undone(project, tmp_path):
    post(project, clicks=[click("cy")], withdrawn=["later"], erased=["bob"])
    assert "--force" in command(project.root, "restore", "../backup.zip", fails=True)
    project.editorial.write_text("block: {articles: [a]}")
    before = contents(project.root)
    for options in ([], ["--store-only"]):
        assert "--force" in command(project.root, "restore", "../backup.zip", *options, fails=True)
    assert contents(project.root) == before
    shutil.rmtree(project.root / ".git")
    command(project.root, "restore", "../backup.zip", "--force")
    assert project.editorial.read_text() == "editorial.yaml"
    assert (readers(project), withdrawn(project)) == (["ann"], {"pulled", "later"})


def test_a_project_that_lost_its_store_keeps_its_newer_files(project):
    project.editorial.write_text("block: {articles: [a]}")
    project.store.unlink()
    command(project.root, "restore", "../backup.zip")
    assert (project.editorial.read_text(), readers(project)) == (
        "block: {articles: [a]}",
        ["ann", "bob"],
    )


def test_another_project_s_backup_does_not_stand_in_for_a_lost_store(project, tmp_path):
    other = bare_project(tmp_path / "other")
    other.editorial.write_text("{}")
    post(other, clicks=[click("cy")])
    other.store.unlink()
    assert "editorial.yaml" in command(other.root, "restore", "../backup.zip", fails=True)


def test_a_restore_from_inside_the_project_to_another_folder_takes_its_record_along(project):
    post(project, withdrawn=["later"], erased=["bob"])
    command(project.root, "restore", "../backup.zip", "../new")
    restored = Project(project.root.with_name("new"))
    assert (readers(restored), withdrawn(restored)) == (["ann"], {"pulled", "later"})


@pytest.mark.parametrize("lock", ["run.lock", "tasks-0.lock"])
def test_nothing_is_restored_under_a_service_or_a_run(project, lock):
    with FileLock(project.state / lock):
        assert "running" in command(project.root, "restore", "../backup.zip", "--force", fails=True)


@pytest.mark.slow
def test_a_damaged_file_is_refused_or_restored_whole(project, tmp_path):
    whole, chance, refused = (tmp_path / "backup.zip").read_bytes(), random.Random(0), 0
    for n in range(40):
        damaged, at = bytearray(whole), chance.randrange(len(whole))
        damaged[at] ^= 1 << chance.randrange(8)
        (tmp_path / "damaged.zip").write_bytes(damaged if n % 4 else whole[:at])
        try:
            assert "backup" in command(tmp_path, "restore", "damaged.zip", f"to{n}", fails=True)
            refused += 1
        except AssertionError:  # the bit was in a file's date, say
            assert [(tmp_path / f"to{n}" / name).read_text() for name in KEPT] == list(KEPT)
            assert readers(Project(tmp_path / f"to{n}")) == ["ann", "bob"]
        else:
            assert not (tmp_path / f"to{n}").exists()
    assert refused > 20


@pytest.mark.parametrize("name", ["../out", "{tmp}/out", "a/../../out", "..\\out", ".git/config"])
def test_a_path_that_leaves_the_project_is_refused(name, tmp_path):
    name = name.format(tmp=tmp_path)
    with zipfile.ZipFile(tmp_path / "bad.zip", "w") as archive:
        archive.writestr("citydesk-backup", "1")
        archive.writestr(f"project/{name}", "")
        archive.writestr("manifest.json", json.dumps({"files": [name]}))
    assert "no file of a project" in command(tmp_path, "restore", "bad.zip", "new", fails=True)
    assert [file.name for file in tmp_path.iterdir()] == ["bad.zip"]


@pytest.mark.slow
def test_a_backup_under_writes_is_of_one_moment(location, tmp_path):
    project = bare_project(tmp_path / "site", isinstance(location, str) and location)
    post(project, clicks=[click(f"early-{n}") for n in range(5_000)])
    stop, written = threading.Event(), []

    def write():
        with closing(ProjectStore(project)) as store:
            while not stop.is_set():
                name = f"late-{len(written)}"
                store.write(Writes(clicks=[click(name)], withdrawn=[name]))
                written.append(name)

    (writer := threading.Thread(target=write)).start()
    try:
        acknowledged = set(eventually(lambda: written[:]))
        command(project.root, "backup", "../backup.zip")
    finally:
        stop.set()
        writer.join()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CITYDESK_STORE", f"sqlite:///{tmp_path}/restored.db")
        command(tmp_path, "restore", "backup.zip", "new")
        restored = Project(tmp_path / "new")
        assert acknowledged <= set(readers(restored)[5_000:]) == withdrawn(restored)


@pytest.mark.slow
def test_a_store_moves_to_postgresql_and_is_kept_when_it_outlives_the_machine(
    project, postgres, tmp_path, monkeypatch
):
    monkeypatch.setenv("CITYDESK_STORE", postgres.new_database())
    command(project.root, "restore", "../backup.zip", "--store-only")
    post(project, clicks=[click("cy")])
    assert "stays as it is" in command(tmp_path, "restore", "backup.zip", "new")
    assert readers(Project(tmp_path / "new")) == ["ann", "bob", "cy"]


@pytest.mark.slow
def test_a_backup_restored_into_an_empty_folder_serves_the_same_lists(
    trained_project, tmp_path, monkeypatch
):
    project = served_copy(trained_project, tmp_path / "original")
    log = pd.read_parquet(project.reader_log)
    clock = int(microseconds(log["time"]).max()) + HOUR
    monkeypatch.setattr("citydesk.store.live_model.now", lambda: clock)
    monkeypatch.setattr("citydesk.serving.service.WRITE_SECONDS", 600)  # the first may compile code
    regular, erased = log["reader_id"].unique()[-2:]

    def lists(site):
        answers = (site.answer(reader_id=one, k=20) for one in (regular, erased, "newcomer", ""))
        return [(answer["articles"], answer["model_version"]) for answer in answers]

    with running(application(project)) as port, Site(project, port) as site:
        first, second, third = site.listed(k=3)
        site.publish(locality="local", published_at=timestamp(clock - HOUR).isoformat())
        site.send_rows("clicks", {"reader_id": "newcomer", "article_id": first})
        site.delete(f"/v1/articles/{second}").raise_for_status()
        site.delete(f"/v1/readers/{erased}").raise_for_status()
        project.editorial.write_text(f"block: {{articles: ['{third}']}}")
        before, token = lists(site), site.token
        command(project.root, "backup", "../backup.zip")
        assert "service" in command(project.root, "restore", "../backup.zip", "--force", fails=True)

        project.store.unlink()
        assert site.delete(f"/v1/articles/{first}").status_code == 503
        assert "store" in site.problems()
        assert lists(site) == before
    with pytest.raises(library.CitydeskError, match="citydesk restore"):
        library.load(project.bundles / "best")
    for words in (["serve", "--port", "0"], ["run"]):
        refusal = citydesk(*words, cwd=project.root, check=False)
        assert (refusal.returncode, "citydesk restore" in refusal.stderr) == (1, True)
    assert not project.store.exists()

    shutil.rmtree(project.root)
    (tmp_path / "elsewhere").mkdir()
    command(tmp_path / "elsewhere", "restore", "../backup.zip")
    restored = Project(tmp_path / "elsewhere")
    with running(application(restored)) as port, Site(restored, port) as site:
        assert (lists(site), site.token) == (before, token)
        assert not site.problems()
