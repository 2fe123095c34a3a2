"""The page Results, over HTTP."""

from contextlib import closing
from datetime import date, timedelta

import pytest
from serving.ab.visits import seen, shown_list, visit, write
from serving.editor import logged_in, text_of
from serving.live_site import live_site, stories_in
from serving.newsroom import eventually

from citydesk.ab import tracking
from citydesk.data.tables import DAY, now
from citydesk.evaluation.ab.design import ABTest
from citydesk.evaluation.ab.result import DailySums
from citydesk.evaluation.ab.statistics import Sums
from citydesk.report import live
from citydesk.report.templating import environment
from citydesk.report.time_chart import Point, TimeChart
from citydesk.serving import report_refresh
from citydesk.store.ab_tests import read_tests, start_test
from citydesk.store.project_store import ProjectStore

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.setattr(tracking, "track", lambda *_: None)  # a registry takes seconds to make
    with live_site(tmp_path) as site:
        site.editor = logged_in(site.project, site.api.base_url)
        site.project.editorial.write_text(f"boxes: {{side: {{heading: '{MARKUP}'}}}}")
        eventually(lambda: MARKUP in text_of(site.editor.page("/results")))
        yield site


def rows(table):
    return [[text_of(cell) for cell in row] for row in table.iterfind("tbody/tr")]


def stored_tests(site):
    with closing(ProjectStore(site.project)) as store:
        return read_tests(store)


def start(site, **fields):
    return site.editor.press(site.editor.page("/results"), "Start the test", **fields)


@pytest.mark.slow
def test_the_figures_are_those_of_the_boxes(site):
    page = site.editor.page("/results")
    assert "No reader has seen a box" in text_of(page)
    assert not page.xpath("//svg | //img")

    write(site.project, [seen(shown_list(time=now() - 2 * DAY, box="side")) for _ in range(10)])
    assert text_of(site.editor.page("/results")).count("No clicks yet.") == 1

    write(site.project, [seen(shown_list(), place) for place in [1, 1, 1, 2, *[None] * 36]])
    page = site.editor.page("/results")
    by_box, by_day = map(rows, page.xpath("//*[@id='totals']//table"))
    assert by_box == [
        ["Read next (default)", "40", "10.00% 4 clicks", "75%"],
        [f"{MARKUP} (side)", "10", "0.00% 0 clicks", "–"],
    ]
    assert [row[1:] for row in by_day] == [row[1:] for row in by_box]
    assert page.xpath("//rect[@class='bar']/@height") == ["25.000%", "100.000%"]
    assert "between 10 and 40, and 40 on" in page.xpath("//svg/@aria-label")[0]
    for query in ({"box": "side"}, {"days": 1}):
        assert len(site.editor.page("/results", **query).xpath("//rect[@class='bar']")) == 1
    assert site.editor.get("/desk/results?days=100000").status_code == 422


@pytest.mark.slow
def test_a_test_is_started_once_and_stopped_for_good(site):
    form = site.editor.page("/results")
    for rivals in ([], ["most_read"], ["7"], ["champion", "trending", "newest", "related"]):
        assert "Tick one to three" in text_of(start(site, rivals=rivals))
    assert "There is no box" in text_of(start(site, box="gone"))
    for _ in range(2):
        assert "The test is running" in text_of(site.editor.press(form, "Start the test"))
    refused = site.editor.press(form, "Start the test", box="")
    assert "Nothing was started" in text_of(refused)
    assert refused.xpath("//*[@id='start']//select[@name='box']/option/@value") == ["side"]
    (test,) = stored_tests(site)
    assert (test.box, test.arms) == ("default", ["most_read", "champion"])
    assert site.reader().open("story-1")["arm"] in test.arms

    visit(site.project, test.name, "most_read", clicks=30)
    visit(site.project, test.name, "champion", clicks=36)
    page = site.editor.page("/results")
    for words in (
        "which could be chance",
        "This is day 1. In all, it needs",
        "rough guess",
        "be resumed",
    ):
        assert words in text_of(page)
    assert "no longer the one" in text_of(site.editor.press(page, "Stop", keep="champion"))
    for _ in range(2):
        assert "No verdict: the model gets 20% more" in text_of(site.editor.press(page, "Stop"))
    assert site.reader().open("story-1")["arm"] is None

    start(site, rivals=["newest", "own"])
    assert stored_tests(site)[1][:3] == (
        f"{test.name}-2",
        "default",
        ["most_read", "newest", "own"],
    )


@pytest.mark.slow
def test_a_winner_is_kept_and_given_up(site, monkeypatch):
    refreshed = site.project.root / "refreshed"
    monkeypatch.setattr(report_refresh, "CITYDESK", ["sh", "-c", 'echo "$0" >> refreshed'])
    site.project.reports.mkdir(exist_ok=True)
    site.project.report.touch()

    def rankers():
        return [site.api.answer(box=box)["model_version"] for box in ("default", "side")]

    start(site, box="", rivals="newest")
    (test,) = stored_tests(site)
    visit(site.project, test.name, "most_read", clicks=30)
    visit(site.project, test.name, "newest", clicks=90)
    page = site.editor.page("/results")
    assert "“newest” gets 200% more clicks for each box seen than “most read" in text_of(page)
    assert "private" not in site.editor.get("/desk/results").text
    for _ in range(2):
        kept = site.editor.press(page, "Stop, and keep “newest”")
    assert rankers() == ["newest"] * 2
    assert stories_in(site.reader().open("story-9")) == [f"story-{n}" for n in range(4)]
    assert text_of(site.editor.page("/changes")).count("Undo Kept “newest” in the box") == 2
    eventually(lambda: refreshed.exists() and refreshed.read_text().startswith("report\n"))

    undone = site.editor.press(kept, "Undo")
    assert rankers() == ["starter"] * 2
    site.editor.press(undone, "Keep “newest”")
    assert rankers() == ["newest"] * 2


@pytest.mark.slow
def test_only_one_stopped_test_is_worked_out(site, monkeypatch):
    with closing(ProjectStore(site.project)) as store:
        for n in range(1, 31):
            start_test(store, ABTest(f"t{n}", "side", ["own", "newest"], [0.5] * 2, 99, n, n))
    read = []
    monkeypatch.setattr(live, "read_sums", lambda _, test: read.append(test.name) or [])
    links = site.editor.page("/results").xpath("//a[starts-with(@href, '?test=')]")
    assert [link.text for link in links] == [f"t{n}" for n in range(29, 19, -1)]
    assert "Stopped: the test “t25”" in text_of(site.editor.page("/results", test="t25"))
    assert read == ["t30", "t25"]


def test_the_interval_is_drawn_from_the_day_that_it_has_one():
    test = ABTest("spring", "", ["most_read", "champion"], [0.5, 0.5], 4000, 0)
    days = [date(2030, 3, 1) + timedelta(n) for n in range(10)]
    sums = (
        DailySums(day, arm, "click_rate", Sums(400, clicks, clicks, 400, clicks, 400, clicks))
        for day in days
        for arm, clicks in zip(test.arms, (8, 16), strict=True)
    )
    result = live.ChartedResult.of(test, sums)
    (chart,) = result.charts.values()
    assert chart.points == [(day, *result.by_day[day].lift("champion")) for day in days[2:]]
    assert (chart.x(days[0]), chart.x(days[-1])) == (5, 95)
    assert 0 < chart.y(chart.points[-1].high) < chart.y(1) < chart.y(0)
    drawn = environment().get_template("test_result.html").module.test_result(result)
    assert drawn.count('class="band"') == 8


@pytest.mark.parametrize(
    ("point", "is_count", "labels"),
    [
        ((1,), True, "0 1"),
        ((12_345,), True, "0 5,000 10,000 15,000"),
        ((0,), False, "0% 0.1%"),
        ((0.0142,), False, "0% 0.5% 1% 1.5%"),
        ((0.1, -0.15, 0.38), False, "−20% 0% +20% +40%"),
        ((-0.5, -0.6, -0.4), False, "−60% −40% −20% 0%"),
    ],
)
def test_an_axis_has_round_values_around_the_figures(point, is_count, labels):
    chart = TimeChart([Point(day := date(2030, 3, 1), *point)], day, day, is_count)
    assert " ".join(map(chart.label, chart.ticks)) == labels
