import subprocess
import sys
from contextlib import closing

import pandas as pd
import pytest

from citydesk.data.tables import complete_articles, microseconds, timestamps
from citydesk.errors import CitydeskError
from citydesk.ingest.stories import with_stored
from citydesk.pipelines import ingest
from citydesk.project.folder import Project
from citydesk.project.params import Params, override
from citydesk.store.merging import store_version, stored_articles, with_stored_clicks
from citydesk.store.rows import StoredClick, Writes
from citydesk.store.store import Store


@pytest.fixture
def store(tmp_path):
    project = Project(tmp_path)
    project.params_file.touch()
    project.state.mkdir()
    with closing(Store(project.store)) as store:
        yield store


def files(dtype="category"):
    clicks = pd.DataFrame(
        {"reader_id": ["ann", "bob", "ann"], "article_id": ["1", "1", "2"], "region": "north"},
        dtype=dtype,
    )
    clicks.insert(2, "time", timestamps(pd.Series([10, 20, 30]).to_numpy()))
    articles = pd.DataFrame(
        {
            "article_id": ["2", "1"],
            "title": ["Two", "One"],
            "locality": ["local", ""],
            "url": ["https://paper.example/news/two-2", ""],
            "published_at": ["2026-01-01T00:00:00.000001Z", None],
        }
    )
    return clicks, complete_articles(articles)


def merged(root, version=None, tables=None, adds_ids=True):
    project, (clicks, articles) = Project(root), tables or files()
    version = version or store_version(project)
    articles = with_stored(articles, stored_articles(project, version))
    context = ["region", "device"]
    clicks, summary = with_stored_clicks(clicks, articles, project, version, context, adds_ids)
    return clicks, articles, summary


def rows(clicks):
    return list(clicks.assign(time=microseconds(clicks["time"])).itertuples(index=False, name=None))


def test_with_no_store_nothing_heavy_is_imported_and_nothing_is_created(tmp_path):
    (params := tmp_path / "params.yaml").touch()
    script = (
        "import sys; from citydesk.pipelines.fingerprint import *;"
        "print(repr(describe_store(Project(Path()))),"
        "{'pandas', 'sqlalchemy'} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert (printed, list(tmp_path.iterdir())) == ("'' set()\n", [params])


def test_a_robot_s_posted_clicks_are_not_trained_on(store, tmp_path):
    for reader, pause in (("robot", 1_000_000), ("keen", 30_000_000)):
        store.write(Writes([StoredClick(reader, f"a{n}", 100 + n * pause, {}) for n in range(40)]))
    readers = merged(tmp_path)[0]["reader_id"].tolist()
    assert (readers.count("robot"), readers.count("keen")) == (0, 40)


@pytest.mark.parametrize("dtype", ["category", "str"])
def test_the_store_s_clicks_join_the_files_once_each_in_time_order(store, tmp_path, dtype):
    posted = [
        StoredClick("cy", "paper.example/news/two-2", 25, {"device": "phone", "referrer": "x"}),
        StoredClick("ann", "1", 11, {}),
        StoredClick("ann", "3", 5, {"region": "south"}),
    ]
    store.write(Writes(clicks=posted))
    clicks, _, summary = merged(tmp_path, tables=files(dtype))
    assert rows(clicks) == [
        ("ann", "3", 5, "south", ""),
        ("ann", "1", 10, "north", ""),
        ("bob", "1", 20, "north", ""),
        ("cy", "2", 25, "", "phone"),
        ("ann", "2", 30, "north", ""),
    ]
    assert summary["clicks"] == 2


def test_posted_articles_update_the_files_but_guessed_labels_do_not(store, tmp_path):
    posted = [
        {"article_id": "3", "title": "Three", "published_at": 1_800_000_000_000_001, "tags": "a|b"},
        {"article_id": "2", "title": "Corrected"},
        {"article_id": "1", "label": "local"},
    ]
    store.write(Writes(articles=posted))
    articles = merged(tmp_path)[1]
    assert articles[["article_id", "title", "locality", "tags"]].to_numpy().tolist() == [
        ["2", "Corrected", "local", ""],
        ["1", "One", "", ""],
        ["3", "Three", "", "a|b"],
    ]
    before = microseconds(files()[1]["published_at"]).tolist()
    assert microseconds(articles["published_at"]).tolist() == [*before, 1_800_000_000_000_001]


def test_a_version_names_one_set_of_clicks(store, tmp_path):
    assert store_version(Project(tmp_path)) == ""
    store.write(Writes(clicks=[StoredClick("cy", "1", 40, {})]))
    version = store_version(Project(tmp_path))
    assert store_version(Project(tmp_path)) == version
    store.write(Writes(clicks=[StoredClick("di", "1", 50, {})]))
    assert store_version(Project(tmp_path)) != version
    assert merged(tmp_path, version)[0]["reader_id"].tolist() == ["ann", "bob", "ann", "cy"]
    with pytest.raises(CitydeskError, match="not the one"):
        merged(tmp_path, f"another{version}")


@pytest.mark.parametrize(("train_on_store", "readers"), [(True, ["bob", "cy"]), (False, ["bob"])])
def test_an_erased_reader_leaves_no_trace_in_the_tables(store, tmp_path, train_on_store, readers):
    store.write(Writes(clicks=[StoredClick("cy", "1", 40, {}), StoredClick("ann", "3", 50, {})]))
    store.write(Writes(erased=["ann"]))
    (tmp_path / "params.yaml").write_text(f"serving: {{train_on_store: {train_on_store}}}")
    clicks, _, summary = merged(tmp_path)
    assert clicks["reader_id"].tolist() == list(clicks["reader_id"].cat.categories) == readers
    assert summary["erased_clicks"] == 2


def test_an_erased_reader_s_other_values_leave_the_columns_too(store, tmp_path):
    clicks, articles = files()
    clicks["email"] = pd.Categorical(["ann@x.example", "bob@x.example", "ann@x.example"])
    store.write(Writes(erased=["ann"]))
    kept = merged(tmp_path, tables=(clicks, articles))[0]
    assert list(kept["email"].cat.categories) == ["bob@x.example"]


@pytest.mark.parametrize(("adds_ids", "added"), [(False, set()), (True, {"3"})])
def test_a_click_that_finds_no_story_is_not_trained_on(store, tmp_path, adds_ids, added):
    names = ["3", "undefined", "paper.example/news/fire-at-the-mill", "paper.example/News/two-2/2"]
    store.write(Writes(clicks=[StoredClick("cy", name, 40, {}) for name in names]))
    clicks, articles, summary = merged(tmp_path, adds_ids=adds_ids)
    assert set(clicks["article_id"].cat.categories) == {"1", "2"} | added
    assert (len(articles), summary["clicks_without_article"]) == (2, 3 - len(added))


def test_a_story_that_the_files_know_by_url_is_the_one_posted_under_its_id(store, tmp_path):
    page, project = "paper.example/news/two-2", Project(tmp_path)
    (tmp_path / "log.csv").write_text(f"reader_id,url,time\nann,{page},2026-03-15T10:00:00Z\n")
    (tmp_path / "list.csv").write_text(f"url,title\nhttps://{page},Two\n")
    posted = {"article_id": "cms-2", "url": f"https://www.{page}"}
    store.write(Writes(clicks=[StoredClick("cy", page, 40, {})], articles=[posted]))
    for folder in (project.inputs, project.clicks.parent):
        folder.mkdir(parents=True)
    (project.inputs / "served").write_text(store_version(project))
    ingest.run(project, override(Params(), ["data.clicks=log.csv", "data.articles=list.csv"]))
    assert pd.read_parquet(project.clicks)["article_id"].tolist() == ["cms-2", "cms-2"]
    articles = pd.read_parquet(project.raw_articles)
    assert articles[["article_id", "title"]].to_numpy().tolist() == [["cms-2", "Two"]]
