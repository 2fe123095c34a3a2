"""A project's life after its first run."""

import json
import re
import shutil
import sys

import pandas as pd
import pytest
from click.testing import CliRunner
from projects import call, citydesk, settings

from citydesk import CitydeskError, load
from citydesk.cli import main
from citydesk.imports import PACKAGE
from citydesk.pipelines.gated_search import kept_findings
from citydesk.project.folder import Project
from citydesk.project.params import Params, override
from citydesk.tracking.records import read_records
from citydesk.tracking.registry import Registry
from citydesk.tracking.runs import publish


def stages(result):
    return re.findall(r"^== (\w+)", result.stdout, re.MULTILINE)


def trained(result):
    return [stage for stage in stages(result) if stage not in ("register", "report")]


def registry_of(project):
    return Registry.of(project, Params().tracking)


def models(*arguments):
    return CliRunner().invoke(main, ["models", *arguments])


def edit(project, old, new):
    text = project.params_file.read_text()
    assert text.count(old) == 1
    project.params_file.write_text(text.replace(old, new))


def test_a_model_of_another_name_is_managed_from_outside_its_project(own_project, monkeypatch):
    registry = registry_of(own_project)
    registry.store.client.rename_registered_model("citydesk", "gazette")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", registry.store.uri)
    monkeypatch.chdir(own_project.root.parent)
    assert "no model named 'citydesk'. It has gazette." in models().output
    assert "The champion is version 1" in models("--name", "gazette").output
    assert "replaced no champion" in models("--name", "gazette", "rollback").output


def test_an_older_champion_learns_that_an_article_was_refiled(own_project):
    articles = pd.read_parquet(own_project.reader_articles)
    articles.loc[articles["article_id"] == "a170", ["category", "title"]] = ["Obituaries", "New"]
    articles.to_parquet(own_project.reader_articles)
    known = load().catalogue.to_frame().set_index("article_id")
    assert list(known.loc["a170", ["category", "title"]]) == ["Obituaries", "New"]


def test_a_password_in_the_feeds_address_is_not_published(own_project):
    params = override(Params(), ["data.clicks=x", "data.articles=http://me:pw@127.0.0.1/rss?key=k"])
    run_id = publish(own_project, params, title="pipeline", stages=["validate"], protocol="live")
    logged = registry_of(own_project).store.client.get_run(run_id).data.params
    assert logged["data.articles"] == "http://127.0.0.1/rss"


@pytest.mark.slow
def test_a_moved_project_loads_at_once_and_is_repaired_without_training(own_project):
    assert load().reader_ids
    with registry_of(own_project).bundle("1") as folder:
        (folder / "catalogue.parquet").write_text("damaged on the way")
    with pytest.raises(CitydeskError, match="is damaged"):
        load()
    result = citydesk("run", cwd=own_project.root)
    assert (trained(result), "still the champion" in result.stdout) == ([], True)
    assert load().reader_ids
    client = registry_of(own_project).store.client
    run = client.get_run(json.loads(own_project.registration.read_text())["run_id"])
    assert run.info.artifact_uri.startswith(own_project.mlruns.as_uri())
    assert len(client.search_runs([run.info.experiment_id], "tags.kind = 'pipeline'")) == 1

    again = call([sys.executable, "-m", "dvc", "repro"], own_project.root)
    assert re.findall(r"Running stage '(\w+)'", again.stdout) == ["fingerprint"]


@pytest.mark.slow
def test_a_project_without_mlruns_git_or_lock_gets_its_champion_back(own_project):
    before = load().recommend(history=["a170"])
    shutil.rmtree(own_project.mlruns)
    shutil.rmtree(own_project.root / ".git")
    (own_project.root / "dvc.lock").write_text("schema: '2.0'\nstages:\n  ingest:\n    de")
    (own_project.root / ".dvc/tmp/rwlock").write_text('{"write": {"artif')
    with pytest.raises(CitydeskError, match="no champion yet"):
        load()
    assert trained(citydesk("run", cwd=own_project.root)) == []
    assert load().recommend(history=["a170"]).equals(before)
    registry = registry_of(own_project)
    assert (
        registry.store.client.get_run(registry.get("champion").run_id).data.tags["cached"] == "true"
    )


@pytest.mark.slow
def test_an_experiment_then_promotion_and_rollback_by_hand(own_project):
    registry, written = registry_of(own_project), own_project.params_file.read_text()
    result = citydesk("run", *settings("fusion.gated.epochs=3"), cwd=own_project.root)
    assert trained(result) == ["fusion", "evaluate"]
    assert "An experiment never replaces a champion" in result.stdout
    assert own_project.params_file.read_text() == written
    assert registry.version_of("champion") == "1"
    tried = registry.get("latest")
    assert tried.tags["experiment"] == "fusion.gated.epochs=3"

    assert "replaced no champion" in models("rollback").output
    assert "95% interval" in models("compare", tried.number).output
    assert models("promote", tried.number, "--reason", "Our editors like it.").exit_code == 0
    assert f"version {tried.number}. Promoted by hand. Our editors like it." in models().output
    assert models("rollback").exit_code == 0
    assert (registry.version_of("champion"), registry.held()) == ("1", True)
    assert "A rollback holds" in models("list").output
    assert models("promote", "1").exit_code == 0
    assert not registry.held()


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda text: text[:100], "is damaged"),
        (lambda text: re.sub(r'"format": \d+', '"format": 99', text), "newer citydesk"),
    ],
)
def test_a_version_that_does_not_load_is_not_promoted(own_project, change, said):
    registry = registry_of(own_project)
    with registry.bundle(registry.version_of("paper")) as folder:
        (folder / "manifest.json").write_text(change((folder / "manifest.json").read_text()))
    result = models("promote", "paper")
    assert (result.exit_code, said in result.output) == (1, True)
    assert registry.version_of("champion") == "1"


@pytest.mark.slow
def test_a_stage_that_refuses_its_input_ends_the_run_in_one_line(own_project):
    (own_project.root / "empty.csv").write_text("reader_id,article_id,time\n")
    result = citydesk("run", *settings("data.clicks=empty.csv"), cwd=own_project.root, check=False)
    assert result.returncode == 1
    assert len(result.stderr.splitlines()) <= 2 and "is empty" in result.stderr
    assert load().reader_ids  # though DVC has deleted the stage's outputs


@pytest.mark.slow
def test_edited_editorial_and_ingest_code_retrains_nothing_on_the_same_data(own_project, tmp_path):
    edited = shutil.copytree(PACKAGE, tmp_path / "edited/citydesk")
    for file in [*edited.glob("editorial/*.py"), *edited.glob("ingest/**/*.py")]:
        file.write_text(file.read_text() + "# An edit.\n")
    ran = stages(citydesk("run", cwd=own_project.root, PYTHONPATH=str(edited.parent)))
    assert "ingest" in ran
    assert not {"tune", "experts", "fusion"} & set(ran)


@pytest.mark.slow
def test_newer_data_takes_over_unless_a_rollback_holds(own_project, tmp_path):
    import pandas as pd

    from citydesk.data.synthetic import newspaper
    from citydesk.data.synthetic.settings import SyntheticSettings

    clicks, articles = newspaper(SyntheticSettings(scale=0.2, days=16, audience=5), seed=1)
    articles.to_parquet(tmp_path / "articles.parquet")
    edit(own_project, "  clicks: null", f"  clicks: {tmp_path}/clicks.parquet")
    edit(own_project, "  articles: null", f"  articles: {tmp_path}/articles.parquet")
    edit(own_project, "  trials: 2", "  trials: 0")
    registry = registry_of(own_project)

    def run_until(day):
        end = clicks["time"].min() + pd.Timedelta(days=day)
        clicks[clicks["time"] < end].to_parquet(tmp_path / "clicks.parquet")
        return citydesk("run", cwd=own_project.root).stdout

    assert "is the new champion. It beats trending:" in run_until(8)  # the synthetic one yields
    first = registry.version_of("champion")
    assert re.search("is the new champion. .*the champion: MRR", run_until(12))
    models("rollback")
    assert "A rollback holds" in citydesk("run", cwd=own_project.root).stdout
    assert "A rollback holds" in run_until(16)
    assert registry.version_of("champion") == first
    assert load().newest == clicks["time"].max().value // 1000  # the old weights, on the new log


@pytest.mark.slow
def test_the_starter_is_the_champion_until_a_model_beats_it_on_enough_clicks(own_project):
    shutil.rmtree(own_project.mlruns)
    edit(own_project, "  questions: 1000  # The most questions asked", "  questions: 150  # The")
    said = citydesk("run", cwd=own_project.root).stdout
    assert "It must beat the starter on 200" in said and "So the starter is the champion" in said
    assert load().about.fusion == "starter"
    edit(own_project, "  questions: 150 ", "  questions: 1000 ")
    assert re.search(
        "new champion. .*beats the starter", citydesk("run", cwd=own_project.root).stdout
    )
    models("rollback")
    assert load().about.fusion == "starter"


@pytest.mark.slow
def test_tune_extends_the_stages_study_and_the_next_run_uses_it(own_project):
    said = citydesk("tune", "--trials", "4", cwd=own_project.root).stdout
    assert "SASRec: The best of 6 trials" in said and "ranker: The best of 4 trials" in said
    citydesk("tune", "--trials", "2", "--segment", "local", cwd=own_project.root)
    kept = json.loads(own_project.best_params.read_text())
    found, run = kept["segments"], citydesk("run", cwd=own_project.root)
    assert "Tuning" not in run.stderr
    (gated,) = (record for record in read_records(own_project, "fusion") if record.name == "gated")
    assert len(kept["gated"]) == 5 and kept["gated"].items() <= gated.params.items()
    changed = override(own_project.params, ["fusion.gated.width=24"])
    assert set(kept_findings(own_project, changed)) == set(kept["gated"]) - {"width"}
    tuned = json.loads(own_project.tuned.read_text())
    assert found["global"].items() <= tuned["default"].items()
    assert found["local"].items() <= tuned["segments"]["local"].items()
    refusal = citydesk("tune", "--segment", "Chess", cwd=own_project.root, check=False)
    assert "'Chess' has no expert" in refusal.stderr


@pytest.mark.slow
@pytest.mark.parametrize("where", [[], ["--temp"]], ids=["workspace", "temp"])
def test_dvc_runs_experiments_and_shows_their_metrics_and_plots(own_project, where):
    # DVC's --temp fails below a folder whose name is not ASCII.
    own_project = Project(own_project.root.rename(own_project.root.with_name("newsroom")))

    def dvc(*arguments):
        return call([sys.executable, "-m", "dvc", *arguments], own_project.root).stdout

    for setting in (["user.name", "Test"], ["user.email", "test@localhost"]):
        call(["git", "config", *setting], own_project.root)
    call(["git", "add", "dvc.lock"], own_project.root)
    call(["git", "commit", "-m", "Keep the first run"], own_project.root)
    said = dvc("exp", "run", *where, "-n", "longer", *settings("fusion.gated.epochs=3"))
    assert "Running stage 'fusion'" in said and "Running stage 'experts'" not in said
    registry = registry_of(own_project)
    assert (registry.version_of("champion"), registry.get("latest").tags["experiment"]) == (
        "1",
        "longer",
    )
    assert load("models:/citydesk/latest").reader_ids
    assert "live.best.test_mrr_at_10" in dvc("metrics", "diff", "HEAD", "longer")
    assert "fusion.gated.epochs" in dvc("params", "diff", "HEAD", "longer")
    plots = json.loads(dvc("plots", "show", "--json"))
    assert not plots.get("errors")
    for name in ("Leaderboard", "Loss"):
        (plot,) = next(found for key, found in plots["data"].items() if key.endswith(name))
        assert "gated" in {row["model"] for row in plot["content"]["data"]["values"]}


@pytest.mark.slow
def test_the_same_seed_gives_the_same_metrics_on_any_number_of_cores(trained_project, tmp_path):
    citydesk("init", "again", cwd=tmp_path)
    again = Project(tmp_path / "again")
    shutil.copy(Project(trained_project).params_file, again.params_file)
    edit(again, "workers: null", "workers: 1")
    citydesk("run", cwd=again.root, OMP_NUM_THREADS="2")
    assert again.leaderboard.read_text() == Project(trained_project).leaderboard.read_text()
