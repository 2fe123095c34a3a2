"""A source makes an article. A click on anything else waits, and is never listed or saved."""

import numpy as np
import pandas as pd
import pytest
from core.world import START, all_lists, assert_same_lists, clicks_of, micro, untrained

from citydesk.experts.trending import Trending
from citydesk.recommender import waiting
from citydesk.recommender.bundle import load_bundle, save_bundle

SITE = "https://paper.example/news"
SLUGS = ["ferry-stays-in-port", "rowers-take-the-cup", "choir-sings-on-the-quay"]
FERRY, ROWERS, CHOIR = (f"{SITE}/{slug}" for slug in SLUGS)
NEW = f"{SITE}/fire-at-the-mill"


def story(article_id, url, **columns):
    return pd.DataFrame([{"article_id": article_id, "url": url, "published_at": START, **columns}])


@pytest.fixture
def paper():
    articles = pd.concat(map(story, ["1", "2", "3"], [FERRY, ROWERS, CHOIR], strict=True))
    model = untrained(Trending(60), articles=articles)
    model.intake.clicks_add = "nothing"
    return model


def listed(model, reader=None, **options):
    return model.recommend(reader, 100, ranker="trending", **options)["article_id"].tolist()


def crowd(name, size=5, minute=1):
    return clicks_of(*((f"reader-{n}", name, minute) for n in range(size)))


@pytest.mark.parametrize("clicks_add", ["nothing", "pages"])
@pytest.mark.parametrize(
    "name",
    [
        "https://other.example/win/free-bonus-today",
        "https://paper.example/account/reset-password/t0ken?email=ann@x.example",
        "undefined",
        "99",
    ],
)
def test_a_click_reaches_neither_a_list_nor_a_bundle(paper, tmp_path, clicks_add, name):
    paper.intake.clicks_add = clicks_add
    paper.observe(crowd(name, 50))
    assert sorted(listed(paper)) == ["1", "2", "3"]
    save_bundle(paper, tmp_path / "bundle")
    assert load_bundle(tmp_path / "bundle").catalogue.ids.names == ["1", "2", "3"]
    assert load_bundle(tmp_path / "bundle").intake.clicks_add == clicks_add


def test_with_no_article_table_a_bare_id_is_an_article_and_a_placeholder_is_none():
    model = untrained(Trending(60))
    model.withdraw("gone")
    model.observe(pd.concat(map(crowd, ["99", "undefined", "gone", NEW])))
    assert listed(model) == ["99"]


def test_without_a_full_source_a_page_needs_several_readers(paper):
    paper.intake.clicks_add = "pages"
    crawl = clicks_of(*(("robot", f"{SITE}/old-story-number-{n}", 1) for n in range(30_000)))
    paper.observe(pd.concat([crawl, crowd(NEW, 1)]))
    assert sorted(listed(paper)) == ["1", "2", "3"]
    paper.observe(crowd(f"{NEW}?utm_source=x", 10, minute=2))
    assert listed(paper)[0] == "paper.example/news/fire-at-the-mill"
    assert len(listed(paper)) == 4


@pytest.mark.parametrize("name", ["48213", NEW + "/48213", f"{SITE}/Fire-at-the-Mill/48213/2/",
    f"{SITE}/mill-is-burning/48213", "https://paper.example/?p=48213"])  # fmt: skip
def test_an_early_click_counts_in_full_when_its_story_arrives(paper, name):
    fire, later = story("48213", NEW + "/48213"), crowd("1", 3, minute=2)
    reference = paper.fresh()
    reference.add_articles(fire)
    reference.observe(pd.concat([crowd("48213"), later]))
    paper.observe(pd.concat([crowd(name), later]))
    paper.add_articles(fire)
    readers = ["reader-0", "reader-4", "stranger"]
    assert_same_lists(all_lists(paper, readers), all_lists(reference, readers))
    assert listed(paper)[0] == "48213"


def test_a_click_from_before_the_bundle_counts_when_its_story_arrives(paper, tmp_path):
    paper.observe(crowd("1", 2, minute=5))
    save_bundle(paper, tmp_path / "bundle")
    model = load_bundle(tmp_path / "bundle")
    model.observe(crowd(NEW, minute=4))
    model.add_articles(story("4", NEW))
    assert listed(model)[:2] == ["4", "1"]


def test_a_click_waits_for_a_stated_time_within_a_stated_bound(paper, monkeypatch):
    monkeypatch.setattr(waiting, "MOST_WAITING", 8)
    paper.observe(crowd(NEW, 20))
    assert len(paper.waiting) == 8
    paper.forget("reader-19")
    paper.observe(crowd("1", minute=2 * 1440))
    ((page, readers),) = paper.waiting.pages().items()
    assert (page, len(set(readers))) == ("paper.example/news/fire-at-the-mill", 7)
    paper.observe(crowd("2", minute=2 * 1440 + 2))
    assert len(paper.waiting) == 0


def test_a_url_stands_for_its_story_in_every_argument_also_after_a_move(paper):
    paper.add_articles(story("1", f"{SITE}/ferry-sails-again"))
    for url in (f"{FERRY}/?utm_source=x", f"{SITE}/Ferry-Sails-Again"):
        for option in ({"reading": url}, {"exclude": [url]}, {"history": [url]}):
            assert sorted(listed(paper, **option)) == ["2", "3"]
        assert listed(paper, among=[url]) == ["1"]


def test_a_story_keeps_its_old_addresses_in_a_bundle(paper, tmp_path):
    paper.add_articles(story("1", f"{SITE}/ferry-sails-again"))
    save_bundle(paper, tmp_path / "bundle")
    assert listed(load_bundle(tmp_path / "bundle"), among=[FERRY]) == ["1"]


def test_stories_that_a_source_tells_apart_stay_apart(paper):
    paper.add_articles(story("4", FERRY))
    assert sorted(listed(paper)) == ["1", "2", "3", "4"]


def test_a_withdrawal_holds_for_every_spelling_until_it_is_undone(paper):
    paper.withdraw([FERRY, NEW])
    paper.observe(crowd(FERRY.replace("news", "News")))
    paper.add_articles(story("4", NEW))
    assert sorted(listed(paper)) == ["2", "3"]
    paper.restore(["1", NEW])
    assert sorted(listed(paper)) == ["1", "2", "3", "4"]


def test_a_story_that_is_unpublished_comes_back_with_its_clicks(paper):
    paper.observe(crowd("2"))
    paper.add_articles(pd.DataFrame({"article_id": ["2"], "status": "trash"}))
    assert sorted(listed(paper)) == ["1", "3"]
    paper.add_articles(pd.DataFrame({"article_id": ["2"], "status": "publish"}))
    assert listed(paper)[0] == "2"


@pytest.mark.parametrize("seed", range(20))
def test_the_story_on_the_screen_is_the_latest_read_on_a_revisit_too(seed):
    rng, ids = np.random.default_rng(seed), list("abcdef")
    model = untrained(Trending(60), articles=pd.DataFrame({"article_id": ids}))
    pasts = [rng.permutation(6)[: rng.integers(1, 5)].tolist() for _ in range(3)]
    rows = [(f"r{r}", ids[a], t) for r, past in enumerate(pasts) for t, a in enumerate(past)]
    model.observe(clicks_of(*rows))
    given, stream = [rng.integers(0, 6, rng.integers(0, 4)) for _ in pasts], model.stream
    when, context = np.full(3, micro(START) + 10**10), np.empty((3, 0), np.int32)
    events = stream.ask(stream.readers.find(["r0", "r1", "r2"]), when, context)
    events = events.with_histories(given).events
    for n, (past, extra) in enumerate(zip(pasts, given, strict=True)):
        latest_first = extra.tolist()[::-1]
        new = [article for article in latest_first if article not in past]
        expected = list(dict.fromkeys([*latest_first[:1], *new, *past[::-1]]))
        own = slice(*events.start[n : n + 2])
        assert events.past_article[own].tolist() == expected
        assert (np.diff(events.past_time[own]) <= 0).all()
        assert events.reads[n] == len(expected)
