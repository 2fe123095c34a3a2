"""Past the limit on remembered reads, idle articles retire and their readers are let go."""

import numpy as np
import pandas as pd
import pytest
from core.world import all_lists, assert_same_lists, clicks_of, micro, replayed, untrained

from citydesk.data.log import Log
from citydesk.data.tables import DAY
from citydesk.editorial.editorial import Editorial
from citydesk.editorial.rules import parse_rules
from citydesk.evaluation.replay import (
    pick_questions,
)
from citydesk.experts.trending import Trending
from citydesk.fusion.features import FeatureExtractor
from citydesk.recommender.bundle import load_bundle, save_bundle
from citydesk.stream import stream
from citydesk.stream.retrieval import Retriever

DAYS, REGULARS = 40, ["regular-0", "regular-1", "stranger"]


@pytest.fixture
def forgetful(monkeypatch):
    monkeypatch.setattr(stream, "REMEMBERED_READS", 50)


def daily(days=range(DAYS)):
    """Each day has its own articles and visitors, beside two regulars and one classic."""
    rows = []
    for day in days:
        for turn, reader in enumerate([f"visitor-{day}-0", f"visitor-{day}-1", *REGULARS[:2]]):
            stories = [f"story-{day}-{(turn + n) % 4}" for n in range(2)] + ["classic"] * (not turn)
            rows += [(reader, a, day * 1440 + turn * 10 + n) for n, a in enumerate(stories)]
    return clicks_of(*rows)


def offered(model, reader=None):
    return set(model.recommend(reader, k=1000)["article_id"])


def test_nothing_retires_below_the_limit():
    model = untrained(Trending(60))
    model.observe(daily())
    assert offered(model) == set(daily()["article_id"])


def test_idle_articles_retire_and_a_read_one_is_never_offered_again(forgetful):
    model, clicks = untrained(Trending(60)), daily()
    model.observe(clicks)
    lately = clicks[clicks["time"] >= clicks["time"].max() - pd.Timedelta(days=stream.IDLE_DAYS)]
    assert set(lately["article_id"]) <= offered(model)
    assert not offered(model) & set(daily(range(20))["article_id"]) - {"classic"}
    for reader, own in clicks.groupby("reader_id"):
        assert not offered(model, reader) & set(own["article_id"])


def test_readers_and_reads_level_off(forgetful):
    model, sizes = untrained(Trending(60)), []
    for start in range(0, 90, 30):
        clicks = daily(range(start, start + 30))
        model.observe(clicks[clicks["article_id"] != "classic"])
        sizes.append((len(model.reader_ids), model.stream.histories.size))
    assert sizes[0] == sizes[1] == sizes[2]
    assert "visitor-0-0" not in model.reader_ids


def test_a_pause_retires_nothing(forgetful):
    model, clicks = untrained(Trending(60)), daily([*range(10), 500, 501])
    model.observe(clicks)
    assert offered(model) == set(clicks["article_id"])


def test_expiry_is_the_same_in_pieces_and_across_a_save(forgetful, weights, tmp_path):
    clicks, whole, pieces = daily(), weights.fresh(), weights.fresh()
    whole.observe(clicks)
    for start in range(0, 270, 45):
        pieces.observe(clicks[start : start + 45])
    assert pieces.catalogue.retired.any()
    save_bundle(pieces, tmp_path / "bundle")
    loaded = load_bundle(tmp_path / "bundle")
    for model in (pieces, loaded):
        model.observe(clicks)
        assert_same_lists(all_lists(model, REGULARS), all_lists(whole, REGULARS))


def test_replay_offers_nothing_that_has_retired(forgetful, weights):
    log = Log.from_frames(daily(), None).with_context(weights.context)
    rows = pick_questions(log, (log.time[-1] - DAY // 2, 2**62), 100)
    candidates = replayed(log, rows, weights.ranker().extractor).candidates
    retired = log.catalogue.ids.find(sorted(set(daily(range(20))["article_id"]) - {"classic"}))
    assert (candidates[:, :20] >= 0).all()
    assert not set(candidates.ravel()) & set(retired)


def test_an_articles_position_does_not_change_what_its_retirement_does(forgetful, weights):
    clicks = daily(range(20))
    ids = clicks["article_id"].unique().tolist()
    lists = []
    for order in (ids, ids[::-1]):
        model = weights.fresh()
        model.add_articles(pd.DataFrame({"article_id": order}))
        model.observe(clicks)
        assert model.newest == micro(clicks["time"].max())
        lists.append(all_lists(model, REGULARS).query("article_id in @ids"))
    assert_same_lists(*lists)


def test_a_story_that_is_read_again_or_pinned_comes_back(forgetful):
    model = untrained(Trending(60))
    model.observe(daily())
    model.observe(daily(range(1)))  # old clicks, shown again
    assert not offered(model) & {"story-0-0", "story-0-1"}
    model.observe(clicks_of(("late", "story-0-0", DAYS * 1440)))
    assert offered(model) & {"story-0-0", "story-0-1"} == {"story-0-0"}
    assert "story-0-0" not in offered(model, "late")
    pin = b"pins: [{article: story-0-1, place: 1, until: 2199-01-01T00:00Z}]"
    model.editorial = Editorial(parse_rules(pin, "editorial.yaml"))
    assert model.recommend()["article_id"][0] == "story-0-1"


def test_replay_does_not_know_that_a_story_will_come_back(forgetful):
    end = DAYS * 1440
    again = clicks_of(
        *[("late", name, end + n) for n, name in enumerate(["classic", "story-0-0", "x"])]
    )
    again.loc[2, "reader_id"] = "regular-0"
    log = Log.from_frames(pd.concat([daily(), again]), None)
    extractor = FeatureExtractor(Retriever(1000), [Trending(60)])
    before, after = replayed(log, np.array([len(log) - 2, len(log) - 1]), extractor).candidates
    assert (log.article[-2] in before, log.article[-2] in after) == (False, True)
