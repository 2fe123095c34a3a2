"""`ranker=` gives the same lists over HTTP, in Python and in the shell."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir

import pandas as pd
import pytest
from click.testing import CliRunner
from serving.newsroom import Site, eventually, registry_of, running, served_copy

import citydesk
from citydesk.cli import main
from citydesk.data.tables import HOUR, microseconds, timestamp
from citydesk.serving import rankers
from citydesk.serving.server import application

BASELINES = ["trending", "most_read", "newest", "related", "starter"]


@pytest.fixture(scope="module")
def project(trained_project, tmp_path_factory):
    folder = tmp_path_factory.mktemp("rankers") / "project"
    return served_copy(trained_project, folder, champion_seconds=0.2)


@pytest.fixture(scope="module")
def log(project):
    return pd.read_parquet(project.reader_log)


@pytest.fixture(scope="module")
def now(log):
    return int(microseconds(log["time"]).max()) + HOUR


@pytest.fixture(scope="module")
def site(project, now):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("citydesk.store.live_model.now", lambda: now)
        with running(application(project)) as port, Site(project, port) as site:
            yield site


@pytest.fixture(scope="module")
def posted(site, log, now):
    """A rush of clicks that comes before any version is added."""
    rush = log.tail(60).astype("str").assign(time=timestamp(now - HOUR // 2).isoformat())
    rush["reader_id"] = [f"rush-{number // 4}" for number in range(len(rush))]
    site.send_rows("clicks", *rush.to_dict("records"))
    return rush


def ids(answer):
    return answer["article_id"].tolist()


@pytest.mark.parametrize("ranker", [*BASELINES, "champion", "paper", "2"])
def test_each_way_of_asking_gives_the_list_of_that_ranker_alone(
    site, project, log, posted, now, ranker
):
    version = registry_of(project).aliases().get(ranker, ranker)
    with chdir(project.root):
        uri = None if ranker in BASELINES else f"models:/citydesk/{version}"
        alone, shared = citydesk.load(uri, ranker=None if uri else ranker), citydesk.load()
        reader = str(log["reader_id"].iloc[-1])
        printed = CliRunner().invoke(main, ["recommend", reader, "--ranker", ranker]).stdout
        assert [line.split()[0] for line in printed.splitlines()[1:]] == ids(
            alone.recommend(reader)
        )
        for model in (alone, shared):
            model.observe(posted)
        for asker in (reader, "rush-3", "stranger"):
            question = asker, 10, timestamp(now), {"region": "Auburn"}
            expected = ids(alone.recommend(*question))
            assert ids(shared.recommend(*question, ranker=ranker)) == expected
            answer = site.answer(reader_id=asker, ranker=ranker, region="Auburn")
            assert [article["article_id"] for article in answer["articles"]] == expected
            assert answer["model_version"] == version


@pytest.mark.slow
def test_the_shell_filters_every_readers_list(project, tmp_path):
    words = ["recommend", "--all", "-k3", "--max-age-hours", "4", "--no-paywalled", "--ranker"]
    with chdir(project.root):
        CliRunner().invoke(main, [*words, "most_read", "--out", str(tmp_path / "all.csv")])
        model = citydesk.load(ranker="most_read")
    written = ids(pd.read_csv(tmp_path / "all.csv"))
    assert written == ids(model.recommend_many(k=3, max_age_hours=4, paywalled=False))
    assert written != ids(model.recommend_many(k=3))


def test_the_rankers_differ(site):
    lists = {tuple(site.listed(ranker=ranker)) for ranker in [*BASELINES[:3], "champion", "paper"]}
    assert len(lists) == 5


def test_trending_is_the_one_that_the_run_tuned(project):
    with chdir(project.root):
        ours, theirs = citydesk.load(), citydesk.load(project.bundles / "trending")
    pd.testing.assert_frame_equal(ours.recommend(ranker="trending"), theirs.recommend())


@pytest.mark.parametrize("ranker", [*BASELINES, "paper"])
def test_editorial_rules_hold_for_every_ranker(site, project, ranker):
    first, second = site.listed(ranker=ranker, k=2)
    project.editorial.write_text(f"block: {{articles: [{first}]}}")
    try:
        assert site.listed(ranker=ranker, k=1) == [second]
    finally:
        project.editorial.write_text("min_local_share: 0")


@pytest.mark.parametrize(
    ("ranker", "said"),
    [
        ("trendng", "Use trending, most_read, newest, related, starter, champion"),
        ("99", "no version 99"),
    ],
)
def test_an_unknown_ranker_is_refused_with_those_that_exist(site, project, ranker, said):
    answer = site.get("/v1/recommendations", params={"ranker": ranker})
    assert (answer.status_code, said in answer.json()["detail"]) == (422, True)
    with chdir(project.root):
        assert said in CliRunner().invoke(main, ["recommend", "--ranker", ranker]).stderr


@pytest.mark.slow
def test_an_alias_is_followed_and_versions_come_and_go_under_load(site, project, monkeypatch):
    registry = registry_of(project)
    third = registry.add(project.bundles / "trending", registry.get("1").run_id, {"fusion": "t"})
    assert "MLFLOW_TRACKING_URI" not in os.environ
    monkeypatch.setattr(rankers, "MAX_VERSIONS", 1)
    expected = {"2": site.listed(ranker="2"), third: site.listed(ranker="trending")}
    with ThreadPoolExecutor(4) as pool:
        names = ["2", third] * 4
        assert list(pool.map(lambda name: site.listed(ranker=name), names)) == [
            expected[name] for name in names
        ]
    registry.set_alias("paper", third)
    eventually(lambda: site.answer(ranker="paper")["model_version"] == third)
    registry.promote("2", "A test.")
    eventually(lambda: site.answer(ranker="champion")["model_version"] == "2")
    assert site.listed() == expected["2"]
    assert site.answer(ranker="1")["model_version"] == "1"


@pytest.mark.parametrize("ranker", BASELINES[:3])
def test_a_baseline_needs_no_registry(own_project, ranker):
    expected = ids(citydesk.load().recommend(ranker=ranker))
    shutil.rmtree(own_project.mlruns)
    assert ids(citydesk.load(ranker=ranker).recommend()) == expected
    assert expected[0] in CliRunner().invoke(main, ["recommend", "--ranker", ranker]).stdout
    assert not own_project.mlruns.exists()
