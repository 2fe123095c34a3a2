"""The box's rows in the store, as a run takes them and as the live model does."""

import json
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from core.world import START, clicks_of, micro

from citydesk.data.click_file import read_clicks, read_counted, write_clicks
from citydesk.data.log import FROM_BOX, Log, marked
from citydesk.data.settings import WindowSettings
from citydesk.data.tables import MINUTE, NEVER, SECOND, complete_articles, microseconds
from citydesk.evaluation.replay import pick_questions
from citydesk.ingest.stories import with_stored
from citydesk.project.folder import Project
from citydesk.serving.retraining import validation_questions
from citydesk.store import box_views
from citydesk.store.live_model import LiveModel
from citydesk.store.merging import store_version, stored_articles, with_stored_clicks
from citydesk.store.readers import reads_in
from citydesk.store.retraining import has_clicks
from citydesk.store.rows import Impression, ListClick, ShownList, StoredClick, Writes
from citydesk.store.snapshot import Snapshot
from citydesk.store.store import Store
from citydesk.tracking.loading import with_log
from citydesk.tracking.starter import empty_starter

PAGE = "paper.example/local-news/fire-at-the-mill"
ARTICLES = complete_articles(pd.DataFrame({"article_id": [*"abcd", PAGE], "title": [*"ABCDE"]}))
NO_EXPORT = clicks_of(("ann", "a", 0))[:0]


def moment(seconds):
    return micro(START) + int(seconds) * SECOND


def view(reader, story, seconds, before=None, waiting=None):
    earlier = StoredClick(reader, before, moment(seconds) - MINUTE, {}, history_only=True)
    return [*[earlier] * bool(before), StoredClick(reader, story, moment(seconds), {}, waiting)]


class Site:
    def __init__(self, project, store):
        self.project, self.store = project, store

    def view(self, *given, **options):
        self.store.write(Writes(view(*given, **options)))

    def box_click(self, page, story, seconds, reader=None):
        name, time = f"list{self.store.position().head}", moment(seconds)
        shown = ShownList(name, time, "default", "1", "", "", name, reader, page, [story], [False])
        click = ListClick(1, story, False, time, reader)
        self.store.write(Writes(impressions=[Impression(shown, click)]))

    def run(self, export=NO_EXPORT, version=None):
        """What the run keeps: its summary, its log and its articles."""
        version, log = version or store_version(self.project), self.project.reader_log
        articles = with_stored(ARTICLES, stored_articles(self.project, version))
        clicks, served = with_stored_clicks(export, articles, self.project, version, [])
        write_clicks(clicks, log)
        return json.loads(json.dumps({"store": served})), read_clicks(log), articles

    def serve(self, summary, clicks, articles=ARTICLES):
        summary |= {"clicks_add": "nothing"}
        model = with_log(empty_starter(self.project), summary, clicks, articles)
        (live := LiveModel(model, "", self.store, {})).catch_up()
        return live

    def from_boxes(self, **options):
        clicks = self.run(**options)[1]
        return clicks["reader_id"][marked(clicks, FROM_BOX)].tolist()


@pytest.fixture
def site(tmp_path):
    (project := Project(tmp_path)).params_file.touch()
    project.state.mkdir()
    with closing(Store(project.store)) as store:
        yield Site(project, store)


def known(live):
    """Each read, and each story's count."""
    stream, ids = live.model.stream, live.model.catalogue.ids.names
    log = stream.histories.log()
    reads = zip(log.reader, log.article, log.history_only, strict=True)
    return (
        sorted((stream.readers.names[who], ids[what], flag) for who, what, flag in reads),
        {name: count for name, count in zip(ids, stream.catalogue.reads, strict=True) if count},
    )


def test_the_service_its_snapshot_and_a_run_agree_on_one_source_for_each_period(site):
    export = clicks_of(("ann", "a", 0), ("bob", "a", 10))
    running = site.serve({}, export)
    site.view("view:1", "b", 500, before="a")
    site.view("box:2", "late", 600, waiting=True)
    site.view("subscriber", "b", 550)
    site.view("view:3", "b", 700, before="c")
    site.view("view:4", "late", 800, before="c", waiting=True)
    running.catch_up()
    Snapshot.of(running, "key").save(site.project.snapshot)
    site.view("view:5", "d", 600)  # from a slow worker
    site.store.write(Writes(articles=[{"article_id": "late", "title": "Late"}]))
    snapshot = Snapshot.read(site.project.snapshot, "key")
    model = snapshot.model_from(empty_starter(site.project))
    resumed = LiveModel(model, "", site.store, {}, snapshot.progress)
    reads = [("ann", "a", False), ("bob", "a", False), ("subscriber", "b", False)]
    reads += [("view:3", "b", False), ("view:3", "c", True)]
    reads += [("view:4", "c", True), ("view:4", "late", False)]
    for live in (running, resumed, site.serve({}, export), site.serve(*site.run(export))):
        live.catch_up()
        assert known(live) == (reads, {"a": 2, "b": 2, "late": 1})
    assert site.run(export)[0]["store"]["clicks"] == len(read_counted(site.project.reader_log)) - 2

    newer = clicks_of(("ann", "a", 0), ("cy", "d", 20))
    for live in (site.serve({}, newer), site.serve(*site.run(newer))):
        assert known(live)[1] == {"a": 1, "b": 1, "d": 1}


def test_a_run_s_own_box_rows_do_not_pass_for_an_export(site):
    site.view("view:1", "a", 100)
    kept = site.run()
    site.view("view:2", "b", 130, before="a")
    assert ("view:2", "a", True) in known(site.serve(*kept))[0]


def test_a_story_before_does_not_displace_the_click_that_waited_for_that_story(site):
    site.view("box:1", "paper.example/news/ferry-stays", 100, waiting=True)
    story = {"article_id": "7", "url": "https://paper.example/news/ferry-stays"}
    site.store.write(Writes(articles=[story]))
    site.view("box:1", "a", 120, before="7")
    for live in (site.serve({}, NO_EXPORT), site.serve(*site.run())):
        assert known(live)[1] == {"7": 1, "a": 1}


def test_a_log_has_no_mark_that_it_does_not_need_and_a_reader_s_data_shows_none(site):
    site.view("box:1", "a", 0)
    assert list(site.run()[1]) == ["reader_id", "article_id", "time"]
    site.box_click("b", "c", 99, "box:1")
    site.view("box:1", "c", 100, before="b")
    assert site.from_boxes() == ["box:1"]
    assert [read["context"] for read in reads_in(site.project.reader_log, "box:1")] == [{}] * 3


def test_a_click_in_a_box_marks_the_view_that_it_led_to(site):
    site.view("view:earlier", "b", 900, before="a")
    site.view("view:other page", "b", 1000, before="c")
    site.view("view:from outside", "b", 1000)
    site.view("view:nearest", "b", 1003, before="a")
    site.view("view:too late", "d", 1400, before="a")
    site.view("box:someone else", "c", 2000)
    site.view("box:same", "c", 2100)
    site.view("box:long after", "c", 9000)
    site.view("view:front page", "d", 3001)
    site.view("box:has just consented", "c", 4001, before="a")
    version = store_version(site.project)
    for click in (("a", "b", 1000), ("a", "d", 1000), ("", "d", 3000), ("a", "c", 4000)):
        site.box_click(*click)
    for reader in ("box:same", "box:long after", "box:never came"):
        site.box_click("a", "c", 2000, reader)
    site.box_click("gone", "gone", 1000)
    marks = ["view:nearest", "box:same", "view:front page", "box:has just consented"]
    assert site.from_boxes(version=version) == []
    assert site.from_boxes() == marks
    log = Log.from_frames(*site.run()[1:])
    asked, trained = (pick_questions(log, (0, NEVER), 99, from_box_too=too) for too in (0, 1))
    assert (len(asked), len(trained)) == (6, 10)


def test_a_click_on_v1_is_marked_even_where_the_export_has_it_too(site):
    site.box_click("", "b", 62, "ann")
    site.view("ann", "b", 62)
    assert site.from_boxes(export=clicks_of(("ann", "b", 1), ("bob", "b", 1))) == ["ann"]


def test_a_story_may_be_renamed_between_the_click_and_the_view(site):
    site.box_click("a", PAGE, 100)
    site.box_click(PAGE, "b", 200)
    site.store.write(Writes(articles=[{"article_id": "cms-7", "url": f"https://{PAGE}"}]))
    site.view("view:1", "cms-7", 101, before="a")
    site.view("view:2", "b", 201, before="cms-7")
    assert site.from_boxes() == ["view:1", "view:2"]


@pytest.mark.parametrize("seed", range(3))
def test_crowded_clicks_each_mark_a_view_of_their_own(site, seed, monkeypatch):
    monkeypatch.setattr(box_views, "PAGE", 7)
    random, clicked = np.random.default_rng(seed), []
    for number, seconds in enumerate(np.sort(random.integers(100, 130, 40))):
        before, story = map(str, random.permutation(list("abc"))[:2])
        site.view(f"view:{number}", story, seconds + random.integers(4), before=before)
        if random.random() < 0.7:
            site.box_click(before, story, seconds)
            clicked.append((before, story))
    log = Log.from_frames(*site.run()[1:])
    pairs = np.array(log.catalogue.ids.names)[np.c_[log.story_before(), log.article]]
    assert sorted(map(tuple, pairs[log.from_box])) == sorted(clicked)


def test_retraining_counts_the_views_and_their_questions_as_a_run_does(site):
    rows = [view(f"view:{n}", "b", 100 * n, before="a" if n % 2 else None) for n in range(400)]
    site.store.write(Writes([row for own in rows for row in own]))
    for number in (1, 331, 333):
        site.box_click("a", "b", 100 * number)
    assert has_clicks(site.store, 0, 400) and not has_clicks(site.store, 0, 401)
    histories = site.serve({}, NO_EXPORT).model.stream.histories
    assert histories.counted == 400
    # Validation is the 40 views before the last 40. Every other one has a story before.
    assert validation_questions(histories.log(), WindowSettings(), site.store) == 20 - 2
    clicks = site.run()[1]
    assert microseconds(clicks["time"])[clicks[FROM_BOX]].tolist() == [
        moment(100 * number) for number in (1, 331, 333)
    ]
