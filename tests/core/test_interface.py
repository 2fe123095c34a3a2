"""What the Python interface promises."""

import tracemalloc
from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from core.world import all_lists, assert_close, assert_same_lists, at, clicks_of, untrained

from citydesk.errors import CitydeskError
from citydesk.experts.rules import SessionRules
from citydesk.experts.sknn import SKNN
from citydesk.experts.trending import Trending


def ids(answer):
    return answer["article_id"].tolist()


def read_by(clicks, reader):
    return set(clicks.loc[clicks["reader_id"] == reader, "article_id"])


def on_offer(clicks, articles):
    """Just after the last click."""
    published, now = articles.set_index("article_id")["published_at"], clicks["time"].max()
    clicked = set(clicks["article_id"]) - set(published.dropna().index)
    return clicked | set(published.index[published <= now])


@pytest.mark.parametrize("k", [1, 10, 70, 10**12])
@pytest.mark.parametrize("seen", [1, 40, 2500])
def test_a_list_is_full_ordered_unread_and_published(weights, clicks, articles, seen, k):
    model, clicks = weights.fresh(), clicks[:seen]
    model.observe(clicks)
    for reader in (clicks["reader_id"].mode()[0], "stranger", None):
        answer, eligible = model.recommend(reader, k), on_offer(clicks, articles)
        eligible -= read_by(clicks, reader)
        assert len(answer) == len(set(ids(answer))) == min(k, len(eligible))
        assert set(ids(answer)) <= eligible
        assert np.isfinite(answer["score"]).all()
        assert (answer["score"].diff() > 0).sum() <= 1  # where the repeated headlines begin


@pytest.mark.parametrize(
    "expert", [Trending(10), SessionRules(), SKNN()], ids=lambda e: e.signals[0]
)
def test_every_model_fills_its_list_and_leaves_out_what_was_read(clicks, articles, readers, expert):
    model = untrained(expert.fresh(), articles=articles)
    model.observe(clicks)
    for reader in readers:
        eligible = on_offer(clicks, articles) - read_by(clicks, reader)
        assert set(ids(model.recommend(reader, 1000))) == eligible


def test_a_reader_who_has_read_every_popular_article_still_gets_the_rest():
    model = untrained(Trending(60))
    rare = [("ann", f"rare-{n}", 0) for n in range(3)]
    model.observe(clicks_of(*rare, *[("keen", f"hit-{n}", 1 + n / 100) for n in range(1200)]))
    assert sorted(ids(model.recommend("keen"))) == ["rare-0", "rare-1", "rare-2"]


def test_ids_are_text():
    model = untrained(Trending(60))
    model.observe(clicks_of((7, 70, 0), (8, 80, 0), (8, 2**60 + 1, 0)))
    model.observe(clicks_of(("007", "070", 1), ("7", "80", 1), ("NA", "東京 ü", 1)))
    model.observe(clicks_of((7.0, 90.0, 2)))
    assert sorted(model.reader_ids) == ["007", "7", "8", "NA"]
    for seven in (7, "7", 7.0, np.int64(7)):
        assert set(ids(model.recommend(seven))) == {"070", "東京 ü", str(2**60 + 1)}
    assert ids(model.recommend("007", among=[70, "070"])) == ["70"]


def test_context_is_text_and_changes_the_scores(weights, clicks):
    model = weights.fresh()
    model.observe(clicks.assign(region=pd.factorize(clicks["region"])[0]))
    plain, as_number = model.recommend(), model.recommend(context={"region": 1, "colour": "red"})
    assert_same_lists(as_number, model.recommend(context={"region": "1"}))
    assert not np.allclose(as_number["score"], plain["score"])
    assert_same_lists(plain, model.recommend(context={"region": None}))


def test_a_referrer_in_the_request_is_ignored(model, readers):
    for reader in (readers[0], "stranger"):
        told = model.recommend(reader, context={"referrer": "search"})
        assert_same_lists(told, model.recommend(reader))


def test_an_article_exists_from_its_publication_or_else_its_first_click():
    articles = pd.DataFrame(
        {"article_id": ["soon", "undated"], "published_at": [at(hours=1), None]}
    )
    model = untrained(Trending(60), articles=articles)
    model.observe(clicks_of(("editor", "soon", 0)))
    assert model.recommend(among=["soon", "undated"]).empty
    assert ids(model.recommend(at=at(hours=1))) == ["soon"]
    model.observe(clicks_of(("ann", "undated", 1)))
    assert ids(model.recommend()) == ["undated"]


def test_a_known_article_is_updated_and_not_duplicated(model):
    (best,), size = ids(model.recommend(k=1, locality="local")), len(model.catalogue)
    model.add_articles(pd.DataFrame({"article_id": [best], "category": "Weather"}))
    assert len(model.catalogue) == size
    assert ids(model.recommend(category="Weather", locality="local")) == [best]


def test_a_changed_article_is_scored_as_it_now_is(weights, model, clicks, articles, readers):
    changes = articles[["article_id"]].assign(title=articles["title"][::-1].tolist())
    all_lists(model, readers)
    model.add_articles(changes)
    always_so = weights.fresh()
    always_so.add_articles(changes)
    always_so.observe(clicks)
    assert_same_lists(all_lists(model, readers), all_lists(always_so, readers))


def test_a_new_article_is_offered_before_anyone_clicks_it(clicks, articles):
    model, now = untrained(Trending(60), articles=articles), clicks["time"].max()
    model.observe(clicks)
    model.add_articles(pd.DataFrame({"article_id": ["scoop"], "published_at": [now]}))
    assert "scoop" in ids(model.recommend(k=model.ranker().extractor.retriever.size))


def test_among_ranks_just_that_pool_with_the_usual_scores(model, clicks, readers):
    reader = readers[0]
    everything = model.recommend(reader, 1000).set_index("article_id")["score"]
    pool = everything.index[::-3].tolist()
    among = [*pool, pool[0], "unheard-of", *read_by(clicks, reader)]
    answer = model.recommend(reader, 1000, among=iter(among))
    assert sorted(ids(answer)) == sorted(pool)
    assert_close(answer["score"], everything[ids(answer)])
    assert_same_lists(model.recommend(reader, 2, among=np.array(pool)), answer[:2])


def test_filters_are_kept_and_the_list_is_still_filled(model, clicks, articles):
    wanted = articles.query("category == 'News' and locality == 'nonlocal'")["article_id"]
    left_out, on_screen, *rest = sorted(set(wanted) & on_offer(clicks, articles))
    filters = {"category": "News", "locality": "Non-local", "exclude": [left_out]}
    assert sorted(ids(model.recommend(k=1000, reading=on_screen, **filters))) == rest
    assert model.recommend(category="Unheard of").empty


def test_a_history_stands_in_for_a_reader():
    model = untrained(SessionRules())
    model.observe(clicks_of(("ann", "a", 0), ("ann", "b", 1), ("bob", "x", 2), ("bob", "y", 3)))
    assert ids(model.recommend(history=["a"]))[0] == "b"
    assert ids(model.recommend(history=["a", "x", "unheard-of"])) == ["y", "b"]
    assert ids(model.recommend(history=["x", "a"])) == ["b", "y"]
    assert ids(model.recommend("ann", history=["x"])) == ["y"]
    assert model.reader_ids == ["ann", "bob"]


def test_a_history_gives_the_answer_of_a_reader_who_has_just_read_it(model, clicks):
    history = ids(model.recommend(k=3))
    now = clicks["time"].max() + pd.Timedelta(minutes=10)
    times = now - pd.to_timedelta([3, 2, 1], unit="min")
    model.observe(pd.DataFrame({"reader_id": "new", "article_id": history, "time": times}))
    ours, theirs = model.recommend(history=history, at=now), model.recommend("new", at=now)
    assert len(set(ids(ours)) & set(ids(theirs))) >= 8
    assert not set(ids(ours)) & set(history)


def test_at_defaults_to_just_after_the_newest_click_and_cannot_go_back(model, clicks):
    newest, tick = clicks["time"].max(), pd.Timedelta(microseconds=1)
    assert_same_lists(model.recommend(), model.recommend(at=newest + tick))
    for ask in (model.recommend, model.recommend_many):
        with pytest.raises(CitydeskError, match="before the newest click"):
            ask(at=newest - tick)


@pytest.mark.parametrize(
    "moment",
    [
        "2020-03-08T01:00:00+01:00",
        "2020-03-08",
        datetime(2020, 3, 8),
        np.datetime64("2020-03-08"),
        pd.Timestamp("2020-03-08"),
        pd.Timestamp("2020-03-07 19:00", tz="America/New_York"),
    ],
    ids=repr,
)
def test_at_may_be_written_in_any_usual_way(model, moment):
    assert_same_lists(model.recommend(at=moment), model.recommend(at=at(days=6)))


def test_scores_stay_finite_years_after_the_last_click(model, readers):
    answer = model.recommend_many(readers, at=at(days=3000))
    assert len(answer) == 10 * len(readers)
    assert answer.groupby("reader_id")["score"].nunique().min() > 1
    assert np.isfinite(answer["score"]).all()


def test_explain_adds_reasons_to_the_same_list(model, readers):
    for options in ({}, {"k": 100}, {"locality": "nonlocal"}):
        explained = model.recommend(readers[0], explain=True, **options)
        assert_same_lists(explained, model.recommend(readers[0], **options))
        named = {reason.rsplit(" ", 1)[0] for why in explained["why"] for reason in why.split(", ")}
        assert named <= set(model.ranker().extractor.signals)
        assert {"trust_sasrec:global", "trust_sasrec:local"} <= set(explained)
        assert explained.notna().all(axis=None)


def test_explain_names_the_signal_that_put_an_article_first():
    model = untrained(Trending(60), SessionRules())
    hits = [(f"fan-{n}", "hit", 2) for n in range(5)]
    model.observe(clicks_of(("ann", "a", 0), ("ann", "sequel", 1), ("bob", "dud", 0), *hits))
    why = model.recommend(history=["a"], explain=True).set_index("article_id")
    assert why.loc["hit", "why"].startswith("trending:")
    assert why.loc["hit", "from_trending:60min"] > 0 > why.loc["dud", "from_trending:60min"] - 1e-6


def test_recommend_many_lists_every_known_reader(model, clicks):
    answer = model.recommend_many(k=3)
    assert answer.columns.tolist() == ["reader_id", "rank", "article_id", "score"]
    assert answer["reader_id"][::3].tolist() == clicks["reader_id"].unique().tolist()
    assert answer["rank"].tolist() == [1, 2, 3] * clicks["reader_id"].nunique()
    assert answer.merge(clicks, on=["reader_id", "article_id"]).empty


def test_one_id_may_stand_for_a_list_of_one():
    model = untrained(Trending(60))
    model.observe(clicks_of(("ann", 7, 0), ("bob", "eight", 0), ("bob", 9, 0)))
    model.withdraw(7)
    model.withdraw("eight")
    assert model.recommend_many("ann")[["reader_id", "article_id"]].values.tolist() == [
        ["ann", "9"]
    ]


def test_a_withdrawn_article_is_never_served_again(model, clicks, articles):
    hidden = [*ids(model.recommend(k=2)), "not-here-yet"]
    model.withdraw(hidden)
    model.add_articles(articles)
    model.observe(clicks[-3:].assign(reader_id="new", article_id=hidden))
    blank = model.fresh()
    blank.observe(clicks)
    for served in (model, blank):
        assert served.recommend(among=hidden).empty
        assert set(ids(served.recommend(k=1000))) == on_offer(clicks, articles) - set(hidden)


def test_a_forgotten_reader_is_a_stranger_and_their_place_holds_nothing(model, clicks, readers):
    model.forget(readers[0])
    model.forget(["never-seen", readers[1]])
    assert not {*readers[:2]} & {*model.reader_ids}
    assert_same_lists(model.recommend(readers[0], 1000), model.recommend("stranger", 1000))
    model.observe(clicks[-1:].assign(reader_id="newcomer"))
    missing = set(ids(model.recommend(k=1000))) - set(ids(model.recommend("newcomer", 1000)))
    assert missing == {clicks["article_id"].iloc[-1]}


def test_a_forgotten_reader_is_nobodys_neighbour():
    model = untrained(SKNN())
    model.observe(clicks_of(("bob", "other", 0), ("ann", "a", 0), ("ann", "private", 1)))
    assert model.recommend(history=["a"])["score"].nunique() == 2
    model.forget("ann")
    assert model.recommend(history=["a"])["score"].nunique() == 1


def test_empty_inputs_give_empty_answers_or_change_nothing(model, clicks, articles):
    before = model.recommend()
    for empty in (clicks[:0], pd.DataFrame(columns=["reader_id", "article_id", "time"])):
        model.observe(empty)
    model.intake.observe_arrays([], [], [], {})
    model.add_articles(articles[:0])
    model.withdraw([])
    assert_same_lists(model.recommend(history=[], exclude=[], context={}), before)
    nothing = model.recommend(among=[], explain=True), untrained(Trending(60)).recommend("ann")
    for answer in (*nothing, model.recommend_many([])):
        assert answer.empty
        assert {"article_id", "score"} <= set(answer)


def test_a_model_that_has_seen_no_click_offers_what_is_published(weights, articles):
    assert set(ids(weights.fresh().recommend("ann", 1000))) == set(
        articles.dropna(subset="published_at")["article_id"]
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 0}, "k is 0"),
        ({"k": 2.5}, "k is 2.5"),
        ({"history": "a1"}, "Give a list"),
        ({"among": 7}, "Give a list"),
        ({"context": "region=25"}, "Give a dict"),
        ({"reader_id": ["ann", "bob"]}, "recommend_many"),
        ({"locality": "regional"}, "'regional' is unknown"),
        ({"at": "soon"}, "not a time"),
        ({"at": 1_700_000_000}, "plain numbers"),
    ],
)
def test_a_bad_request_names_its_fault(options, message):
    with pytest.raises(CitydeskError, match=message):
        untrained(Trending(60)).recommend(**options)


def test_no_table_of_readers_by_articles_is_built():
    model, size = untrained(Trending(60), SessionRules(), SKNN()), 20_000
    readers = np.arange(2 * size) // 2
    clicks = pd.DataFrame(
        {"reader_id": readers, "article_id": np.roll(readers, 1), "time": at(days=1)}
    )
    model.observe(clicks[:2])
    model.recommend()  # compiling is not what is measured
    tracemalloc.start()
    model.observe(clicks)
    answer = model.recommend_many(range(1000))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert len(answer) == 10_000
    assert peak < size * size / 8


def test_a_category_is_one_category_however_it_is_spelled():
    model = untrained(Trending(60))
    for article, category in (("a", "Café"), ("b", "cafe\u0301 "), ("c", 0), ("d", " ")):
        model.add_articles(pd.DataFrame({"article_id": [article], "category": [category]}))
    model.observe(clicks_of(*[("ann", article, 0) for article in "abcd"]))
    assert model.catalogue.categories.names == ["Café", "0"]
    assert set(model.recommend(category="CAFÉ")["article_id"]) == {"a", "b"}
    assert set(model.recommend(category=0)["article_id"]) == {"c"}
