"""A story that repeats a headline is moved down; and a request's age and paywall filters."""

import json
import zlib

import numpy as np
import pandas as pd
import pytest
from core.world import at, clicks_of, untrained

from citydesk.data.log import Log
from citydesk.editorial.editorial import Editorial
from citydesk.editorial.rules import parse_rules
from citydesk.errors import CitydeskError
from citydesk.evaluation.replay import replay
from citydesk.experts.trending import Trending
from citydesk.recommender.bundle import load_bundle, save_bundle
from citydesk.recommender.ranker import BASELINES
from citydesk.stream.stream import Stream

BRIDGE = "Bridge reopens after repairs"
LONG = " ".join(f"{a}{b}word" for a in "abcdefgh" for b in "klmnop")


def site(*titles, **columns):
    """The stories a, b, c and so on, each an hour older and less read than the one before."""
    ids = [*"abcdefgh"[: len(titles)]]
    dates = [at(hours=-n) for n in range(len(ids))]
    articles = pd.DataFrame({"article_id": ids, "title": titles, "published_at": dates, **columns})
    model = untrained(Trending(10), articles=articles)
    model.observe(clicks_of(*((f"r{n}", one, 0) for n in range(len(ids)) for one in ids[: n + 1])))
    return model


def listed(model, reader=None, **options):
    return "".join(model.recommend(reader, **options)["article_id"])


def bridges(**columns):
    return site(BRIDGE, BRIDGE, "Zoo opens", f"Video: {BRIDGE}", "Snow is coming", **columns)


@pytest.mark.parametrize(
    ("first", "second", "repeats"),
    [
        (BRIDGE, "– BRIDGE reopens, after repairs!", True),
        (BRIDGE, f"Update: {BRIDGE}", True),
        (BRIDGE, "Bridge reopens after repair", True),
        ("市立图书馆下周关闭", "市立图书馆下周关闭（图）", True),
        ("Obituaries", "Obituaries", True),
        (LONG, LONG, True),
        (f"{LONG} ends", f"{LONG} begins", False),
        (BRIDGE, f"{BRIDGE}, but drivers complain about the new toll", False),
        ("Police log, 3 March", "Police log, 4 March", False),
        ("Police log, 3 March", "Police log, 3 April", False),
        ("Letters to the editor", "Letters to the editor 2", False),
        ("Auburn beats Oswego", "Oswego beats Auburn", False),
        (
            "School board meets about the budget in Rome",
            "School board meets about the budget in Troy",
            False,
        ),
        ("", "", False),
        ("?", "!", False),
    ],
)
def test_what_is_nearly_the_same(first, second, repeats):
    for titles in ((first, second), (second, first)):
        assert listed(site(*titles, "Zoo opens")) == ("acb" if repeats else "abc")


def test_repeats_are_moved_down_and_never_dropped():
    model = bridges()
    assert (listed(model), listed(model, k=3), listed(model, k=4)) == ("acebd", "ace", "aceb")
    assert "".join(model.recommend_many(["new"])["article_id"]) == "acebd"
    assert listed(model, ranker="starter") == listed(model, ranker="related") == "acebd"
    assert {listed(model, ranker=name) for name in BASELINES[:3]} == {"abcde"}


def test_the_story_on_the_screen_is_above_all_while_the_visit_lasts():
    model = bridges()
    model.observe(clicks_of(("ann", "a", 1)))
    assert listed(model, reading="a") == listed(model, "ann") == "cebd"
    assert listed(model, "ann", at=at(hours=5)) == "bced"
    assert listed(model, "ann", at=at(hours=5), reading="a") == "cebd"


@pytest.mark.parametrize(
    ("rules", "filters", "expected"),
    [
        ("{}", {"exclude": ["a"]}, "bced"),
        ("{}", {"paywalled": False}, "bced"),
        ("{max_age_hours: {default: 99}}", {}, "acebd"),
        ("{max_age_hours: {default: 99}}", {"k": 4}, "aceb"),
        ("{block: {articles: [a]}}", {}, "bced"),
        ("{pins: [{article: b, place: 1, until: 2199-01-01T00:00Z}]}", {}, "bcead"),
        ("{pins: [{article: b, place: 1, until: 2199-01-01T00:00Z}]}", {"reading": "a"}, "bced"),
        ("{min_local_share: 0.6}", {"k": 3}, "bcd"),
        ("{max_per_category: {default: 3}}", {}, "ace"),
    ],
)
def test_only_what_is_listed_counts_as_above(rules, filters, expected):
    locality = ["nonlocal", "local"] * 2 + ["nonlocal"]
    model = bridges(paywalled=np.arange(5) == 0, locality=locality, category="News")
    model.editorial = Editorial(parse_rules(rules.encode(), "rules"))
    assert listed(model, **filters) == expected


def test_replay_lists_what_is_served():
    model = bridges()
    past = model.stream.histories.log()
    names = np.array(model.catalogue.ids.names)[past.article]
    later = clicks_of(("ann", "a", 1), ("ann", "b", 2))
    clicks = pd.concat(
        [clicks_of(*zip(past.reader.astype(str), names, [0] * len(past), strict=True)), later]
    )
    log = Log.from_frames(
        clicks, model.catalogue.to_frame()[["article_id", "title", "published_at"]]
    )
    rankers = {"own": model.ranker().fresh(), "plain": model.ranker("trending").fresh()}
    answers = replay(Stream.before(log), log, np.arange(len(past), len(log)), rankers)
    lists = ["".join("abcde"[code] for code in row if code >= 0) for row in answers["own"].lists]
    assert lists == [listed(model), listed(model, reading="a")]
    assert (answers["own"].ranks.tolist(), answers["plain"].ranks.tolist()) == ([1, 3], [1, 1])


def test_a_version_from_before_the_rule_is_exempt(tmp_path):
    save_bundle(bridges(), tmp_path)
    assert listed(load_bundle(tmp_path)) == "acebd"
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    del manifest["rankers"][""]["about"]["moves_repeats"], manifest["checksum"]
    manifest["checksum"] = zlib.crc32(json.dumps(manifest).encode())
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    assert listed(load_bundle(tmp_path)) == "abcde"


@pytest.mark.parametrize("ranker", ["", *BASELINES])
def test_a_request_limits_the_age_and_leaves_out_the_paywalled(ranker):
    model = site("Zoo", "Snow", "Rain", "Fire", paywalled=[False, True, False, False])
    model.observe(clicks_of(("ann", "undated", 0)))

    def both(**filters):
        many = model.recommend_many(["new", "other"], ranker=ranker, **filters)["article_id"]
        one = model.recommend(ranker=ranker, **filters)["article_id"].tolist()
        assert many.tolist() == 2 * one
        return {*one}

    assert both(max_age_hours=2.5) == {*"abc", "undated"}
    assert both(max_age_hours=np.inf, paywalled=False) == {*"acd", "undated"}
    assert both(max_age_hours=2, paywalled=False, at=at(minutes=1)) == {"a", "undated"}
    assert both(max_age_hours=2, at=at(hours=3)) == set()


@pytest.mark.parametrize(
    ("name", "value"),
    [*(("max_age_hours", v) for v in (0, -1, np.nan, "24", True)), ("paywalled", "false")],
)
def test_a_filter_that_makes_no_sense_is_refused(name, value):
    with pytest.raises(CitydeskError, match=f"{name} is "):
        site("Zoo").recommend(**{name: value})
