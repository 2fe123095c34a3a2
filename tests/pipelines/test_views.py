"""The tables that MLflow offers, asked of the store as its pages ask."""

import json

import pytest
from released.archives import unpack_project

from citydesk.project.folder import Project
from citydesk.project.params import Params
from citydesk.tracking.records import Record
from citydesk.tracking.runs import log_once
from citydesk.tracking.store import TrackingStore


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    """Of a store that 0.1.0 made, after one more search was published to it."""
    project = Project(unpack_project(tmp_path_factory.mktemp("released")))
    trial = Record("trial 7", "trial", metrics={"objective": 0.99}, curves={"loss": [3, 2]})
    for protocol in ("live", "last_click"):
        search = Record("search", "search", children=[trial])
        log_once(project, Params(), search, {"key": protocol, "protocol": protocol})
    return TrackingStore.of(project, Params().tracking).client


def listed(client, name):
    experiment = client.get_experiment_by_name("citydesk")
    view = json.loads(json.loads(experiment.tags[f"mlflow.sharedViewState.{name}"])["state"])
    order = [f"{view['orderByKey']} {'ASC' if view['orderByAsc'] else 'DESC'}"]
    return client.search_runs([experiment.experiment_id], view["searchFilter"], order_by=order)


def test_the_leaderboard_has_models_alone_and_the_best_first(client):
    runs = listed(client, "leaderboard")
    assert {run.data.tags["kind"] for run in runs} == {"fusion", "expert", "baseline"}
    assert runs[0].info.run_name == "gated"


def test_the_trials_are_of_one_protocol_and_the_best_first(client):
    names = [run.info.run_name for run in listed(client, "trials")]
    assert names[0] == "trial 7"
    assert set(names[1:]) == {"trial 0", "trial 1"}


def test_a_curve_counts_from_one(client):
    curve = client.get_metric_history(listed(client, "trials")[0].info.run_id, "loss")
    assert [(point.step, point.value) for point in curve] == [(1, 3), (2, 2)]
