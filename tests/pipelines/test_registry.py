"""The project's own MLflow store, when it is moved, missing, damaged or replaced."""

import shutil
import sys
import time

import pytest
from click.testing import CliRunner
from projects import call, citydesk

from citydesk import CitydeskError, load
from citydesk.cli import main
from citydesk.hashing import digest
from citydesk.project.params import Params
from citydesk.tracking.registry import Registry


@pytest.fixture
def registry(own_project):
    return Registry.of(own_project, Params().tracking)


def test_loading_a_moved_project_neither_copies_nor_writes(own_project, registry):
    before = digest(own_project.mlruns)
    assert load().reader_ids
    with registry.bundle("1") as folder:
        assert folder.is_relative_to(own_project.mlruns)
    assert digest(own_project.mlruns) == before


@pytest.mark.parametrize("uri", [None, "models:/citydesk/1", "runs:/0123/model"])
def test_loading_creates_no_database(own_project, uri):
    shutil.rmtree(own_project.mlruns)
    with pytest.raises(CitydeskError, match=r"has no (champion|version|runs)"):
        load(uri)
    assert not own_project.mlruns.exists()


def test_a_file_uri_needs_no_store(trained_project, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert load((trained_project / "artifacts/bundles/best").as_uri()).about.fusion == "gated"
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
@pytest.mark.parametrize(
    "damage", [lambda whole: b"no database " * 500, lambda whole: whole[:5000]], ids=["text", "cut"]
)
@pytest.mark.parametrize("command", ["models", "run"])
def test_a_damaged_database_is_named_in_one_line(own_project, damage, command):
    database = own_project.mlruns / "mlflow.db"
    database.write_bytes(damage(database.read_bytes()))
    result = citydesk(command, cwd=own_project.root, check=False)
    (said,) = result.stderr.splitlines()
    assert (result.returncode, "mlflow.db cannot be used" in said) == (1, True)


def test_a_database_that_cannot_be_opened_is_named_without_retries(own_project):
    database = own_project.mlruns / "mlflow.db"
    database.unlink()
    (database / "a folder").mkdir(parents=True)  # permissions would not stop root
    started = time.monotonic()
    result = CliRunner().invoke(main, ["models"])
    assert (result.exit_code, "unable to open" in result.output) == (1, True)
    assert time.monotonic() - started < 60


def test_an_open_registry_follows_a_database_that_was_restored(registry, tmp_path):
    backup = shutil.copy(registry.store.database, tmp_path / "backup.db")
    registry.promote("2", "By hand.")
    assert registry.version_of("champion") == "2"
    backup.replace(registry.store.database)
    assert registry.version_of("champion") == "1"


def test_a_promotion_and_a_rollback_keep_every_reason(registry):
    def models(*arguments):
        return CliRunner().invoke(main, ["models", *arguments], catch_exceptions=False).output

    registry.store.client.delete_model_version_tag(registry.name, "1", "reason_1")  # as in 0.1.0
    first, second = (registry.get(number).tags["reason"] for number in "12")
    for _ in range(2):
        models("promote", "2", "--reason", "Its mix.")
        models("rollback")
    for _ in range(2):
        registry.set_reason("2", "Not promoted.")
    up, back = "Promoted by hand. Its mix.", "Rolled back to, from version 2."
    assert [each.text for each in registry.get("1").reasons] == [first, back, back]
    assert [each.text for each in registry.get("2").reasons] == [second, up, up, "Not promoted."]
    assert first in models()
    assert first in registry.store.client.get_model_version(registry.name, "1").description
    told = [line.partition(" UTC: ")[2] for line in models("history").splitlines()]
    assert told[-5:] == [up, back, up, back, "Not promoted."]


def test_a_version_holds_no_pickle_and_names_one_module_of_ours(registry):
    with registry.bundle("1") as bundle:
        model = bundle.parents[1]
    assert not list(model.rglob("*.pkl"))
    (code,) = model.rglob("*.py")
    ours = [line for line in code.read_text().splitlines() if "citydesk" in line]
    assert ours == ["from citydesk.pyfunc import Recommendations"]


@pytest.mark.slow
def test_the_fingerprint_notices_a_promotion_and_imports_mlflow_only_without_the_runner(
    own_project, registry, monkeypatch
):
    def fingerprint(*_):
        stage = [sys.executable, "-X", "importtime", "-m", "citydesk.pipelines.fingerprint"]
        imports = call(stage, own_project.root).stderr
        seen.append(((own_project.inputs / "news").read_text(), " mlflow\n" in imports))

    seen, before = [], (own_project.inputs / "news").read_text()
    registry.promote("2", "By hand.")
    fingerprint()
    monkeypatch.setattr("citydesk.pipelines.runner._reproduce", fingerprint)
    assert CliRunner().invoke(main, ["run"], catch_exceptions=False).exit_code == 0
    (alone, imported_alone), (handed_down, imported) = seen
    assert before != alone == handed_down
    assert (imported_alone, imported) == (True, False)
