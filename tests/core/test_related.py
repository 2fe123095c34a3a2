"""The related and the starter ranker, and the index of the text behind them."""

import numpy as np
import pandas as pd
import pytest
from core.world import assert_close, assert_same_lists, at, clicks_of, untrained

from citydesk.data.catalogue import Catalogue
from citydesk.experts.related.expert import Related
from citydesk.experts.related.index import TextIndex, text_index
from citydesk.experts.trending import Trending
from citydesk.recommender.bundle import load_bundle, save_bundle
from citydesk.recommender.kinds import live_experts
from citydesk.recommender.ranker import MOST_READ, TRENDING, baselines
from citydesk.recommender.recommender import Recommender
from citydesk.stream.stream import Stream

NOW = at(hours=1)


def words(random, count, among=10**6):
    letters = [
        np.random.default_rng(n).choice([*"abcdefghiklmnoprstuvy"], 7)
        for n in random.integers(among, size=count)
    ]
    return " ".join(map("".join, letters))


def site(*experts, others=80, **titles):
    """The named stories are two years old. The others, of today, share no word with any."""
    random = np.random.default_rng(0)
    rows = [(name, title, at(days=-730)) for name, title in titles.items()]
    rows += [(f"other-{n}", words(random, 4), at(minutes=-n)) for n in range(others)]
    articles = pd.DataFrame(rows, columns=["article_id", "title", "published_at"])
    return untrained(Trending(10), *experts, articles=articles)


def listed(model, reader=None, k=3, ranker="related", **options):
    return model.recommend(reader, k, NOW, ranker=ranker, **options)["article_id"].tolist()


def add(model, article_id, **columns):
    model.add_articles(pd.DataFrame([{"article_id": article_id, **columns}]))


def ferry_site(*experts):
    titles = {"ferry": "Ferry strike stops island traffic", "talks": "Talks on ferry strike fail"}
    return site(*experts, **titles, zoo="Zoo welcomes penguins", chick="Penguins hatch a chick")


@pytest.mark.parametrize(
    ("read", "match"),
    [
        ("Fyrverkeri på Festningen", "Nyttårsfyrverkeriet er avlyst"),
        ("Straßenbahn entgleist", "Neue STRASSENBAHNHALTESTELLE"),
        ("Kirjasto suljetaan", "Kirjastossa remontti"),
        ("Наводнение в городе", "Ущерб от наводнения"),
        ("市立图书馆下周关闭", "新图书馆今日开放"),
        ("市民病院が来月移転", "新しい病院の移転計画"),
        ("도서관이 문을 닫는다", "도서관에서 화재"),
        ("น้ำท่วมกรุงเทพวันนี้", "เตือนน้ำท่วมภาคเหนือ"),
        ("पुस्तकालय बंद", "नया पुस्तकालय खुला"),
        ("Café fermé", "Le cafe\u0301 rouvre"),
    ],
)
def test_it_finds_an_old_story_in_any_language(read, match):
    answer = site(read=read, match=match).recommend(None, 2, NOW, reading="read", ranker="related")
    assert answer["article_id"].tolist() == ["match", "other-0"]
    assert answer["score"][0] > 0 > answer["score"][1]


def test_a_subtitle_counts_and_an_address_stands_in_for_a_headline():
    model = ferry_site()
    add(
        model,
        "sub",
        title="Stranded",
        subtitle="The ferry strike goes on",
        published_at=at(days=-9),
    )
    add(
        model,
        "slug",
        url="https://a.example/news/7/ferry-strike-ends.html",
        published_at=at(days=-9),
    )
    assert set(listed(model, reading="ferry")) == {"sub", "slug", "talks"}


def test_it_follows_reading_or_else_the_latest_reads_or_else_trending_and_newest():
    model = ferry_site()
    model.observe(clicks_of(("ann", "zoo", 1), ("ann", "ferry", 2), ("bob", "other-50", 3)))
    assert set(listed(model, "ann", 2)) == {"talks", "chick"}
    assert listed(model, "ann", reading="ferry") == ["talks", "other-50", "other-0"]
    assert listed(model, k=4) == ["other-50", "ferry", "zoo", "other-0"]
    assert listed(model, reading="unheard-of") == listed(model)


def test_it_follows_a_storys_life_without_a_rebuild(monkeypatch):
    model = ferry_site()
    assert listed(model, k=1, reading="ferry") == ["talks"]
    monkeypatch.delattr(TextIndex, "_build")
    add(model, "talks", title="Budget passes")
    add(model, "zoo", title="Island traffic waits for a ferry")
    add(model, "soon", title="Ferry strike stops", published_at=at(days=1))
    add(model, "undated", title="The ferry strike, and island traffic")
    assert listed(model, k=2, reading="ferry") == ["zoo", "other-0"]
    model.observe(clicks_of(("ann", "undated", 1)))
    assert listed(model, k=2, reading="ferry") == ["undated", "zoo"]
    model.withdraw(["undated"])
    model.catalogue.retired[model.catalogue.code("zoo")] = True
    assert listed(model, k=2, reading="ferry", explain=True) == ["zoo", "other-0"]
    add(model, "zoo", status="unpublished")
    assert listed(model, k=1, reading="ferry") == ["other-0"]


@pytest.mark.parametrize("seed", range(3))
def test_any_edits_give_the_answers_of_a_new_index_and_later_stories_change_none(seed):
    random, model = np.random.default_rng(seed), site(others=1)
    model.catalogue.update({"article_id": ["0"], "title": ["First"]})
    for _ in range(40):
        text_index(model.catalogue)
        ids = list(map(str, random.choice(100, 5, replace=False)))
        titles = [words(random, random.integers(6), among=25) for _ in ids]
        dates = [at(hours=hours) for hours in random.integers(-20, 8, len(ids))]
        model.catalogue.update({"article_id": ids, "title": titles, "published_at": dates})
    articles = model.catalogue.to_frame().query("published_at <= @NOW")
    anew = Recommender(Stream(Catalogue(articles)), baselines())
    for reading in articles["article_id"][:10]:
        question = {"k": 200, "at": NOW, "reading": reading, "ranker": "related"}
        assert_same_lists(model.recommend(**question), anew.recommend(**question))


def test_a_filter_reaches_past_the_best_matches():
    random = np.random.default_rng(1)
    model = site(
        read="Ferry strike", **{f"a{n}": f"Ferry strike {words(random, 1)}" for n in range(70)}
    )
    add(
        model,
        "far",
        title=f"Ferry strike {words(random, 5)}",
        category="Sport",
        published_at=at(days=-99),
    )
    add(model, "other-1", category="Sport")
    assert "far" not in listed(model, k=50, reading="read")
    assert listed(model, reading="read", category="Sport") == ["far", "other-1"]
    assert listed(model, k=71, reading="read")[-1] == "far"


def test_it_brings_candidates_to_a_trained_ranker_unless_left_out(trunk):
    for experts, found in (((), False), ((Related(),), True)):
        assert ("talks" in listed(ferry_site(*experts), k=80, ranker="", reading="ferry")) == found
    kinds = [{type(e) for e in live_experts(trunk, (), without)} for without in ((), ["related"])]
    assert kinds[0] - kinds[1] == {Related}


def test_a_log_with_no_text_builds_no_index():
    model = untrained(Related())
    model.observe(clicks_of(("ann", "a", 0), ("bob", "b", 1), ("cy", "b", 2)))
    assert listed(model) == listed(model, ranker="starter") == ["b", "a"]
    assert not hasattr(text_index(model.catalogue), "tables")


def test_the_starter_adds_up_trending_newest_and_related():
    model = ferry_site()
    assert listed(model, ranker="starter") == ["other-0", "other-1", "other-2"]
    assert listed(model, k=2, ranker="starter", reading="ferry") == ["talks", "other-0"]
    model.observe(clicks_of(*((f"r{n}", f"other-{10 + n % 60}", 0) for n in range(60))))
    model.observe(clicks_of(*((f"r{n}", "zoo", 59) for n in range(9))))
    answer = model.recommend(None, 50, NOW, reading="ferry", ranker="starter", explain=True)
    parts = answer.set_index("article_id")[["from_trending", "from_newest", "from_related"]]
    assert_close(parts.sum(axis=1), answer["score"])
    assert parts.idxmax().tolist() == ["zoo", "other-0", "talks"]
    assert answer["why"][0].startswith("trending +")


@pytest.mark.parametrize("half_life", [5.0, 1440.0])
def test_a_bundle_that_lacks_them_lends_them_its_counts(half_life, clicks, articles, tmp_path):
    rankers = baselines(half_life)
    model = Recommender(Stream(Catalogue(articles)), {n: rankers[n] for n in (TRENDING, MOST_READ)})
    model.observe(clicks)
    save_bundle(model, tmp_path)
    loaded = load_bundle(tmp_path)
    counts = [
        2 ** model.recommend(k=999, ranker=n).set_index("article_id")["score"]
        for n in (TRENDING, MOST_READ)
    ]
    answer = loaded.recommend(k=5, ranker="starter", explain=True).set_index("article_id")
    expected = np.log2(1 + 4 * (counts[0] + 0.003 * counts[1]))
    assert_close(answer["from_trending"], expected[answer.index])
    assert loaded.recommend(k=5, ranker="related")["article_id"].tolist() == answer.index.tolist()
