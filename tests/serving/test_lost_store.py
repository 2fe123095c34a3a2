"""A store that is emptied or lost is refused, and its withdrawals and erasures outlive it."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from serving.sites import (
    ACCIDENTS,
    FILE_ACCIDENTS,
    bare_project,
    click,
    command,
    execute,
    post,
    readers,
    replace_store,
    withdrawn,
)

from citydesk.backup.databases import export_store
from citydesk.pipelines.fingerprint import describe_store
from citydesk.project.folder import Project
from citydesk.store.errors import LostStoreError, StoreError
from citydesk.store.project_store import ProjectStore
from citydesk.store.rows import Writes
from citydesk.store.store import Store

EVERY_ACCIDENT = ACCIDENTS | FILE_ACCIDENTS
CASES = [("sqlite", name) for name in EVERY_ACCIDENT]
CASES += [pytest.param("postgresql", name, marks=pytest.mark.slow) for name in ACCIDENTS]
REMEDY = r"citydesk restore FILE.*citydesk restore --without-backup"


@pytest.fixture
def project(location, tmp_path, monkeypatch):
    """Its backup and its older copy were made before a withdrawal, a lifting and an erasure."""
    monkeypatch.setattr("citydesk.store.project_store.RECORD_SECONDS", 0)
    project = bare_project(tmp_path / "site", isinstance(location, str) and location)
    post(project, clicks=[click("kept"), click("erased-reader")], withdrawn=["early", "lifted"])
    export_store(project.store, tmp_path / "older.db")
    command(project.root, "backup", tmp_path / "backup.zip")
    post(project, withdrawn=["late"], restored=["lifted"], erased=["erased-reader"])
    return project


def assert_removals_hold(project):
    post(project, clicks=[click("erased-reader", "b"), click("newcomer")])
    assert "newcomer" in readers(project)
    assert "erased-reader" not in readers(project)
    assert withdrawn(project) == {"early", "late"}
    with closing(ProjectStore(project)) as store:
        assert store.identify(store.erasures(), ["kept", "erased-reader"]) == ["erased-reader"]


@pytest.mark.parametrize(("location", "accident"), CASES, indirect=["location"])
@pytest.mark.parametrize("remedy", ["backup", "none"])
def test_a_lost_store_is_refused_until_a_remedy_is_used(project, accident, remedy, tmp_path):
    version = describe_store(project)
    project.reader_summary.write_text(json.dumps({"store": {"version": version}}))
    project.snapshot.touch()
    EVERY_ACCIDENT[accident](project.store, tmp_path / "older.db")
    for _ in range(2):
        with pytest.raises(LostStoreError, match=REMEDY):
            describe_store(project)
    assert accident != "deleted" or not project.store.exists()
    before = (tmp_path / "backup.zip").read_bytes()
    assert "restore" in command(project.root, "backup", tmp_path / "backup.zip", fails=True)
    assert (tmp_path / "backup.zip").read_bytes() == before

    if remedy == "none":
        command(project.root, "restore", "--without-backup")
    else:
        is_in_the_way = isinstance(project.store, str) and not accident.startswith("tables")
        command(project.root, "restore", "../backup.zip", fails=is_in_the_way)
        if is_in_the_way:
            command(project.root, "restore", "../backup.zip", "--store-only", "--force")
        assert readers(project) == ["kept"]
    assert_removals_hold(project)
    assert int(describe_store(project).split(":")[1]) > int(version.split(":")[1]) + 10**9
    assert project.last_ingest() == {"store": {}}
    assert not project.snapshot.exists()


@pytest.mark.parametrize(
    ("location", "accident"),
    [case for case in CASES if case[1] not in ("garbage", "cut short")],
    indirect=["location"],
)
def test_a_store_that_is_lost_while_in_use_takes_no_more_writes(project, accident, tmp_path):
    with closing(ProjectStore(project)) as store:
        EVERY_ACCIDENT[accident](project.store, tmp_path / "older.db")
        for use in (store.position, lambda: store.write(Writes(clicks=[click("x")])), store.write):
            with pytest.raises(LostStoreError, match=REMEDY):
                use()


@pytest.mark.parametrize("location", ["sqlite"], indirect=True)
class TestOnSqlite:
    def test_a_head_that_goes_back_is_noticed(self, project):
        with closing(ProjectStore(project)) as store:
            execute(project.store, "UPDATE citydesk_state SET head = head - 1")
            with pytest.raises(LostStoreError, match="older copy"):
                store.write(Writes(clicks=[click(str(n)) for n in range(9)]))

    def test_a_copy_that_lacks_only_clicks_is_older_too(self, project, tmp_path):
        export_store(project.store, tmp_path / "recent.db")
        post(project, clicks=[click("later")])
        replace_store(project.store, tmp_path / "recent.db")
        with pytest.raises(LostStoreError, match="older copy"):
            ProjectStore(project)

    def test_the_record_is_private_and_names_no_reader(self, project):
        assert b"erased-reader" not in project.removals.read_bytes()
        assert project.removals.stat().st_mode & 0o077 == 0

    @pytest.mark.parametrize("content", [None, b"", b"garbage!" * 999])
    def test_a_sound_store_fills_a_missing_or_damaged_record(self, project, content):
        project.removals.unlink() if content is None else project.removals.write_bytes(content)
        ProjectStore(project).close()
        project.store.unlink()
        command(project.root, "restore", "--without-backup")
        assert_removals_hold(project)

    def test_an_emptied_store_is_refused_without_a_record_too(self, project):
        project.removals.unlink()
        project.store.write_bytes(b"")
        for _ in range(2):
            with pytest.raises(LostStoreError):
                ProjectStore(project)

    def test_removals_survive_one_loss_after_another(self, project):
        for _ in range(2):
            project.store.unlink()
            command(project.root, "restore", "--without-backup")
        project.store.unlink()
        command(project.root, "restore", "../backup.zip")
        assert_removals_hold(project)

    def test_a_copied_project_opens_and_leaves_the_original_alone(self, project, tmp_path):
        copy = Project(shutil.copytree(project.root, tmp_path / "copy"))
        post(copy, withdrawn=["only there"])
        assert_removals_hold(project)

    def test_a_sound_store_is_not_given_up(self, project):
        assert "not lost" in command(project.root, "restore", "--without-backup", fails=True)
        assert readers(project) == ["kept"]

    def test_a_removal_is_not_acknowledged_until_it_is_recorded(self, project):
        with closing(ProjectStore(project)) as store:
            project.removals.write_bytes(b"garbage!" * 999)
            with pytest.raises(StoreError, match="cannot be written"):
                store.write(Writes(withdrawn=["last"]))
            store.write(Writes(withdrawn=["last"]))
            project.store.unlink()
        command(project.root, "restore", "--without-backup")
        assert withdrawn(project) == {"early", "late", "last"}


@pytest.mark.parametrize("location", ["sqlite"], indirect=True)
@pytest.mark.parametrize("target", ["new", "used", pytest.param("pg", marks=pytest.mark.slow)])
def test_a_change_of_store_carries_removals_there_and_back(
    project, target, tmp_path, monkeypatch, request
):
    url = f"sqlite:///{tmp_path}/next.db"
    if target == "pg":
        url = request.getfixturevalue("postgres").new_database()
    if target == "used":
        with closing(Store(url)) as store:
            store.write(Writes(clicks=[click("erased-reader")], restored=["late"]))
    monkeypatch.setenv("CITYDESK_STORE", url)
    assert_removals_hold(project)
    post(project, withdrawn=["lifted"], restored=["early"], erased=["kept"])
    monkeypatch.delenv("CITYDESK_STORE")
    assert (withdrawn(project), readers(project)) == ({"late", "lifted"}, [])


def test_workers_that_start_and_write_together_record_everything(tmp_path):
    project = bare_project(tmp_path / "site")

    def work(worker):
        with closing(ProjectStore(project)) as store:
            for n in range(5):
                store.write(Writes(withdrawn=[f"{worker}{n}"]))

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, "abc"))
    project.store.unlink()
    command(project.root, "restore", "--without-backup")
    assert withdrawn(project) == {f"{worker}{n}" for worker in "abc" for n in range(5)}
