"""Several rankers over one stream: each answers as it would alone."""

import pandas as pd
import pytest
from core.plain import plain_trending
from core.world import (
    CONTEXT,
    all_lists,
    assert_close,
    assert_same_lists,
    at,
    clicks_of,
    untrained,
)
from hypothesis import given, settings
from hypothesis import strategies as st

from citydesk.data.tables import MINUTE, microseconds
from citydesk.errors import CitydeskError
from citydesk.experts.audiences import Audiences
from citydesk.experts.sknn import SKNN
from citydesk.experts.taste import Taste
from citydesk.experts.transitions import Transitions
from citydesk.experts.trending import Trending
from citydesk.experts.vectors import LiveVectors
from citydesk.recommender.bundle import load_bundle, load_ranker, save_bundle
from citydesk.recommender.ranker import BASELINES
from citydesk.recommender.request import Request


def with_second(model, other):
    model.load_ranker = {"second": other.ranker().fresh()}.__getitem__
    return model


def lists_of(model, readers, ranker):
    return model.recommend_many(readers, k=10_000, ranker=ranker)


@pytest.mark.parametrize(("ranker", "half_life"), [("trending", 60), ("most_read", 1440)])
def test_a_counting_baseline_equals_plain_counts(model, clicks, readers, ranker, half_life):
    first = clicks.drop_duplicates(["reader_id", "article_id"])
    reads = zip(first["article_id"], microseconds(first["time"]).tolist(), strict=True)
    counts = pd.Series(plain_trending(reads, model.newest + 1, half_life * MINUTE))
    own = first.loc[first["reader_id"] == readers[0], "article_id"]
    expected = counts.drop(own).nlargest(20)
    answer = model.recommend(readers[0], 20, ranker=ranker)
    assert_close(2 ** answer["score"], expected)
    assert_close(counts[answer["article_id"]], expected)


def test_newest_lists_what_is_published_and_unread_and_the_undated_last():
    dates = {"old": 0, "read": 20, "fresh": 30, "withdrawn": 35, "tomorrow": 1440}
    articles = pd.DataFrame(
        {"article_id": list(dates), "published_at": [at(minutes=m) for m in dates.values()]}
    )
    model = untrained(Trending(10), articles=articles.assign(category=[*"abbaa"]))
    model.observe(clicks_of(("ann", "read", 40), ("bob", "archive", 41), ("bob", "undated", 42)))
    model.withdraw(["withdrawn"])
    answer = model.recommend("ann", at=at(minutes=60), ranker="newest")
    assert answer["article_id"].tolist() == ["fresh", "old", "undated", "archive"]
    assert answer["score"].tolist()[:2] == [-0.5, -1]
    assert model.recommend(category="a", ranker="newest")["article_id"].tolist() == ["old"]


def test_newest_looks_past_its_usual_candidates_under_a_filter(model, articles):
    published = articles[
        articles["published_at"] <= pd.Timestamp(model.newest, unit="us", tz="UTC")
    ]
    dates = published.query("locality == 'nonlocal'").set_index("article_id")["published_at"]
    listed = model.recommend(k=20, locality="nonlocal", ranker="newest")["article_id"]
    assert dates[listed].tolist() == dates.nlargest(20).tolist()


@pytest.mark.parametrize("ranker", BASELINES)
def test_a_bundle_keeps_its_baselines(model, tmp_path, ranker):
    save_bundle(model, tmp_path)
    assert_same_lists(*(m.recommend(k=50, ranker=ranker) for m in (load_bundle(tmp_path), model)))


def test_a_second_version_shares_every_expert_that_has_no_weights(
    weights, model, clicks, readers, tmp_path
):
    save_bundle(model, tmp_path)
    shared = weights.fresh()
    shared.load_ranker = lambda name: load_ranker(tmp_path)
    shared.observe(clicks[:2000])
    ours, theirs = (shared.ranker(name).extractor.components for name in (None, "7"))
    assert [one is other for one, other in zip(ours, theirs, strict=True)] == [
        not one.weights for one in ours
    ]
    shared.observe(clicks[2000:])
    for ranker in (None, "7"):
        assert_same_lists(lists_of(shared, readers, ranker), all_lists(model, readers))


@pytest.mark.parametrize("added_after", [0, 1500, 10**6])
def test_a_version_with_other_experts_answers_as_it_does_alone(
    weights, model, clicks, articles, readers, added_after
):
    shared = with_second(untrained(Trending(10), articles=articles, context=CONTEXT), weights)
    shared.observe(clicks[:added_after])
    shared.ranker("second")
    shared.observe(clicks[added_after:])
    assert_same_lists(lists_of(shared, readers, "second"), all_lists(model, readers))


def test_a_version_with_less_context_answers_as_it_does_alone(model, clicks, articles, readers):
    context = ("device",)
    alone = untrained(Audiences(context), LiveVectors(), articles=articles, context=context)
    alone.observe(clicks)
    for reader in readers[:4]:
        question = reader, 30, None, clicks.iloc[-1].to_dict()
        shared = with_second(model, alone).recommend(*question, ranker="second")
        assert_same_lists(shared, alone.recommend(*question))


def test_clicks_and_erasures_during_a_backfill_are_not_lost(clicks, articles, readers):
    clicks = clicks.assign(reader_id=clicks["reader_id"].mask(clicks.index % 5 == 0, "erased"))
    alone, shared = (untrained(e, articles=articles) for e in (SKNN(), Trending(10)))
    shared.observe(clicks[:1500])
    with shared.state.adding("second", alone.ranker().fresh()) as backfill:
        shared.observe(clicks[1500:2000])
        backfill()
        shared.observe(clicks[2000:])
        shared.forget("erased")
    alone.observe(clicks)
    alone.forget("erased")
    assert_same_lists(lists_of(shared, readers, "second"), all_lists(alone, readers))


def test_a_backfill_catches_up_with_days_whose_readers_were_erased():
    model = with_second(untrained(Trending(10)), untrained(Transitions()))
    model.observe(clicks_of(("ann", "a", 0), ("bob", "b", 100 * 1440)))
    model.forget("bob")
    model.ranker("second")
    model.observe(clicks_of(("cy", "a", 100 * 1440 + 1), ("cy", "b", 100 * 1440 + 2)))
    (transitions,) = model.ranker("second").extractor.experts
    assert 1 < transitions.pairs.counts[:, 2:].max() < 3


def test_removing_a_ranker_leaves_what_it_shared_counting(weights, model, clicks, readers):
    shared = with_second(weights.fresh(), weights)
    shared.observe(clicks[:1000])
    shared.ranker("second")
    shared.state.remove("")
    shared.observe(clicks[1000:])
    assert_same_lists(lists_of(shared, readers, "second"), all_lists(model, readers))


@pytest.fixture(scope="module")
def seasoned(weights, frames):
    model = weights.fresh()
    model.observe(frames[0])
    return model


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 5), st.sampled_from(["", *BASELINES])), max_size=8))
def test_requests_for_several_rankers_are_answered_in_their_order(seasoned, readers, asked):
    requests = [Request(readers[reader], 3, ranker=ranker) for reader, ranker in asked]
    together = [articles.tolist() for articles, _ in seasoned.rank_many(requests)]
    assert together == [seasoned.rank_many([one])[0][0].tolist() for one in requests]


class Broken(Taste):
    def replay(self, batch, candidates, out):
        raise KeyError("renamed")


def test_a_ranker_that_fails_is_refused_before_it_can_stop_clicks(clicks):
    model = with_second(untrained(Trending(10)), untrained(Broken()))
    with pytest.raises(CitydeskError, match=r"'second' does not answer \(KeyError"):
        model.recommend(ranker="second")
    model.observe(clicks)
    assert len(model.recommend()) == 10


def test_what_cannot_be_added_is_refused_and_changes_nothing(weights, model, readers, tmp_path):
    with pytest.raises(
        CitydeskError, match=r"no ranker 'trendng'\. Use trending, most_read, newest"
    ):
        model.recommend(ranker="trendng")
    with pytest.raises(CitydeskError, match="reads the context 'device'"):
        with_second(untrained(Trending(10)), weights).recommend(ranker="second")
    save_bundle(model, tmp_path)
    bare = with_second(load_bundle(tmp_path), untrained(Trending(3)))
    bare.observe(clicks_of(("ann", "scoop", 10_000)))
    before = all_lists(bare, readers)
    with pytest.raises(CitydeskError, match="needs counts"):
        bare.recommend(ranker="second")
    assert_same_lists(all_lists(bare, readers), before)
