"""The short cuts that rank a whole catalogue give what the long way gives."""

import dataclasses

import numpy as np
import pytest

from citydesk.data.segments import GLOBAL, Segment
from citydesk.data.tables import HOUR, MINUTE
from citydesk.evaluation.metrics import ranks_of
from citydesk.experts.sasrec.training import fit_sasrec
from citydesk.experts.settings import SASRecSettings, SKNNSettings
from citydesk.fusion.features import FeatureExtractor
from citydesk.studies.fusion.nearby import (
    PRIOR_CLICKS,
    PRIOR_TOTAL,
    STEPS,
    CountWindow,
    NearbyShares,
)
from citydesk.studies.fusion.scores import DenseScores
from citydesk.studies.questions import Questions
from citydesk.studies.sessions import FrozenSessions
from citydesk.studies.top_k import TopK, merged

LOCAL = Segment(None, "local")


@pytest.fixture(scope="module")
def asked(log):
    return Questions.at(log, np.flatnonzero(log.returning())[-300:])


def everything(log, questions):
    return np.tile(np.arange(len(log.catalogue), dtype=np.int32), (len(questions), 1))


def within_fifty(ranks):
    return np.where(ranks <= 50, ranks, np.inf).tolist()


def test_a_question_knows_its_readers_strictly_earlier_clicks(log):
    coarse = dataclasses.replace(log, time=log.time // HOUR)
    rows = np.random.default_rng(0).permutation(len(log))[:200]
    questions = Questions.at(coarse, rows).select(np.arange(0, 200, 2))
    events = questions.events()
    for number, row in enumerate(rows[::2]):
        earlier = (coarse.reader == coarse.reader[row]) & (coarse.time < coarse.time[row])
        past = events.past_article[events.start[number] : events.start[number + 1]]
        assert past.tolist() == coarse.article[earlier][::-1].tolist()
        assert questions.target[number] == coarse.article[row]


@pytest.mark.parametrize("seed", range(3))
def test_a_top_k_keeps_every_rank_up_to_fifty_ties_included(seed):
    rng = np.random.default_rng(seed)
    scores = rng.integers(20, size=(400, 90)).astype(np.float32)
    scores[rng.random(scores.shape) < 0.2] = np.nan
    candidates, targets = np.tile(np.arange(90), (400, 1)), rng.integers(90, size=400)
    top = TopK.empty(400)
    top.fill(np.s_[:], candidates, scores)
    expected = ranks_of(scores, candidates, targets)
    assert within_fifty(top.ranks(targets)) == within_fifty(expected)


def test_lists_are_merged_in_turns_without_repeats():
    lists = [np.array([[4, 5, -1], [1, -1, -1]]), np.array([[5, 6, 7], [1, -1, -1]])]
    assert merged(lists).tolist() == [[4, 5, 6, 7], [1, -1, -1, -1]]
    assert merged(lists, 2).tolist() == [[4, 5], [1, -1]]


@pytest.mark.parametrize("unread", [False, True])
@pytest.mark.parametrize(
    ("segment", "listing"), [(GLOBAL, GLOBAL), (GLOBAL, LOCAL), (LOCAL, GLOBAL)]
)
def test_session_models_rank_as_if_they_scored_every_article(log, asked, segment, listing, unread):
    models = FrozenSessions(log.select(slice(-100)), segment, SKNNSettings(), rules=True)
    batch = asked.within(segment.mask(log.catalogue)).batch(log.catalogue)
    candidates = everything(log, asked)
    scores = FeatureExtractor(None, models.experts).score(batch, candidates).scores
    candidates[:, ~listing.mask(log.catalogue)] = -1
    candidates[asked.read().toarray() & unread] = -1
    for top, own in zip(models.rank(asked, listing, unread=unread), scores, strict=True):
        expected = ranks_of(own, candidates, asked.target)
        assert within_fifty(top.ranks(asked.target)) == within_fifty(expected)
        assert np.isfinite(expected).mean() > 0.2


def test_a_past_ends_at_its_depth_within_a_segment_too(log, asked):
    shallow = dataclasses.replace(asked, depth=np.full(len(asked), 3))
    inside, read = LOCAL.mask(log.catalogue), shallow.read().toarray()
    assert read.sum(1).tolist() == asked.read().sum(1).clip(max=3).tolist()
    assert (shallow.within(inside).read().toarray() == read & inside).all()


def test_each_heads_vectors_give_that_heads_scores(log, asked):
    news = Segment("News", "local")
    model = fit_sasrec(log, SASRecSettings(keyed_by="id", epochs=1), heads=(LOCAL, news))
    batch = asked.batch(log.catalogue)
    scores = FeatureExtractor(None, [model]).score(batch, everything(log, asked)).scores
    vectors = model.vectors(batch)
    assert set(vectors) == {GLOBAL, LOCAL, news}
    for segment, own in zip((GLOBAL, LOCAL, news), scores, strict=True):
        known, articles, readers = vectors[segment]
        assert known.tolist() == np.flatnonzero(~np.isnan(own).all(0)).tolist()
        np.testing.assert_allclose(readers @ articles.T, own[:, known], atol=1e-4)


def test_vectors_agree_with_the_experts_own_scores(log, asked):
    model = fit_sasrec(log, SASRecSettings(keyed_by="id", epochs=1), segment=LOCAL)
    batch, candidates = asked.batch(log.catalogue), everything(log, asked)
    own = FeatureExtractor(None, [model]).score(batch, candidates).scores[0]
    expected = own - np.log(np.nansum(np.exp(own), axis=1, keepdims=True).clip(1e-30))

    found = DenseScores.build(*model.vectors(batch)[LOCAL], asked.read(), 200)

    np.testing.assert_allclose(found.score(np.arange(len(asked)), candidates), expected, atol=1e-4)
    candidates[asked.read().toarray()] = -1
    ranks = ranks_of(expected, candidates, asked.target)[:200]
    assert within_fifty(found.top.ranks(asked.target[:200])) == within_fifty(ranks)


def test_nearby_counts_the_clicks_around_the_previous_one(log, asked):
    found = NearbyShares.build(log, asked, CountWindow("read", 60, 120)).score(
        np.arange(len(asked)), everything(log, asked)
    )
    step = 180 * MINUTE // STEPS
    for shares, moment in zip(found, asked.last_time, strict=True):
        start = round((moment - 60 * MINUTE) / step) * step
        read = log.article[log.rows((start, start + 180 * MINUTE))]
        counts = np.bincount(read, minlength=len(log.catalogue))
        expected = np.log((counts + PRIOR_CLICKS) / (len(read) + PRIOR_TOTAL))
        np.testing.assert_allclose(shares, expected, atol=1e-5)
