"""What one `citydesk run` leaves behind. These tests read the shared project and change nothing."""

import json
import re
import shutil
import sys

import pandas as pd
import pytest
from projects import call

import citydesk
from citydesk.project.folder import Project
from citydesk.project.params import Params
from citydesk.tracking.registry import Registry

CHAMPION = "models:/citydesk@champion"
PYFUNC = """
import json, sys, mlflow, pandas
model = mlflow.pyfunc.load_model(sys.argv[1])
answers = model.predict(pandas.DataFrame(json.loads(sys.argv[2])))
single = model.predict({"history": ["a170"], "k": 2})
print(json.dumps([*answers["article_id"], *single["article_id"]]))
"""


@pytest.fixture(scope="module")
def project(trained_project):
    return Project(trained_project)


@pytest.fixture(scope="module")
def registry(project):
    return Registry.of(project, Params().tracking)


@pytest.fixture(scope="module")
def runs(registry):
    client = registry.store.client
    found = client.search_runs([client.get_experiment_by_name("citydesk").experiment_id])
    return {run.info.run_name: run for run in found}


def test_it_prints_a_leaderboard_a_list_and_the_way_to_the_ui(project):
    said = (project.root.parent / "stdout.txt").read_text()
    for part in ("Leaderboard", "trending", "is the new champion", "recommends", "citydesk ui"):
        assert part in said


def test_libraries_print_no_noise(project):
    lines = (project.root.parent / "stderr.txt").read_text().splitlines()
    progress = r"[\w ,/]+: \d+% after [\d:]+(, \d+/\d+ jobs)?"  # plain lines, as a log needs
    assert lines and [line for line in lines if not re.fullmatch(progress, line)] == []


def test_it_contacts_no_network(project):
    assert (project.root.parent / "network.txt").read_text() == ""


def test_it_renames_and_deletes_no_open_file(project):
    noted = project.root.parent / "open-files.txt"
    assert not noted.exists(), noted.read_text()


def test_every_model_is_a_child_of_one_parent(project, runs):
    parent = json.loads(project.registration.read_text())["run_id"]
    board = pd.read_csv(project.leaderboard).query("window == 'test'").set_index("model")
    for name, row in board.iterrows():
        tags = runs[name].data.tags
        assert (tags["mlflow.parentRunId"], tags["kind"]) == (parent, row["kind"])
        assert runs[name].data.metrics["test_mrr_at_10"] == pytest.approx(row["mrr_at_10"])
    for run in runs.values():
        assert run.info.status == "FINISHED"
        assert run.data.tags["protocol"] == "live"
        assert run.data.tags["data_hash"] and run.data.tags["code_version"]


def test_runs_hold_parameters_curves_trials_and_plots(registry, runs):
    client, gated, search = registry.store.client, runs["gated"], runs["search global"]
    assert (gated.data.params["epochs"], gated.data.tags["cached"]) == ("2", "false")
    assert len(client.get_metric_history(gated.info.run_id, "loss")) == 2
    assert {name for name in runs if name.startswith("trial")} == {"trial 1", "trial 2"}
    assert runs["trial 1"].data.tags["mlflow.parentRunId"] == search.info.run_id
    plots = {artifact.path for artifact in client.list_artifacts(search.info.run_id)}
    assert plots == {"history.png", "importance.png"}


def test_the_champion_and_the_papers_best_are_registered_with_reasons(registry, runs):
    champion, paper = registry.get("champion"), registry.get("paper")
    assert champion.run_id == runs[champion.tags["fusion"]].info.run_id
    assert "beats trending" in champion.tags["reason"]
    assert paper.tags["fusion"].endswith(("_mlp", "_mean_rank"))


def test_no_reader_id_reaches_mlflow(project):
    assert pd.read_parquet(project.clicks)["reader_id"].str.startswith("reader-").all()
    for file in filter(lambda path: path.is_file(), project.mlruns.rglob("*")):
        content = pd.read_parquet(file).to_csv().encode() if file.suffix == ".parquet" else b""
        assert b"reader-" not in content + file.read_bytes(), file


def test_in_the_project_the_champion_knows_its_readers(project, monkeypatch, tmp_path):
    clicks = pd.read_parquet(project.clicks)
    reader = clicks["reader_id"].tail(500).mode().iloc[0]
    outside = citydesk.load(shutil.copytree(project.bundles / "best", tmp_path / "bundle"))
    assert outside.reader_ids == []
    outside.observe(clicks)
    monkeypatch.chdir(project.reports)
    for uri in (
        None,
        CHAMPION,
        "models:/citydesk/1",
        "models:/citydesk/latest",
        "../artifacts/bundles/best",
    ):
        model = citydesk.load(uri)
        assert reader in model.reader_ids
        if "latest" not in str(uri):
            pd.testing.assert_frame_equal(model.recommend(reader), outside.recommend(reader))


def test_the_tracking_uri_overrides_the_project(project, registry, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(citydesk.CitydeskError, match="MLFLOW_TRACKING_URI"):
        citydesk.load(CHAMPION)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", registry.store.uri)
    model = citydesk.load("models:/citydesk@paper")
    assert (model.about.fusion, model.reader_ids) == (registry.get("paper").tags["fusion"], [])
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("uri", "said"),
    [
        ("models:/citydesk@runner-up", "has no runner-up"),
        ("models:/citydesk/99", "no version 99"),
        ("models:/other@champion", "no model named 'other'"),
        ("runs:/0123/model", "MLflow"),
        ("no/such/folder", "no bundle"),
    ],
)
def test_what_cannot_be_loaded_is_named(project, monkeypatch, uri, said):
    monkeypatch.chdir(project.root)
    with pytest.raises(citydesk.CitydeskError, match=said):
        citydesk.load(uri)


@pytest.mark.slow
def test_mlflow_loads_the_champion_in_a_new_process(project):
    from citydesk.recommender.bundle import load_bundle

    model = load_bundle(project.bundles / "best")
    region = pd.read_parquet(project.clicks)["region"].iloc[0]
    rows = [{"history": ["a170", "a171"], "k": 3, "region": region}, {"history": []}]
    said = call([sys.executable, "-c", PYFUNC, CHAMPION, json.dumps(rows)], project.root).stdout
    expected = [
        model.recommend(history=["a170", "a171"], k=3, context={"region": region}),
        model.recommend(),
        model.recommend(history=["a170"], k=2),
    ]
    assert json.loads(said) == [list(answer["article_id"]) for answer in expected]
