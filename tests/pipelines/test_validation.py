import json

import numpy as np
import pandas as pd
import pytest

from citydesk import CitydeskError
from citydesk.data.settings import WindowSettings
from citydesk.data.synthetic import newspaper
from citydesk.data.synthetic.settings import SyntheticSettings
from citydesk.data.tables import DAY, microseconds, timestamp
from citydesk.data.windows import cut_windows
from citydesk.ingest.ingestion import ingest
from citydesk.pipelines import ingest as ingest_stage
from citydesk.pipelines import label, validate
from citydesk.project.folder import Project
from citydesk.project.params import Params, override
from citydesk.validation.checks import check_windows
from citydesk.validation.shares import WindowedClicks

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


def stops(clicks, articles=ARTICLES):
    windowed = WindowedClicks.of(clicks, articles, cut_windows(clicks, WindowSettings()))
    checks = check_windows(windowed, Params().validation)
    return [problem for each in checks if each.severity == "broken" for problem in each.problems]


def some_readers(clicks, share, seed):
    codes, readers = pd.factorize(clicks["reader_id"])
    return clicks[(np.random.default_rng(seed).random(len(readers)) < share)[codes]]


def test_a_topic_that_fades_to_nothing_is_only_news():
    days_left = (CLICKS["time"].max() - CLICKS["time"]) / pd.Timedelta(days=1)
    interest = 0.5 ** ((5 - days_left) * 4)  # from five days before the end, it halves in 6 hours
    faded = np.random.default_rng(0).random(len(CLICKS)) > interest
    assert stops(CLICKS[~(of("category", "Sports") & faded)]) == []


def test_one_story_that_leaves_the_front_page_is_only_news():
    story = pd.DataFrame({"article_id": ["flood"], "category": "Weather", "locality": "local"})
    ids = CLICKS["article_id"].astype("str").mask(~LAST_DAYS & (CLICKS.index % 10 == 0), "flood")
    assert stops(CLICKS.assign(article_id=ids), pd.concat([ARTICLES, story])) == []


def test_a_young_site_has_nothing_usual_to_fall_short_of():
    age = (CLICKS["time"] - CLICKS["time"].min()) / pd.Timedelta(days=1)
    without_sports = ~of("category", "Sports") | (age < 1.2)
    assert stops(CLICKS[(age < 2) & without_sports]) == []
    launch = CLICKS[age < 1.3]
    crowd = [launch.assign(reader_id=launch["reader_id"].astype("str") + x) for x in "abcde"]
    afterwards = CLICKS[(age >= 1.3) & (CLICKS.index % 3 == 0)]
    assert stops(pd.concat([*crowd, afterwards]).sort_values("time")) == []


def test_one_reader_in_the_archive_is_no_jump_in_unknown_articles():
    small = some_readers(CLICKS, 0.02, seed=0)
    archive = small.tail(50).assign(reader_id="keen", article_id=[f"old{n}" for n in range(50)])
    assert stops(pd.concat([small, archive]).sort_values("time")) == []


@pytest.mark.slow
def test_a_day_of_the_week_that_is_always_quiet_is_no_collapse():
    weeks = [CLICKS.assign(time=CLICKS["time"] + pd.Timedelta(days=14 * n)) for n in range(2)]
    clicks = pd.concat(weeks, ignore_index=True).sort_values("time")
    days_left = (microseconds(clicks["time"]).max() - microseconds(clicks["time"])) // DAY
    lucky = clicks.index % 30 == 0
    assert stops(clicks[~np.isin(days_left % 7, [1, 2]) | lucky]) == []
    assert "a usual day has" in stops(clicks[~np.isin(days_left, [1, 2]) | lucky])[0]


def test_a_small_export_that_lost_a_locality_still_stops():
    last_week = CLICKS["time"] > CLICKS["time"].max() - pd.Timedelta(days=7)
    small = some_readers(CLICKS[~(last_week & of("locality", "local"))], 0.1, seed=0)
    assert "the locality 'local' has 0.0%" in str(stops(small))


@pytest.mark.slow
def test_small_samples_of_globo_pass_on_any_night(real_data):
    clicks, articles = (
        pd.read_parquet(real_data / f"globo/{n}.parquet") for n in ("clicks", "articles")
    )
    for seed, share in enumerate([0.02, 0.002, 0.02, 0.005, 0.02, 0.05, 0.02, 0.01]):
        sample = some_readers(clicks, share, seed).sort_values("time")
        night = sample["time"].max() - pd.Timedelta(days=seed)
        assert stops(sample[sample["time"] <= night], articles) == []


@pytest.mark.parametrize("count", [1, 200])
def test_clicks_after_a_long_pause_are_no_collapse(check, count):
    late = CLICKS.tail(count).assign(time=lambda rows: rows["time"] + pd.Timedelta(days=365))
    results = check(pd.concat([CLICKS, late]))
    assert results["passed"]
    assert "There is no click from 2018-12-14" in str(results["checks"])


def test_articles_without_category_or_locality_pass(check):
    assert check(CLICKS, ARTICLES.assign(category="", locality=""))["passed"]


@pytest.mark.slow
@pytest.mark.parametrize("end", ["2017-10-11 03:00Z", "2017-10-13 00:00Z"])
def test_globo_drifts_and_passes(check, real_data, end):
    files = [f"data.{name}={real_data}/globo/{name}.parquet" for name in ("clicks", "articles")]
    clicks, articles, _ = ingest(override(Params(), files).data, real_data)
    results = check(clicks[clicks["time"] < pd.Timestamp(end)], articles)
    assert results["passed"]
    assert any(each["problems"] for each in results["checks"])
