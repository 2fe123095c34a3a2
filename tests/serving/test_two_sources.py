"""A story that more than one source speaks of, in the service and then in a run."""

from contextlib import closing

import pandas as pd
import pytest
from core.world import clicks_of, untrained
from serving.newsroom import Site, eventually, new_name, running, served_copy

from citydesk.data.article_index import MAX_ADDRESSES
from citydesk.experts.trending import Trending
from citydesk.ingest.page_reader import PageReader
from citydesk.ingest.stories import with_stored
from citydesk.project.folder import Project
from citydesk.serving.messages import ArticleRow, ClickRow
from citydesk.serving.normalise import stored_articles, stored_clicks
from citydesk.serving.server import application
from citydesk.store.articles import article_table, by_source
from citydesk.store.live_model import LiveModel
from citydesk.store.rows import Writes
from citydesk.store.store import Store
from citydesk.tracking.loading import kept_log, with_log

URL, MOVED = "https://paper.example/news/ferry-stays", "https://paper.example/news/ferry-sails"
SEVEN = {"article_id": "7", "url": URL, "title": "Ferry", "published_at": "2001-01-01"}


class Desk:
    def __init__(self, store, *trained):
        self.store = store
        self.model = untrained(Trending(60), articles=pd.DataFrame(trained) if trained else None)
        self.model.intake.clicks_add = "nothing"
        self.live = LiveModel(self.model, "1", store, {})

    def write(self, writes):
        self.store.write(writes)
        self.live.catch_up()

    def hears(self, source, **row):
        self.write(Writes(articles=stored_articles([ArticleRow(**row)], self.live, source)))

    def listed(self, reader=None):
        return self.model.recommend(reader, at="2100-01-01")["article_id"].tolist()

    def run(self, *source, **kind):
        stored = article_table(list(by_source(self.store.articles())))
        return with_stored(pd.DataFrame(source), stored, **kind).set_index("article_id")


@pytest.fixture
def store(tmp_path):
    with closing(Store(tmp_path / "store.db")) as store:
        yield store


def test_an_edit_publishes_nothing(store):
    desk = Desk(store, gone := SEVEN | {"status": "unpublished"})
    desk.hears("api", article_id="7", title="Typo fixed")
    assert desk.listed() == []
    assert desk.run(gone)["status"].tolist() == ["unpublished"]


def test_what_was_posted_outlasts_a_poll_of_other_columns(store):
    desk = Desk(store)
    desk.hears("api", article_id="7", locality="local", paywalled=True, title="Draft")
    desk.hears("wordpress", **SEVEN)
    story = desk.run(SEVEN | {"title": "Later"}, is_wordpress=True).loc["7"]
    assert story[["locality", "paywalled", "title"]].tolist() == ["local", True, "Later"]
    other = SEVEN | {"article_id": "8", "url": MOVED}
    assert desk.run(other, is_wordpress=True).loc["7", "status"] == "unpublished"
    desk.hears("api", article_id="7", status="unpublished")
    assert desk.run(SEVEN, is_wordpress=True).loc["7", "status"] == "unpublished"


@pytest.mark.parametrize("guid", ["64f1c0ffee12", "https://paper.example/node/991"])
def test_a_feed_s_story_is_the_table_s_with_its_readers_and_its_withdrawal(store, guid):
    desk = Desk(store)
    desk.hears("feed", **SEVEN | {"article_id": guid})
    (former,) = desk.listed()
    desk.model.observe(clicks_of(("ann", former, 0)))
    table = desk.run(SEVEN)
    assert table.index.tolist() == ["7"]
    desk.model.add_articles(table.reset_index())
    assert (desk.listed(), desk.listed("ann")) == (["7"], [])
    desk.hears("feed", **SEVEN | {"article_id": former, "title": "Again"})
    assert desk.listed() == ["7"]
    desk.write(Writes(withdrawn=[former]))
    assert desk.listed() == []


def test_a_posted_story_is_the_feed_s_but_one_source_s_two_stay_two(store):
    desk = Desk(store)
    desk.hears("api", **SEVEN)
    assert desk.run(SEVEN | {"article_id": "guid"}, is_feed=True).index.tolist() == ["7"]
    assert sorted(desk.run(SEVEN | {"article_id": "8"}).index) == ["7", "8"]


def test_a_trashed_story_leaves_its_address_to_its_successor(store):
    desk = Desk(store, SEVEN)
    desk.hears("wordpress", **SEVEN | {"article_id": "8"})
    desk.hears("wordpress", article_id="7", status="unpublished")
    assert desk.model.catalogue.index.find(URL) == "8"


def test_a_move_that_a_run_has_undone_is_passed_on_again(store):
    Desk(store, SEVEN).hears("page", article_id="7", url=MOVED)
    desk = Desk(store, SEVEN)
    desk.live.progress = desk.live.progress._replace(logged=store.position().head)
    desk.hears("page", article_id="7", url=MOVED)
    assert desk.model.catalogue.text["url"] == [MOVED]


def test_a_click_with_both_names_waits_for_a_feed_under_its_url(store):
    desk, click = Desk(store), ClickRow(reader_id="ann", article_id="7", url=URL)
    desk.write(Writes(stored_clicks([click], desk.live, None, by_url=True)))
    desk.hears("feed", **SEVEN | {"article_id": "guid"})
    assert (desk.listed(), desk.listed("ann")) == (["guid"], [])


def test_a_link_that_changes_at_every_poll_fills_nothing(store):
    desk = Desk(store)
    for poll in range(70):
        desk.hears("feed", **SEVEN | {"url": f"{URL}?stamp={poll}"})
    assert desk.model.catalogue.urls(0).count("\n") == MAX_ADDRESSES
    kept = [change.number for change in store.article_changes(0, 70)]
    assert kept == [1, *range(21, 71)]


def test_an_account_link_that_an_old_bundle_holds_is_never_fetched():
    reader = PageReader(["https://paper.example"], 0)
    assert reader.address(URL) == URL
    assert reader.address("https://paper.example/newsletter/unsubscribe/abc123") is None


@pytest.mark.parametrize(("minute", "listed"), [(-1, ["7", "8"]), (0, ["7"])])
def test_the_later_of_the_bundle_and_the_log_says_which_stories_there_are(tmp_path, minute, listed):
    project, eight = Project(tmp_path), SEVEN | {"article_id": "8", "url": MOVED}
    project.state.mkdir()
    clicks_of(("ann", "7", minute)).to_parquet(project.reader_log)
    pd.DataFrame([{"article_id": "7", "paywalled": False}]).to_parquet(project.reader_articles)
    model = untrained(Trending(60), articles=pd.DataFrame([SEVEN, eight]))
    model.observe(clicks_of(("bob", "7", 0)))
    model.stream.as_of = model.newest
    assert with_log(model, *kept_log(project)).recommend()["article_id"].tolist() == listed


@pytest.mark.slow
def test_an_early_withdrawal_stays_with_the_story_that_it_found(trained_project, tmp_path):
    project = served_copy(trained_project, tmp_path / "project")
    with running(application(project)) as port, Site(project, port) as site:
        site.delete(f"/v1/articles/{URL.removeprefix('https://')}").raise_for_status()
        site.publish(article_id=(story := new_name()), url=URL)
        with closing(Store(project.store)) as store:
            eventually(lambda: [one.story for one in store.withdrawals(0, 100)] == [story])
        site.publish(article_id=story, url=MOVED)
        successor = site.publish(url=URL)
    with running(application(project)) as port, Site(project, port) as site:
        assert (site.offers(story), site.offers(successor)) == (False, True)
