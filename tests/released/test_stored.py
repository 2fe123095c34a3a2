"""Bundles, labels and stores of citydesk 0.1.0 open whole, and answer as they did."""

import json
import shutil
from contextlib import closing

import pandas as pd
import psycopg
import pytest
from labels.scripted import ScriptedServer
from released import ask
from released.archives import assert_same_lists, recorded, unpack, unpack_project
from serving.conftest import postgres  # noqa: F401

import citydesk
from citydesk.labels.chain import label_articles
from citydesk.labels.labeller import Labeller
from citydesk.labels.settings import LabelSettings
from citydesk.recommender.ranker import baselines
from citydesk.store.rows import StoredClick, Writes
from citydesk.store.store import Store


@pytest.mark.parametrize("name", ["gated", "paper", "trending"])
def test_a_bundle_answers_as_it_did(name, tmp_path):
    model = citydesk.load(unpack("bundles", tmp_path) / name)
    assert_same_lists(ask.without_readers(model), recorded("bundles")[name])


@pytest.mark.parametrize("ranker", ["trending", "most_read", "newest"])
def test_a_released_version_gains_the_baselines(ranker, tmp_path, monkeypatch):
    """Its counts come from the bundle, and these from the log."""
    monkeypatch.chdir(unpack_project(tmp_path))
    answer = citydesk.load().recommend(ranker=ranker)
    shutil.rmtree("mlruns")
    counted = citydesk.load(ranker=ranker)
    if ranker == "trending":  # at the usual half-life, since the release kept no tuned one
        counted.load_ranker = lambda name: baselines()["trending"]
    expected = counted.recommend(ranker="usual" if ranker == "trending" else ranker)
    assert_same_lists({ranker: ask.listed(answer)}, {ranker: ask.listed(expected)})


def test_a_released_bundle_lends_its_counts_to_the_starter_and_related(tmp_path):
    model = citydesk.load(unpack("bundles", tmp_path) / "gated")
    for ranker in ("starter", "related"):
        assert model.ranker(ranker).extractor.experts[:2] == [
            model.ranker(name).extractor.experts[0] for name in ("trending", "most_read")
        ]
    assert (model.recommend(ranker="starter", explain=True)["from_trending"] > 0).any()


def test_a_bundle_with_other_half_lives_gains_trending_from_the_nearest(tmp_path):
    folder = unpack("bundles", tmp_path)
    gated, paper, trending = (citydesk.load(folder / n) for n in ("gated", "paper", "trending"))
    near, exact = (set(m.recommend(ranker="trending")["article_id"]) for m in (paper, gated))
    assert len(near & exact) >= 7
    pd.testing.assert_frame_equal(trending.recommend(ranker="trending"), trending.recommend())


@pytest.fixture
def server():
    with ScriptedServer() as running:
        running.script = ask.refuse_the_unclear
        yield running


def read_articles(file):
    return pd.read_csv(file, keep_default_na=False)


def test_a_label_chain_labels_as_it_did(server, tmp_path):
    folder = unpack("labels", tmp_path)
    chain = json.loads((folder / "chain/chain.json").read_text())
    chain["settings"]["llm"]["url"] = server.url
    (folder / "chain/chain.json").write_text(json.dumps(chain))
    labelled = Labeller.load(folder / "chain").label(read_articles(folder / "later.csv"))
    assert ask.labels_of(labelled) == recorded("labels")["later"]


def test_no_cached_answer_is_asked_for_again(server, tmp_path):
    folder = unpack("labels", tmp_path)
    chosen = LabelSettings(home="Syracuse, New York", llm={"url": server.url, "model": "scripted"})
    result = label_articles(read_articles(folder / "articles.csv"), chosen, cache=folder / "cache")
    assert server.requests == []
    assert ask.labels_of(result.articles) == recorded("labels")["articles"]


@pytest.fixture(params=["project", "sqlite", "postgresql"])
def location(request, tmp_path):
    if request.param == "project":
        return unpack_project(tmp_path) / ".citydesk/store.db"
    folder = unpack("store", tmp_path)
    if request.param == "sqlite":
        return folder / "store.db"
    url = request.getfixturevalue("postgres").new_database()
    with psycopg.connect(url) as database:
        database.execute((folder / "postgresql.sql").read_text("utf-8"))
    return url


def test_a_store_keeps_every_row_and_takes_new_ones(location):
    expected = recorded("store")
    # The erased reader's click must be refused, which takes the key that the store was made with.
    refused, new = (StoredClick(reader, "a1", 1, {}) for reader in (ask.ERASED, "newcomer"))
    with closing(Store(location)) as store:
        store.write(Writes(clicks=[refused, new]))
    with closing(Store(location)) as store:
        head = store.position().head
        clicks = [click for page in store.clicks(0, head) for click in page]
        articles, withdrawn = (
            store.articles(),
            [row.article_id for row in store.withdrawals(0, head)],
        )
        erased = store.identify(store.erasures(), [ask.REGULAR, ask.ERASED])
    assert clicks == [*(StoredClick(*row) for row in expected["clicks"]), new]
    for article, row in zip(articles, expected["articles"], strict=True):
        assert row.items() <= article.items()
    assert (sorted(withdrawn), erased) == (expected["withdrawn"], expected["erased"])
