"""A model that follows the store, without the HTTP around it."""

from contextlib import closing

import pandas as pd
import pytest
from core.world import clicks_of, untrained

from citydesk.experts.trending import Trending
from citydesk.serving.messages import ClickRow
from citydesk.serving.normalise import stored_clicks
from citydesk.store.live_model import LiveModel
from citydesk.store.rows import StoredClick, Writes
from citydesk.store.store import Store

PAGE = "paper.example/local-news/fire-at-the-mill"


@pytest.fixture
def store(tmp_path):
    with closing(Store(tmp_path / "store.db")) as store:
        yield store


def following(store, articles=None, corrections=()):
    model = untrained(Trending(60), articles=articles and pd.DataFrame(articles))
    live = LiveModel(model, "1", store, dict(corrections))
    live.catch_up()
    return live


def column(live, name):
    return live.model.catalogue.to_frame().set_index("article_id")[name].to_dict()


def test_the_store_undoes_neither_a_correction_nor_a_trained_label(store):
    stored = [
        {"article_id": "corrected", "locality": "local"},
        {"article_id": "posted", "locality": "local"},
        {"article_id": "trained", "label": "local"},
        {"article_id": "new", "label": "local"},
    ]
    store.write(Writes(articles=stored))
    trained = {"article_id": ["corrected", "posted", "trained"], "locality": "nonlocal"}
    assert column(following(store, trained, {"corrected": "nonlocal"}), "locality") == {
        "corrected": "nonlocal",
        "posted": "local",
        "trained": "nonlocal",
        "new": "local",
    }


def test_a_story_known_only_by_url_takes_its_posted_id_with_its_readers(store):
    model = untrained(Trending(60), articles=pd.DataFrame({"article_id": [PAGE, "other"]}))
    model.observe(clicks_of(("ann", PAGE, 0), ("bob", "other", 0)))
    store.write(Writes(articles=[{"article_id": "cms-7", "url": f"https://{PAGE}"}]))
    live = LiveModel(model, "", store, {})
    live.catch_up()
    assert set(model.recommend()["article_id"]) == {"cms-7", "other"}
    assert set(model.recommend("ann")["article_id"]) == {"other"}
    store.write(Writes(withdrawn=["cms-7"]))
    live.catch_up()
    assert set(model.recommend()["article_id"]) == {"other"}


@pytest.mark.parametrize(("pattern", "kept"), [(None, PAGE), ("/flood$", "paper.example/flood")])
def test_the_site_s_pattern_tells_articles_from_sections_as_in_a_log(store, pattern, kept):
    rows = [ClickRow(reader_id="ann", url=url) for url in (PAGE, "paper.example/flood")]
    assert [
        click.article_id for click in filter(None, stored_clicks(rows, following(store), pattern))
    ] == [kept]


def test_only_a_referrer_s_site_is_stored(store):
    row = ClickRow(reader_id="ann", article_id="a", referrer="https://search.example/?q=ann")
    (click,) = stored_clicks([row], following(store), None)
    assert click.context == {"referrer": "search.example"}


def test_a_correction_by_url_finds_a_trained_story_and_a_posted_one(store):
    moved = {"article_id": "posted", "url": "https://paper.example/news/mill-fire-is-out"}
    store.write(Writes(articles=[moved | {"url": f"https://{PAGE}", "locality": "nonlocal"}]))
    store.write(Writes(articles=[moved]))
    trained = {"article_id": ["trained"], "url": "https://paper.example/news/choir-sings"}
    corrections = {f"{PAGE}/?utm_source=x": "local", "paper.example/News/choir-sings": "local"}
    localities = column(following(store, trained, corrections), "locality")
    assert localities == {"trained": "local", "posted": "local"}


def test_what_the_last_run_took_from_the_store_is_not_played_again(store):
    early = StoredClick("ann", PAGE, 5, {}, waiting=True)
    logged = store.write(Writes([early], [{"article_id": "deleted", "published_at": 1}]))
    store.write(Writes(articles=[{"article_id": "new", "url": PAGE, "published_at": 1}]))
    model = untrained(Trending(60))
    model.store_version = f"{store.identity}:{logged.head}:all"
    LiveModel(model, "1", store, {}).catch_up()
    assert model.recommend()["article_id"].tolist() == ["new"]
    assert model.recommend("ann").empty
