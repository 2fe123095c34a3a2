"""The signals whose half-lives are counted in clicks."""

import numpy as np
import pandas as pd
from core.world import assert_close, scored

from citydesk.data.log import Log
from citydesk.experts.click_shares import HALF_LIVES, ClickShares
from citydesk.experts.referrers import Referrers


def test_it_equals_sums_over_the_whole_log(log):
    log = log.select(log.first_reads()).select(slice(600))
    row = int(log.time.searchsorted(log.time[-1]))
    past, articles = log.select(slice(row)), np.unique(log.article[:row])[::5]
    scores = np.exp(scored(ClickShares(), log, np.array([row]), articles[None])[:, 0])
    back = np.arange(row)[::-1]
    for article, own in zip(articles, scores.T, strict=True):
        clicked = past.article == article
        had_read = [
            article in past.article[:click][past.reader[:click] == past.reader[click]][-20:]
            for click in range(row)
        ]
        could = (np.arange(row) >= clicked.argmax()) & ~np.array(had_read)
        weights = 0.5 ** (back / np.array(HALF_LIVES)[:, None])
        clicks = weights @ clicked + 0.05
        since = [back[clicked].min() + 1, back[clicked].max() + 2]
        assert_close(
            own, [*clicks / (weights.sum(1) + 1), *clicks / (weights @ could + 20), *since]
        )


def test_a_story_is_lifted_for_those_who_go_on_to_the_referrer_that_offers_it():
    """Those who land from search go on by the front page, and the others by a newsletter."""
    rows = []
    for reader in range(200):
        way = [("search", "front"), ("social", "newsletter")][reader % 2]
        rows += [(reader, "landing", way[0]), (reader, f"on the {way[1]}", way[1])]
    clicks = pd.DataFrame(rows, columns=["reader_id", "article_id", "referrer"])
    clicks["time"] = pd.date_range("2026-03-01", periods=len(clicks), freq="min", tz="UTC")
    log = Log.from_frames(clicks, None, ["referrer"])
    stories = log.catalogue.find(["on the front", "on the newsletter"])
    scores = scored(Referrers(), log, np.array([397, 399]), np.array([stories, stories]))
    lifts = np.exp(scores[Referrers.signals.index("audiences:next_referrer_384_clicks")])
    assert (lifts.diagonal() > 3).all() and (lifts[::-1].diagonal() < 0.1).all()
