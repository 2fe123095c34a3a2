"""Patterns planted in a stream, which the live experts must find without any training."""

import numpy as np
import pandas as pd
import pytest

from citydesk.data.log import Log
from citydesk.evaluation.replay import (
    features_at,
    pick_questions,
)
from citydesk.experts import vectors
from citydesk.experts.audiences import Audiences
from citydesk.experts.popularity import Popularity
from citydesk.experts.transitions import Transitions
from citydesk.fusion.features import FeatureExtractor
from citydesk.stream.retrieval import Retriever

START = pd.Timestamp("2020-03-02", tz="UTC")


def two_camps(clicks=6000):
    """Even readers read even articles, odd ones odd. Articles keep arriving, with no labels."""
    random = np.random.default_rng(0)
    reader = random.integers(200, size=clicks)
    article = 2 * (np.arange(clicks) // 40 + random.integers(12, size=clicks)) + reader % 2
    time = START + pd.to_timedelta(10 * np.arange(clicks), "s")
    table = {"reader_id": reader, "article_id": article, "time": time, "region": reader % 2}
    return pd.DataFrame(table)


def own_camp_wins(expert, signal, context=()):
    """How often the reader's own camp scores higher, on average, than the other."""
    log = Log.from_frames(two_camps(), None, context)
    camp = np.array(log.catalogue.ids.names, int) % 2
    rows = pick_questions(log, (log.time[4000], log.time[-1]), 200)
    wins = []
    for features, targets in features_at(log, rows, FeatureExtractor(Retriever(), [expert])):
        scores, own = (
            features.columns((signal,))[0],
            camp[features.candidates] == camp[targets, None],
        )
        wins += list(scores.mean(1, where=own) > scores.mean(1, where=~own))
    return np.mean(wins)


@pytest.mark.parametrize(
    ("expert", "signal", "context"),
    [
        (vectors.LiveVectors(), "vectors:match", ()),
        (Transitions(), "transitions:all_slow", ()),
        (Audiences(("region",)), "audiences:same_region_slow", ("region",)),
    ],
)
def test_a_readers_camp_is_found_among_new_articles(expert, signal, context):
    assert own_camp_wins(expert, signal, context) > 0.95


def test_a_stray_click_before_publication_does_not_age_an_article():
    articles = pd.DataFrame({"article_id": ["a"], "published_at": START + pd.Timedelta(hours=48)})
    times = START + pd.to_timedelta([0, 49], "h")
    clicks = pd.DataFrame({"reader_id": ["x", "y"], "article_id": "a", "time": times})
    log, extractor = (
        Log.from_frames(clicks, articles),
        FeatureExtractor(Retriever(), [Popularity()]),
    )
    ((features, _),) = features_at(log, np.array([1]), extractor)
    assert np.exp(features.columns(("popularity:age",))[0, 0, 0]) == pytest.approx(61)
