"""A site with no champion of its own."""

import json
import shutil

import pandas as pd
import pytest
import yaml
from projects import CITYDESK, call
from serving.new_site import STORIES, ago, new_project, publish_feed, table, visits
from serving.newsroom import Site, eventually, running
from serving.polled import polled_service
from serving.sites import command, post

import citydesk
from citydesk.data.tables import now
from citydesk.pipelines import ingest
from citydesk.project.folder import Project
from citydesk.serving import snapshots
from citydesk.serving.champion import ChampionLoader
from citydesk.serving.server import application
from citydesk.serving.service import Service
from citydesk.store.merging import store_version
from citydesk.store.rows import StoredClick
from citydesk.tracking.registry import Registry


@pytest.fixture
def fed(tmp_path, web_site, monkeypatch):
    project = new_project(tmp_path, "--articles", publish_feed(web_site))
    monkeypatch.chdir(project.root)
    return project


def edit(project, section, **values):
    params = yaml.safe_load(project.params_file.read_text())
    params[section] |= values
    project.params_file.write_text(yaml.safe_dump(params))
    return Project(project.root)


def listed(**query):
    return citydesk.load().recommend(**query)["article_id"].tolist()


def test_only_a_new_project_on_real_data_retrains_itself(fed, tmp_path):
    command(tmp_path, "init", "invented")
    command(tmp_path, "init", "off", "--articles", fed.params.data.articles, "-Sserving.retrain=no")
    others = (Project(tmp_path / name) for name in ("invented", "off"))
    assert [one.params.serving.retrain for one in (fed, *others)] == [True, False, False]


def test_the_starter_begins_from_what_init_read_unless_the_source_is_another(fed, web_site):
    web_site.requests.clear()
    assert (listed(k=3), web_site.requests) == (STORIES[:3], [])
    table().assign(article_id="other-" + table()["article_id"]).to_csv("other.csv", index=False)
    edit(fed, "data", articles="other.csv")
    assert listed(k=1) == ["other-story-0"]
    assert not fed.mlruns.exists()


@pytest.mark.slow
def test_the_service_lists_labels_and_counts_before_any_run(fed, web_site, monkeypatch):
    monkeypatch.setattr(snapshots, "ROWS_BEHIND", 100)
    edit(fed, "serving", feed_seconds=0.2)
    project = edit(fed, "labels", home="Trondheim, Norway")
    with running(application(project)) as port, Site(project, port) as site:
        assert site.answer()["model_version"] == site.get("/healthz").json()["model_version"]
        assert site.answer()["model_version"] == "starter"
        assert site.listed(locality="local") == STORIES[:1]
        publish_feed(web_site, pd.DataFrame([["new", "Snow in Trondheim", ago(1)]]))
        eventually(lambda: site.listed(locality="local") == ["new", STORIES[0]])
        url = f"{web_site.url}/news/{STORIES[40]}"
        site.send_rows("clicks", *({"reader_id": f"r{n}", "url": url} for n in range(100)))
        assert site.listed(k=1) == [STORIES[40]]
        eventually(project.snapshot.exists)
        assert site.problems() == set()
    resumed = Service(project)
    resumed.store.close()
    assert project.snapshot.exists()
    assert resumed.live.model.recommend(k=1)["article_id"].tolist() == [STORIES[40]]


def test_an_export_is_counted_before_its_first_run_but_for_erased_readers(tmp_path, monkeypatch):
    clicks = [{"reader_id": f"r{n}", "article_id": STORIES[9], "time": ago(1)} for n in range(50)]
    pd.DataFrame(clicks).to_csv(tmp_path / "clicks.csv", index=False)
    project = new_project(tmp_path, "--clicks", "clicks.csv")
    monkeypatch.chdir(project.root)
    post(project, erased=["r1"])
    assert listed(k=1) == listed(reader_id="r1", k=1) == [STORIES[9]]
    assert STORIES[9] not in listed(reader_id="r2")


@pytest.mark.slow
def test_every_command_makes_sense_before_any_run(fed, tmp_path):
    post(fed, clicks=[StoredClick("ann", STORIES[5], now(), {})])
    fed.editorial.write_text("block: {articles: [mistyped]}")
    assert "Ferry stays" in command(fed.root, "recommend", "ann", "--explain")
    assert "starter serves" in command(fed.root, "models")
    assert "mistyped" in command(fed.root, "rules")
    assert "citydesk run" in command(fed.root, "report", fails=True)
    for options, status in (([], 1), (["--automatic"], 75)):
        run = call([*CITYDESK, "run", *options], fed.root, check=False)
        assert (run.returncode, "has stored 1 clicks" in run.stderr) == (status, True)
    assert len(json.loads(command(fed.root, "readers", "show", "ann"))["clicks"]) == 1
    command(fed.root, "backup", tmp_path / "backup.zip")
    command(tmp_path, "restore", "backup.zip", "restored")
    assert command(tmp_path / "restored", "recommend") == command(fed.root, "recommend")
    assert "deleted from the store: 1" in command(fed.root, "readers", "erase", "ann")


def test_a_run_takes_the_store_s_clicks_alone(fed):
    rows = visits(150)
    clicks = [StoredClick(row["reader_id"], row["article_id"], now(), {}) for row in rows]
    post(fed, clicks=[*clicks, StoredClick("ann", "no-such-story", now(), {}, True)])
    post(fed, erased=[rows[0]["reader_id"]])
    for folder in (fed.inputs, fed.clicks.parent):
        folder.mkdir(parents=True)
    (fed.inputs / "served").write_text(store_version(fed))
    ingest.run(fed, fed.params)
    read = pd.read_parquet(fed.clicks)["article_id"].tolist()
    assert read == [row["article_id"] for row in rows[3:]]


@pytest.mark.parametrize(
    ("accident", "said"),
    [
        (lambda project: shutil.rmtree(project.mlruns), "has had one"),
        (lambda project: (project.mlruns / "mlflow.db").write_bytes(b""), "has had one"),
        (lambda project: (project.mlruns / "mlflow.db").write_text("x" * 999), "cannot be used"),
    ],
    ids=["deleted", "emptied", "damaged"],
)
def test_a_lost_registry_does_not_pass_for_a_first_day(own_project, accident, said):
    own_project.reader_summary.write_text(json.dumps({"synthetic": False}))
    project = edit(own_project, "data", clicks="artifacts/data/clicks.parquet")
    accident(project)
    shutil.rmtree(project.reports)
    with pytest.raises(citydesk.CitydeskError, match=said):
        citydesk.load()


def test_a_champion_that_changes_during_a_look_can_be_rolled_back_to(own_project, monkeypatch):
    loader = ChampionLoader(own_project, None)
    champions = iter("2121")  # each look at the registry finds another
    monkeypatch.setattr(Registry, "aliases", lambda _: {"champion": next(champions)})
    monkeypatch.setattr(loader, "_describe", lambda _: None)
    assert [loader.version() for _ in range(3)] == ["2", "1", "2"]


@pytest.mark.parametrize("is_of_0_1_0", [False, True])
def test_a_project_that_turns_real_leaves_the_newspaper_behind(own_project, web_site, is_of_0_1_0):
    feed = publish_feed(web_site)
    edit(own_project, "serving", feed=feed)
    with pytest.raises(citydesk.CitydeskError, match=r"in data\.articles"):
        citydesk.load()
    edit(own_project, "data", articles=feed)
    if is_of_0_1_0:
        own_project.reader_summary.unlink()
    model = citydesk.load()
    assert (model.about.fusion, model.reader_ids) == ("starter", [])
    assert set(model.catalogue.ids.names) == set(STORIES)


@pytest.mark.parametrize("reason", ["it is quiet", "it has waited long"])
def test_a_busy_worker_puts_its_snapshot_off_until(fed, monkeypatch, reason):
    monkeypatch.setattr(snapshots, "ROWS_BEHIND", 0)
    monkeypatch.setattr(snapshots, "BUSY_ANSWERS", 2)
    with polled_service(fed) as polled:
        keeper = snapshots.Snapshots(polled.service)

        def is_saved_after(answers):
            for _ in range(answers):
                polled.listed()
            polled.run(keeper.keep_current())
            return fed.snapshot.exists()

        assert not is_saved_after(2) and not is_saved_after(2)
        if reason == "it has waited long":
            monkeypatch.setattr(snapshots, "LONGEST_DELAY_SECONDS", 0)
        assert is_saved_after(1 if reason == "it is quiet" else 2)
