"""`citydesk ab`, on a project that has no registry."""

import sys
from contextlib import closing

import pytest
from projects import call
from serving.ab.visits import seen, shown_json, shown_list, visit, write
from serving.sites import command, post

from citydesk.ab.start import boxes_of
from citydesk.data.tables import DAY, now
from citydesk.store.editorial_changes import choice_of, ranker_of, read_changes
from citydesk.store.project_store import ProjectStore
from citydesk.store.rows import Impression, StoredClick


def ab(project, line, fails=False):
    return command(project.root, "ab", *line.split(), fails=fails)


def changes(project):
    with closing(ProjectStore(project)) as store:
        return read_changes(store)


def rankers(project):
    boxes = boxes_of(project, "")
    return {name: ranker_of(name, box, changes(project)) for name, box in boxes.items()}


def won(project, name, loser, winner, options=""):
    ab(project, f"start {name} --arms {loser},{winner} {options}")
    visit(project, name, loser, clicks=30)
    visit(project, name, winner, clicks=90)


def test_a_test_with_no_readers_has_a_result(project):
    assert "no test" in ab(project, "list")
    assert "no test" in ab(project, "show", fails=True)
    said = ab(project, "start spring --arms most_read,champion --shares 80%,20%")
    assert "all boxes: most_read 80%, champion 20%" in said
    assert "no recent traffic" in said
    result = shown_json(project)
    assert result["verdict"] == "cannot tell yet"
    assert result["click_rate"] == {"lift": None, "low": None, "high": None}
    assert [arm["readers"] for arm in result["arms"].values()] == [0, 0]
    assert "no reader has seen a box" in ab(project, "show")


@pytest.mark.parametrize(
    ("line", "error"),
    [
        ("a/b --arms newest,champion", "cannot be named"),
        ("t --arms champion", "two to four"),
        ("t --arms newest,newest", "two to four different"),
        ("t --arms 7,007", "two to four different"),
        ("t --arms newest,", "two to four"),
        ("t --arms own,newest,related,trending,champion", "two to four"),
        ("t --arms most-read,champion", "Use own, champion, trending, most_read"),
        ("t --arms newest,7", "no version 7"),
        ("t --arms newest,champion --box footer", "has default, side"),
        ("t --arms newest,champion --shares 1,1,1", "give 2 shares"),
        ("t --arms newest,champion --shares half,half", "a number for each arm"),
        *(
            (f"t --arms newest,champion --shares {shares}", "at least 1%")
            for shares in ("1,0", "3,-1", "-1,-1", "1,nan", "1,inf", "999,1")
        ),
    ],
)
def test_a_bad_design_is_refused(project, line, error):
    assert error in ab(project, f"start {line}", fails=True)
    assert "no test" in ab(project, "list")


def test_a_box_takes_one_test_at_a_time(project):
    ab(project, "start one --arms newest,champion --box side")
    for box in ("--box side", ""):
        assert "'one' is running" in ab(project, f"start two --arms own,related {box}", fails=True)
    ab(project, "start two --arms newest,champion --box default")
    assert "Name one of one, two" in ab(project, "stop", fails=True)
    ab(project, "stop one")
    assert shown_json(project)["name"] == "two"
    assert "new name" in ab(project, "start one --arms own,champion --box side", fails=True)


def test_the_result_is_shown_and_stays_after_the_stop(project):
    won(project, "spring", "most_read", "champion")
    result = shown_json(project)
    assert (result["verdict"], result["winner"]) == ("better", "champion")
    counts = {"readers": 300, "views": 300, "clicks": 90, "local_share": 0.5}
    assert result["arms"]["champion"].items() >= counts.items()
    assert 0 < result["click_rate"]["low"] < result["click_rate"]["lift"] == pytest.approx(2)
    assert result["days"][-1]["click_rate"] == result["click_rate"]
    said = ab(project, "stop")
    assert "Better: champion gets 200% more clicks" in said
    assert "pages per reader" in said
    visit(project, "spring", "most_read", clicks=300)
    assert shown_json(project)["arms"] == result["arms"]
    assert rankers(project) == {"default": "", "side": "newest"}


def test_page_views_alone_say_nothing_of_returns(project):
    ab(project, "start t --arms newest,champion")
    write(project, [seen(shown_list("t", arm), 1) for arm in ("newest", "champion")])
    said = ab(project, "show")
    assert "No reader in this test has an id" in said
    assert "needs 20 readers who clicked in each arm, and newest has 1" in said
    assert shown_json(project)["pages_per_reader"]["lift"] is None


def test_only_a_winner_is_promoted(project):
    ab(project, "start t --arms own,champion")
    assert "Cannot tell yet" in ab(project, "stop --promote", fails=True)
    write(project, [Impression(shown_list("t", "own", articles=[], local=[]), is_empty=True)])
    said = ab(project, "stop --promote", fails=True)
    assert "Broken: the site's own box had no links" in said
    assert "CSS selector" in said
    assert shown_json(project)["stopped"] is None
    assert not changes(project)


def test_promotions_are_undone_one_by_one(project):
    won(project, "first", "own", "related")
    ab(project, "stop --promote")
    ab(project, "stop --promote")
    assert rankers(project) == {"default": "related", "side": "related"}
    assert len(changes(project)) == 2
    ab(project, "start second --arms most_read,champion --box side")
    visit(project, "second", "most_read", clicks=90)
    visit(project, "second", "champion", clicks=30)
    assert "Worse" in ab(project, "stop")
    ab(project, "stop second --promote")
    assert rankers(project) == {"default": "related", "side": "most_read"}
    choice = choice_of("side", boxes_of(project, "")["side"], changes(project)).value
    assert choice["against_own"]
    assert "Won the test 'second'" in choice["reason"]
    assert ab(project, "list").split()[-2:] == ["worse", "most_read"]
    assert "'side' is now related" in ab(project, "undo")
    ab(project, "undo first")
    assert rankers(project) == {"default": "", "side": "newest"}
    assert "no promotion" in ab(project, "undo", fails=True)


def test_the_forecast_follows_page_views_and_then_the_box(project):
    ages = [2 * DAY * n // 2000 for n in range(2000)]
    post(project, clicks=[StoredClick(f"r{age}", "a", now() - age, {}) for age in ages])
    said = ab(project, "start t --arms newest,champion")
    assert "page views a day, and if the click rate is the usual 1.42%" in said
    assert shown_json(project)["days_needed"]["0.35"] in range(24, 29)
    for days, readers in ((4, 10), (3, 500), (2, 500)):
        visit(project, "", "", readers // 10, readers, time=now() - days * DAY)
    assert "boxes seen a day, and a click rate of 10.00%" in ab(project, "show")


@pytest.mark.slow
def test_showing_imports_nothing_heavy(project):
    ab(project, "start t --arms newest,champion")
    script = (
        "import sys; from citydesk.cli import main\n"
        "for words in (['ab', 'show'], ['stats']): main(words, standalone_mode=False)\n"
        "assert not {'torch', 'numba', 'mlflow', 'scipy'} & set(sys.modules)"
    )
    call([sys.executable, "-c", script], project.root)
