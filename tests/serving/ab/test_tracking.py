"""Tests in MLflow, and versions as their arms."""

import json
from contextlib import closing

import pytest
from serving.ab.visits import shown_json, visit
from serving.live_site import live_site
from serving.newsroom import eventually, registry_of
from serving.postgres import free_port
from serving.sites import bare_project, command

from citydesk.ab import tracking
from citydesk.ab.start import start
from citydesk.cleanup import versions
from citydesk.data.tables import DAY, now
from citydesk.pipelines.fingerprint import report_inputs
from citydesk.serving import background
from citydesk.store import ab_units
from citydesk.store.project_store import ProjectStore
from citydesk.tracking.registry import REMOVED

pytestmark = pytest.mark.slow


def ab(project, line, fails=False):
    return command(project.root, "ab", *line.split(), fails=fails)


def runs(project):
    if (store := registry_of(project).store).missing:
        return []
    experiments = [one.experiment_id for one in store.client.search_experiments()]
    return store.client.search_runs(experiments, "tags.kind = 'ab_test'")


def history(project, key):
    (run,) = runs(project)
    metrics = registry_of(project).store.client.get_metric_history(run.info.run_id, key)
    return [(metric.step, metric.value) for metric in metrics]


def test_a_test_is_one_run_that_logs_each_day_once(own_project, monkeypatch):
    project, present = own_project, now()
    for module in (ab_units, tracking):  # a clock that stands still passes no midnight
        monkeypatch.setattr(module, "now", lambda: present)
    before = report_inputs(project, registry_of(project))
    ab(project, "start spring --arms most_read,champion --shares 1,1")
    (run,) = runs(project)
    assert run.info.status == "RUNNING"
    assert run.data.params.items() >= {"arms": "most_read,champion", "box": "(all)"}.items()
    with monkeypatch.context() as earlier:
        earlier.setattr(ab_units, "now", lambda: present - 2 * DAY)
        visit(project, "spring", "most_read", clicks=30)
    visit(project, "spring", "champion", clicks=90, version="1")
    with closing(ProjectStore(project)) as store:
        for _ in range(2):
            tracking.track(project, store, "spring")
    assert history(project, "arms.champion.clicks") == [(1, 0)]
    for _ in range(2):
        ab(project, "stop")
    assert [value for _, value in history(project, "arms.champion.clicks")] == [0, 90]
    (run,) = runs(project)
    assert (run.info.status, run.data.tags["verdict"]) == ("FINISHED", "better")
    assert run.data.metrics["click_rate.low"] == shown_json(project)["click_rate"]["low"]
    tag = json.loads(registry_of(project).get("1").tags["ab_test_spring"])
    assert (tag["run_id"], tag["arms"]["champion"]["clicks"]) == (run.info.run_id, 90)
    assert "private" not in repr(run) + repr(tag)

    assert "is now champion" in ab(project, "stop --promote")
    assert "spring" not in registry_of(project).get("champion").tags["reason"]
    assert "Better: the model gets 200% more" in (page := project.report.read_text("utf-8"))
    assert 'class="time-chart"' in page
    assert report_inputs(project, registry_of(project)) != before
    assert page.index("On readers") < page.index('id="opening"')


def report(project):
    command(project.root, "report")
    return project.report.read_text("utf-8")


def test_a_fixed_version_takes_the_alias_and_gives_it_back(own_project, monkeypatch):
    project, registry = own_project, registry_of(own_project)
    project.editorial.write_text("boxes: {side: {ranker: 009}}")
    registry.roll_back("1")
    ab(project, "start fixed --arms champion,02 --box default")
    assert versions.rankers_in_use(project) >= {"2", "9"}
    visit(project, "fixed", "champion", clicks=30, version="1")
    visit(project, "fixed", "2", clicks=90)
    assert "Version 2 is the champion" in ab(project, "stop --promote")
    champion = registry.get("champion")
    assert (champion.number, registry.held()) == ("2", False)
    assert champion.tags["reason"].startswith("Won the test 'fixed' on the box 'default'. Better")
    assert json.loads(champion.tags["ab_test_fixed"])["arms"]["2"]["lift"] == pytest.approx(2)
    monkeypatch.setattr(versions, "TIME_TO_PROMOTE", -DAY)
    assert versions.rankers_in_use(project) >= {"1", "2"}

    assert "Version 1 is the champion" in ab(project, "undo")
    assert (registry.version_of("champion"), registry.held()) == ("1", True)
    assert "replaced" not in registry.get("1").tags
    assert versions.rankers_in_use(project).isdisjoint({"1", "2"})

    registry.store.client.set_model_version_tag(registry.name, "2", REMOVED, "true")
    for line in ("start again --arms champion,paper", "stop fixed --promote"):
        assert "files of version 2 were removed" in ab(project, line, fails=True)


def test_a_registry_that_is_down_holds_up_no_test(tmp_path, monkeypatch):
    project = bare_project(tmp_path / "news")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    assert "MLflow is not up to date" in ab(project, "start t --arms most_read,champion")
    visit(project, "t", "most_read", clicks=90)
    visit(project, "t", "champion", clicks=30)
    assert "'default' is now most_read" in ab(project, "stop --promote")
    assert "'default' is now champion" in ab(project, "undo")


def test_the_service_tracks_a_test_while_the_starter_serves(tmp_path, monkeypatch):
    monkeypatch.setattr(background, "TRACKING_SECONDS", 0.1)
    with live_site(tmp_path) as site:
        start(site.project, "t", ["most_read", "champion"])
        visit(site.project, "t", "most_read", clicks=30)
        visit(site.project, "t", "champion", clicks=90)
        eventually(
            lambda: [run.data.tags.get("verdict") for run in runs(site.project)] == ["better"],
            pause=0.5,
        )
        ab(site.project, "stop --promote")
        assert len(runs(site.project)) == 1
        site.settle()
        assert site.api.answer()["model_version"] == "starter"
