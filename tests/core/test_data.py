"""Tables, the catalogue, the log, windows and segments."""

import copy

import numpy as np
import pandas as pd
import pytest
from core.world import START, at, clicks_of, micro

from citydesk.data import tables
from citydesk.data.catalogue import LOCAL, Catalogue
from citydesk.data.log import Log
from citydesk.data.segments import GLOBAL, Segment, plan_segments
from citydesk.data.settings import SegmentSettings, WindowSettings
from citydesk.data.tables import DAY, NEVER
from citydesk.data.vocabulary import Vocabulary
from citydesk.data.windows import WINDOWS, cut_windows
from citydesk.errors import CitydeskError

TIMES = pd.Series([at(hours=12), None], dtype="datetime64[ns, UTC]", name="time")


@pytest.mark.parametrize(
    "times",
    [
        TIMES,
        TIMES.dt.as_unit("s"),
        TIMES.dt.tz_localize(None),
        TIMES.dt.tz_convert("Asia/Tokyo"),
        TIMES.astype("timestamp[ms, tz=Asia/Tokyo][pyarrow]"),
        TIMES.astype("category"),
        TIMES.astype(object),
        pd.Series(["2020-03-02T13:00:00+01:00", ""]),
        pd.Series(["2020-03-02 12:00", None], dtype="category"),
    ],
    ids=lambda times: str(times.dtype),
)
def test_times_of_any_type_become_utc_microseconds(times):
    assert tables.microseconds(times).tolist() == [micro(at(hours=12)), NEVER]
    many = times.iloc[[0, 1] * 100]  # pandas parses long columns through a cache
    assert tables.microseconds(many).tolist() == [micro(at(hours=12)), NEVER] * 100


@pytest.mark.parametrize("value", ["03/04/2020", "noon", 1583150400, 1.5])
def test_a_time_that_needs_a_guess_is_refused(value):
    with pytest.raises(CitydeskError, match="'time' holds"):
        tables.microseconds(pd.Series([value], name="time"))


def test_articles_get_every_column_and_keep_their_own():
    given = pd.DataFrame({"article_id": [7.0, 8.0], "locality": ["Non Local", None], "tags": "x"})
    table = tables.complete_articles(given)
    assert set(table) == {*tables.ARTICLE_COLUMNS, "tags", "image", "paywalled", "addresses"}
    assert table[["article_id", "locality", "title"]].values.tolist() == [
        ["7", "nonlocal", ""],
        ["8", "", ""],
    ]
    assert table["published_at"].isna().all()
    assert given.columns.tolist() == ["article_id", "locality", "tags"]


def test_a_released_code_goes_to_one_later_name():
    names = Vocabulary(["a", "b"])
    names.release([0, 0])
    assert names.add(["c", "", "d", "c", "b"]).tolist() == [0, -1, 2, 0, 1]
    assert names.find(["a", ""]).tolist() == [-1, -1]


def test_an_update_changes_only_its_columns_and_the_last_row_wins():
    catalogue = Catalogue(pd.DataFrame({"article_id": [1, 2], "title": "Old", "locality": "local"}))
    catalogue.update(pd.DataFrame({"article_id": ["2", 3, 2], "title": ["Draft", "New", "Final"]}))
    assert catalogue.text["title"] == ["Old", "Final", "New"]
    assert catalogue.locality.tolist() == [LOCAL, LOCAL, 0]
    assert catalogue.revised[0] < catalogue.revised[1] == catalogue.revision


@pytest.mark.parametrize(
    "fault", [{"locality": "nearby"}, {"published_at": "soon"}, {"article_id": None}]
)
def test_a_bad_article_changes_nothing(articles, fault):
    catalogue, good = Catalogue(articles), {"article_id": "new", "category": "Weather"}
    before = catalogue.to_frame()
    with pytest.raises(CitydeskError):
        catalogue.update(pd.DataFrame([good, good | fault]))
    pd.testing.assert_frame_equal(catalogue.to_frame(), before)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, Catalogue.unobserved])
def test_a_copy_of_a_catalogue_grows_by_itself(articles, duplicate):
    original = Catalogue(articles)
    before, other = original.to_frame(), duplicate(original)
    other.update(articles[:1].assign(title="Changed", category="Weather"))
    other.codes([f"new-{n}" for n in range(500)])
    assert other.to_frame().loc[0, ["title", "category"]].tolist() == ["Changed", "Weather"]
    pd.testing.assert_frame_equal(original.to_frame(), before)


def test_a_log_is_sorted_and_knows_first_reads_and_returning_readers():
    clicks = clicks_of(("ann", "a", 5), ("ann", "b", 1), ("ann", "a", 1), ("bob", "a", 5))
    log = Log.from_frames(clicks.assign(region=["x", "y", None, "x"]), None, ("device", "region"))
    assert [log.catalogue.ids.names[article] for article in log.article] == ["b", "a", "a", "a"]
    assert log.first_reads().tolist() == [True, True, False, True]
    assert log.returning().tolist() == [False, False, True, False]
    assert len(log.before(micro(at(minutes=5)))) == 2
    device, region = log.with_context(("device", "region")).context.T
    assert (device == -1).all()
    assert region[1] == -1 != region[0] != region[2] == region[3]


def test_a_missing_column_is_named():
    with pytest.raises(CitydeskError, match=r"no column 'reader_id' \(found: user, article_id"):
        Log.from_frames(clicks_of(("ann", "a", 0)).rename(columns={"reader_id": "user"}), None)


def steady(clicks, days, after=0):
    times = START + pd.to_timedelta(after + np.linspace(0, days, clicks, endpoint=False), unit="D")
    return pd.DataFrame({"time": times.as_unit("us")})


def cut(*parts, **settings):
    """The clicks and the days in each window."""
    clicks = pd.concat(parts)
    windows, time = (
        cut_windows(clicks, WindowSettings(**settings)),
        tables.microseconds(clicks["time"]),
    )
    spans = [windows.span(window) for window in WINDOWS]
    counts = np.array([((time >= start) & (time < end)).sum() for start, end in spans])
    assert counts.sum() == len(time)
    assert counts.min() > 0
    return counts, np.diff(spans)[:, 0] / DAY


def test_two_weeks_keep_half_for_training():
    counts, _ = cut(steady(50_000, 14))
    assert counts.tolist() == [25_000, 15_000, 5_000, 5_000]


def test_a_year_leaves_the_weights_days_old():
    _, days = cut(steady(100_000, 365))
    assert days[1:] == pytest.approx([14, 5, 5], abs=0.5)


def test_a_busy_site_gets_whole_days():
    _, days = cut(steady(100_000, 20), holdout_clicks=100, fusion_clicks=100)
    assert days[1:] == pytest.approx([1, 1, 1], abs=0.05)


@pytest.mark.parametrize(
    "stray",
    [
        steady(1, 1, after=-18_000),
        steady(1, 1, after=2000),
        steady(60, 1, after=2000),
        steady(300, 100, after=2000),
    ],
    ids=["in 1970", "years on", "a thin day", "a thin tail"],
)
def test_stray_dates_and_a_thin_tail_starve_no_window(stray):
    usual, _ = cut(steady(50_000, 14))
    counts, _ = cut(steady(50_000, 14), stray)
    assert counts == pytest.approx(usual, rel=0.02)


def test_a_pause_uses_up_no_days():
    counts, _ = cut(steady(50_000, 50), steady(1000, 1, after=400))
    assert counts[1:] == pytest.approx([14_000, 5000, 5000], rel=0.02)


def test_a_log_with_dates_for_times_is_cut_between_days():
    clicks = steady(14_000, 14)
    counts, _ = cut(clicks.assign(time=clicks["time"].dt.floor("D")))
    assert (counts % 1000 == 0).all()


@pytest.mark.parametrize(
    "parts",
    [
        [steady(0, 1)],
        [steady(299, 14)],
        [steady(500, 0), steady(500, 0, after=1)],
    ],
    ids=["empty", "few clicks", "two moments"],
)
def test_a_log_too_short_to_split_is_refused(parts):
    with pytest.raises(CitydeskError, match="too short to split"):
        cut(*parts)


@pytest.mark.parametrize("strays", [0, 1])
def test_a_busy_site_s_first_hours_are_enough(strays):
    counts, _ = cut(steady(5000, 0.1), steady(strays, 1, after=-18_000))
    assert counts == pytest.approx([2500, 1500, 500, 500], abs=1)


def test_three_categories_give_the_papers_eleven_segments(log):
    plan = plan_segments(log, SegmentSettings(min_clicks=2))
    assert (next(iter(plan.kept)), len(plan.kept), plan.dropped) == (GLOBAL, 12, {})
    table = log.catalogue.to_frame().iloc[log.article]
    assert plan.kept[Segment("News", "local")] == len(
        table.query("category == 'News' and locality == 'local'")
    )


def test_empty_small_and_identical_segments_are_dropped_with_the_reason():
    articles = pd.DataFrame(
        [
            ["a", "News", "local"],
            ["b", "News", "nonlocal"],
            ["c", "Sports", "local"],
            ["d", "Arts", ""],
        ],
        columns=["article_id", "category", "locality"],
    )
    clicks = clicks_of(*[(n, article, n) for n, article in enumerate("aaaabbcccd")])
    plan = plan_segments(
        Log.from_frames(clicks, articles), SegmentSettings(categories=2, min_clicks=3)
    )
    kept = {segment.name: clicks for segment, clicks in plan.kept.items()}
    assert kept == {"global": 10, "local": 7, "News/all": 6, "News/local": 4, "Sports/all": 3}
    assert {segment.name: why for segment, why in plan.dropped.items()} == {
        "nonlocal": "it has 2 clicks, and needs 3",
        "News/nonlocal": "it has 2 clicks, and needs 3",
        "Sports/local": "it is identical to Sports/all",
        "Sports/nonlocal": "it has no clicks",
    }


def test_a_log_without_articles_has_just_the_global_segment(clicks):
    log = Log.from_frames(clicks, None)
    assert list(plan_segments(log, SegmentSettings()).kept) == [GLOBAL]
    assert not Segment("Unheard of").mask(log.catalogue).any()


def test_a_referrer_s_address_and_its_site_are_one_value():
    values = ["https://www.search.example/?q=fire", "search.example", "https://other.example"]
    clicks = clicks_of(*[("ann", n, n) for n in range(3)]).assign(referrer=values, region=values)
    referrer, region = Log.from_frames(clicks, None, ("referrer", "region")).context.T
    assert referrer[0] == referrer[1] != referrer[2]
    assert len(set(region)) == 3
