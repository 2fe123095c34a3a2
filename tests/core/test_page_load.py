"""Questions that are asked as a box asks, and the examples that a fusion learns from."""

import numpy as np
import pandas as pd
import pytest
from core.world import CONTEXT, assert_close, at, clicks_of, micro

from citydesk.data.log import Log
from citydesk.data.tables import timestamp
from citydesk.data.windows import Windows
from citydesk.evaluation.gated_objective import gated_objective, gated_task
from citydesk.evaluation.replay import (
    AT_CLICK,
    at_both_moments,
    features_at,
    pick_questions,
    replay_ranks,
)
from citydesk.evaluation.training_examples import training_examples
from citydesk.fusion.features import FeatureExtractor, Features
from citydesk.fusion.settings import GatedSettings
from citydesk.recommender.kinds import live_experts
from citydesk.stream.retrieval import Retriever

DAYS = [micro(at(days=day)) for day in range(6)]


@pytest.fixture
def live(trunk):
    return FeatureExtractor(Retriever(50), live_experts(trunk, CONTEXT), CONTEXT)


def at_page_loads(log, most):
    rows, pages = at_both_moments(log, pick_questions(log, DAYS[3:5], most), DAYS[3])
    order = np.argsort(pages)[np.sort(pages) != AT_CLICK]
    return rows[order], pages[order]


def test_a_box_asks_on_the_previous_read_of_the_same_visit():
    clicks = clicks_of(
        ("ann", "a", 0), ("ann", "b", 10), ("bob", "a", 11), ("ann", "a", 12), ("ann", "c", 40),
        ("bob", "b", 42), ("bob", "c", 42), ("bob", "d", 43),
    )  # fmt: skip
    log = Log.from_frames(clicks, None)
    rows, pages = at_both_moments(log, np.array([1, 2, 4, 5, 6, 7]), since=log.time[1])
    assert rows[pages == AT_CLICK].tolist() == [1, 2, 4, 5, 6, 7]
    assert list(zip(pages, rows, strict=True))[6:] == [(1, 4), (6, 7)]


def test_replay_at_page_load_ranks_as_recommend_does_with_reading(log, clicks, weights):
    rows, pages = at_page_loads(log, 40)
    replayed = replay_ranks(log, rows[::-1], {"": weights.ranker()}, pages[::-1])[""][::-1]
    model, shown = weights.fresh(), 0
    assert len(rows) > 5
    for row, page, rank in zip(rows, pages, replayed, strict=True):
        known = log.time.searchsorted(log.time[page], "right")
        model.observe(clicks[shown:known])
        shown, click = known, clicks.iloc[page]
        now = timestamp(log.time[page] + 1)
        answer = model.recommend(
            click["reader_id"], 50, now, dict(click), reading=click["article_id"]
        )
        listed, target = answer["article_id"].tolist(), clicks["article_id"].iloc[row]
        assert rank == (listed.index(target) + 1 if target in listed else np.inf)


def test_nothing_after_the_page_has_loaded_reaches_its_question(log, clicks, articles, extractor):
    random = np.random.default_rng(0)
    for row, page in list(zip(*at_page_loads(log, 20), strict=True))[:3]:
        changed, later = clicks.copy(), log.time > log.time[page]
        for column in ("article_id", *CONTEXT):
            changed.loc[later, column] = random.permutation(clicks[column][later].to_numpy())
        ours, theirs = (
            next(features_at(one, np.array([row]), extractor, np.array([page])))[0]
            for one in (log, Log.from_frames(changed, articles, CONTEXT))
        )
        np.testing.assert_array_equal(ours.candidates, theirs.candidates)
        np.testing.assert_array_equal(ours.context, theirs.context)
        listed = ours.candidates >= 0
        assert_close(ours.scores[:, listed], theirs.scores[:, listed])
        assert_close(ours.question, theirs.question)


def test_earlier_clicks_make_up_the_number_with_no_score_of_a_fitted_expert(log, live):
    def opinions(most):
        examples = training_examples(log, DAYS[2:4], live, earlier_too=True)
        features = Features.concatenate([features for features, _ in examples.sample(most)])
        return ~np.isnan(features.columns(("sasrec:global",))[0]).all(1)

    own = len(at_both_moments(log, pick_questions(log, DAYS[2:4], len(log)), DAYS[2])[0])
    few, many = opinions(100), opinions(own + 300)
    assert (len(few), len(many)) == (100, own + 300)
    assert not many[:300].any()
    assert few.mean() > 0.5 and many[300:].mean() > 0.5


def test_the_rankers_search_knows_nothing_from_the_validation_window_on(clicks, articles, live):
    windows = Windows(**dict(zip(Windows.model_fields, [DAYS[0], *DAYS[2:]], strict=True)))
    settings = GatedSettings(questions=300, width=8, epochs=1)
    later = clicks[clicks["time"] >= at(days=3)]
    values = [
        gated_objective(
            gated_task(
                Log.from_frames(table, articles, CONTEXT), windows, live, settings, 0, "cpu"
            ),
            settings,
            None,
        )
        for table in (clicks, pd.concat([clicks.drop(later.index), later[::7]]))
    ]
    assert 0 < values[0] == values[1]
