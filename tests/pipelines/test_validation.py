import json

import pandas as pd
import pytest

from citydesk import CitydeskError
from citydesk.data.settings import WindowSettings
from citydesk.data.synthetic import newspaper
from citydesk.data.synthetic.settings import SyntheticSettings
from citydesk.data.tables import timestamp
from citydesk.data.windows import cut_windows
from citydesk.ingest.ingestion import ingest
from citydesk.pipelines import ingest as ingest_stage
from citydesk.pipelines import label, validate
from citydesk.project.folder import Project
from citydesk.project.params import Params, override

CLICKS, ARTICLES = newspaper(SyntheticSettings(scale=0.5, days=14, audience=4))
LAST_DAYS = CLICKS["time"] > CLICKS["time"].max() - pd.Timedelta(days=3)


@pytest.fixture
def check(tmp_path):
    def run(clicks=CLICKS, articles=ARTICLES, *assignments):
        project = Project(tmp_path)
        for path, table in ((project.clicks, clicks), (project.articles, articles)):
            path.parent.mkdir(parents=True, exist_ok=True)
            table.to_parquet(path)
        validate.run(project, override(Params(), assignments))
        return json.loads(project.validation.read_text())

    return run


def of(column, value):
    return CLICKS["article_id"].isin(ARTICLES.loc[ARTICLES[column] == value, "article_id"])


def test_a_whole_export_passes_and_its_shares_are_the_plain_ones(check):
    results = check()
    windows = cut_windows(CLICKS, WindowSettings())
    tested = CLICKS[CLICKS["time"] >= timestamp(windows.test)].astype({"article_id": "str"})
    plain = tested.merge(ARTICLES)["category"].value_counts(normalize=True)
    assert results["passed"]
    assert results["shares"]["category"]["test"] == pytest.approx(plain.to_dict())


def test_drift_is_reported_and_stops_the_run_only_on_request(check, capsys):
    thinned = CLICKS[~(LAST_DAYS & of("category", "News") & (CLICKS.index % 20 > 0))]
    drift = r"In the \w+ window the category 'News' has \d+\.\d% of the clicks, against \d+\.\d%"
    failed = {each["name"] for each in check(thinned)["checks"] if not each["passed"]}
    assert "The category mix should stay near the train window's" in failed
    assert "Drift: In the" in capsys.readouterr().out
    with pytest.raises(CitydeskError, match=drift):
        check(thinned, ARTICLES, "validation.stop_on_drift=true")


@pytest.mark.parametrize(
    ("clicks", "articles", "said"),
    [
        (
            CLICKS[~(LAST_DAYS & of("category", "Sports"))],
            ARTICLES,
            r"window the category 'Sports' has 0\.0% of the clicks, against \d+\.\d% in the train",
        ),
        (CLICKS[~(LAST_DAYS & of("locality", "nonlocal"))], ARTICLES, r"'nonlocal' has 0\.0%"),
        (CLICKS, ARTICLES.head(len(ARTICLES) * 3 // 4), "unknown articles have"),
        (CLICKS[~LAST_DAYS | (CLICKS.index % 40 == 0)], ARTICLES, "a usual day has"),
        (CLICKS.head(0), ARTICLES, "must have rows"),
        (CLICKS.drop(columns="time"), ARTICLES, "must have the columns"),
        (CLICKS, pd.concat([ARTICLES, ARTICLES]), "each article_id once"),
        (CLICKS.head(200), ARTICLES, "too short"),
    ],
    ids=["category", "locality", "articles", "volume", "empty", "column", "twice", "short"],
)
def test_a_broken_export_stops_the_run(check, clicks, articles, said):
    with pytest.raises(CitydeskError, match=said) as refusal:
        check(clicks, articles)
    assert len(str(refusal.value).splitlines()) <= 2


@pytest.mark.slow
def test_the_stages_pass_on_every_column_and_notice_an_outdated_table(tmp_path):
    def run(articles):
        articles.to_parquet(tmp_path / "articles.parquet")
        for stage in (ingest_stage, label, validate):
            stage.run(project, params)
        return pd.read_parquet(project.articles).iloc[0]

    project = Project(tmp_path)
    params = override(Params(), [f"data.{name}={name}.parquet" for name in ("clicks", "articles")])
    for folder in (project.inputs, project.clicks.parent, project.labels, project.reports):
        folder.mkdir(parents=True)
    (project.inputs / "served").touch()
    CLICKS.to_parquet(tmp_path / "clicks.parquet")
    old, image = "https://x.no/old/" + ARTICLES["article_id"], "https://x.no/a.jpg"
    run(ARTICLES.assign(url=old))
    first = run(ARTICLES.assign(url=old + "-new", image=image, paywalled=True))
    given = first[["image", "paywalled", "addresses", "status"]].tolist()
    assert given == [image, True, old[0], "published"]
    with pytest.raises(CitydeskError, match="unknown articles have"):
        run(ARTICLES.head(len(ARTICLES) * 3 // 4))


def test_a_small_steady_category_is_missed_by_no_average(check):
    articles = ARTICLES.copy()
    articles.loc[articles.index % 12 == 0, "category"] = "Obituaries"
    small = CLICKS["article_id"].isin(articles["article_id"][::12])
    with pytest.raises(CitydeskError, match=r"'Obituaries' has 0\.0%"):
        check(CLICKS[~(LAST_DAYS & small)], articles)


def test_a_category_that_came_and_went_is_only_news(check):
    articles = ARTICLES.copy()
    articles.loc[20:70, "category"] = "Election"
    assert check(CLICKS, articles)["shares"]["category"]["train"]["Election"] > 0.04


@pytest.mark.parametrize("count", [1, 200])
def test_clicks_after_a_long_pause_are_no_collapse(check, count):
    late = CLICKS.tail(count).assign(time=lambda rows: rows["time"] + pd.Timedelta(days=365))
    results = check(pd.concat([CLICKS, late]))
    assert results["passed"]
    assert "There is no click from 2018-12-14" in str(results["checks"])


def test_articles_without_category_or_locality_pass(check):
    assert check(CLICKS, ARTICLES.assign(category="", locality=""))["passed"]


@pytest.mark.parametrize(
    "end", ["2017-10-11 03:00Z", pytest.param("2017-10-13 00:00Z", marks=pytest.mark.slow)]
)
def test_globo_drifts_and_passes(check, real_data, end):
    files = [f"data.{name}={real_data}/globo/{name}.parquet" for name in ("clicks", "articles")]
    clicks, articles, _ = ingest(override(Params(), files).data, real_data)
    results = check(clicks[clicks["time"] < pd.Timestamp(end)], articles)
    assert results["passed"]
    assert any(each["problems"] for each in results["checks"])
