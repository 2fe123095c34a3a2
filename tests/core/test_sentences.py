"""SASRec with sentence embeddings. It needs the `sentences` extra, and downloads a small model."""

import numpy as np
import pandas as pd
import pytest

from citydesk.data.log import Log
from citydesk.evaluation.replay import (
    features_at,
    pick_questions,
)
from citydesk.experts.sasrec.training import fit_sasrec
from citydesk.experts.settings import SASRecSettings
from citydesk.fusion.features import FeatureExtractor
from citydesk.stream.retrieval import Retriever

FOOD = "pizza soup bread cake pasta salad cheese sandwich pie noodles pancakes stew"
SPORT = "soccer tennis hockey rugby golf cricket baseball boxing basketball volleyball skiing polo"


@pytest.mark.slow
def test_taste_carries_over_to_headlines_with_no_known_word():
    pytest.importorskip("sentence_transformers")
    titles = np.ravel([FOOD.split(), SPORT.split()], "F")  # even articles are food
    articles = pd.DataFrame({"article_id": range(24), "title": titles})
    random, start = np.random.default_rng(0), pd.Timestamp("2020-03-02", tz="UTC")
    reader = random.integers(600, size=3000)
    article = 2 * np.r_[random.integers(8, size=2500), random.integers(8, 12, 500)] + reader % 2
    time = start + pd.to_timedelta(np.arange(3000), "min")
    clicks = pd.DataFrame({"reader_id": reader, "article_id": article, "time": time})
    log = Log.from_frames(clicks, articles)
    name = "sentence-transformers/all-MiniLM-L6-v2"
    settings = SASRecSettings(dimension=16, length=10, epochs=4, sentence_model=name)
    model = fit_sasrec(log.select(slice(2500)), settings)

    rows, wins = pick_questions(log, (log.time[2800], log.time[-1]), 100), []
    for features, targets in features_at(log, rows, FeatureExtractor(Retriever(), [model])):
        fresh, own = features.candidates >= 16, features.candidates % 2 == targets[:, None] % 2
        scores = features.scores[0]
        wins += list(scores.mean(1, where=fresh & own) > scores.mean(1, where=fresh & ~own))
    assert np.mean(wins) > 0.9
