"""The fusions, on features in which it is known which expert is right."""

from dataclasses import replace

import numpy as np
import pytest
from core.world import assert_close
from devices import on_each_device
from scipy.stats import rankdata

from citydesk.errors import CitydeskError
from citydesk.evaluation.metrics import ranks_of
from citydesk.experts.popularity import SHARES
from citydesk.fusion.examples import TrainingExamples
from citydesk.fusion.features import Features
from citydesk.fusion.fusion import MeanRank, SingleSignal, Training
from citydesk.fusion.gated import Gated
from citydesk.fusion.gated_inputs import LIMIT, STEP, pack, sampled
from citydesk.fusion.mlp import MLP
from citydesk.fusion.question_features import QuestionFeature
from citydesk.fusion.settings import GatedSettings, MLPSettings

SIGNALS, SIZE = ("expert:a", "expert:b", "expert:noise"), 12


def planted(seed, tell=None, questions=1500):
    """The target is expert a's favourite, or, where the question or the context tells so, b's."""
    random = np.random.default_rng(seed)
    scores = random.normal(size=(3, questions, SIZE)).astype(np.float32)
    scores[2, random.random((questions, SIZE)) < 0.3] = np.nan
    candidates = np.tile(np.arange(SIZE, dtype=np.int32), (questions, 1))
    candidates[::2, -3:] = -1
    right = random.integers(2, size=questions) * bool(tell)
    question = random.normal(size=(questions, len(QuestionFeature))).astype(np.float32)
    context = np.zeros((questions, 1), np.int32)
    (context if tell == "context" else question)[:, 0] = right
    own = np.where(candidates >= 0, scores[right, np.arange(questions)], -np.inf)
    return Features(SIGNALS, SIGNALS, scores, candidates, question, context), own.argmax(1)


def hit_rate(fusion, features, targets):
    return (ranks_of(fusion.score(features), features.candidates, targets) == 1).mean()


def mlp_of(features, targets, seed=0, device="cpu"):
    return MLP.fit(
        TrainingExamples.of([(features, targets)]), Training(MLPSettings(width=16), seed, device)
    )


def gated_of(features, targets, seed=0, device="cpu"):
    training = Training(GatedSettings(width=16, epochs=6), seed, device)
    return Gated.fit(TrainingExamples.of([(features, targets)]), training)


@pytest.fixture(scope="module")
def fusions():
    return {"mlp": mlp_of(*planted(0)), "gated": gated_of(*planted(0)), "mean": MeanRank(SIGNALS)}


@pytest.mark.parametrize("seed", range(5))
def test_mean_rank_equals_scipy(seed):
    features, _ = planted(seed, questions=30)
    features = replace(features, scores=features.scores.round(0))  # ties
    ours = MeanRank(SIGNALS).score(features)
    for question, listed in enumerate(features.candidates >= 0):
        scores = features.scores[:, question, listed]
        ranks = np.nan_to_num(rankdata(-scores, "max", axis=1, nan_policy="omit"), nan=listed.sum())
        assert_close(-ours[question, listed], ranks.mean(0))


@pytest.mark.parametrize("name", ["mlp", "gated"])
def test_a_trained_fusion_finds_the_expert_who_is_right(fusions, name):
    assert hit_rate(fusions[name], *planted(1)) > 0.85
    assert hit_rate(fusions["mean"], *planted(1)) < 0.5


@pytest.mark.parametrize("tell", ["question", "context"])
@on_each_device
def test_the_gate_learns_whom_to_trust_when(tell, device):
    gated, (features, targets) = gated_of(*planted(0, tell), device=device), planted(1, tell)
    assert hit_rate(gated, features, targets) > 0.8
    trust, b_is_right = gated.trust(features), getattr(features, tell)[:, 0] == 1
    lead = trust["expert:b"] - trust["expert:a"]
    assert lead[b_is_right].mean() > 0 > lead[~b_is_right].mean()


@on_each_device
def test_the_mlp_learns_from_an_expert_who_speaks_only_late_in_the_window(device):
    features, targets = planted(0, questions=4000)
    features.scores[0, :2500] = np.nan
    assert hit_rate(mlp_of(features, targets, device=device), *planted(1)) > 0.85


def test_the_gated_ranker_does_too():
    features, targets = planted(0, questions=4000)
    features.scores[0, :2500] = np.nan
    parts = [(features.select(rows), targets[rows]) for rows in np.split(np.arange(4000), 16)]
    gated = Gated.fit(TrainingExamples.of(parts), Training(GatedSettings(width=16, epochs=3)))
    assert hit_rate(gated, *planted(1)) > 0.8


@pytest.mark.parametrize("name", ["mlp", "gated", "mean"])
def test_scores_follow_neither_padding_nor_order_nor_other_questions(fusions, name):
    fusion, (features, _) = fusions[name], planted(1, questions=20)
    expected, listed = fusion.score(features), features.candidates >= 0
    junk = replace(features, scores=np.where(listed, features.scores, 99))
    assert_close(fusion.score(junk)[listed], expected[listed])
    flipped = replace(
        features, scores=features.scores[..., ::-1].copy(), candidates=features.candidates[:, ::-1]
    )
    assert_close(fusion.score(flipped)[:, ::-1][listed], expected[listed])
    assert_close(fusion.score(features.select([1])), expected[[1]])


@pytest.mark.parametrize("name", ["mlp", "gated", "mean"])
def test_no_opinion_at_all_and_no_candidate_at_all_give_no_nan(fusions, name):
    features, _ = planted(1, questions=2)
    features.scores[:], features.candidates[0] = np.nan, -1
    assert np.isfinite(fusions[name].score(features)).all()


def test_a_constant_scorer_gets_no_hits_from_ties():
    features, targets = planted(0, questions=50)
    features.scores[:] = 1
    for fusion in (SingleSignal(SIGNALS[:1]), MeanRank(SIGNALS)):
        ranks = ranks_of(fusion.score(features), features.candidates, targets)
        assert (ranks == (features.candidates >= 0).sum(1)).all()


@pytest.mark.parametrize("fit", [mlp_of, gated_of])
def test_the_same_seed_gives_the_same_weights(fit):
    first, again, other = (fit(*planted(0, questions=12), seed).weights for seed in (1, 1, 2))
    np.testing.assert_equal(first, again)
    assert any(not np.array_equal(first[name], other[name]) for name in first)


@pytest.mark.parametrize("fit", [mlp_of, gated_of])
def test_too_few_retrieved_targets_are_refused(fit):
    features, targets = planted(0, questions=100)
    targets[3:] = 99
    with pytest.raises(CitydeskError, match="Only 3 clicks"):
        fit(features, targets)


def trending_features(seed, questions=1500):
    """The second signal is the log of each candidate's chance, and the others are noise."""
    features, _ = planted(seed, questions=questions)
    features = replace(features, signals=(SHARES[0], SHARES[3], SIGNALS[2]), nullable=SIGNALS[2:])
    luck = np.random.default_rng(seed).gumbel(size=features.candidates.shape)
    return features, np.where(features.candidates >= 0, features.scores[1] + luck, -99).argmax(1)


def test_a_ranker_that_has_learned_nothing_is_trending_at_the_telling_half_life():
    training = Training(GatedSettings(learning_rate=1e-12))
    gated = Gated.fit(TrainingExamples.of([trending_features(0)]), training)
    features, _ = trending_features(1, 100)
    assert gated.base == SHARES[3]
    assert (gated.score(features).argsort(1) == features.scores[1].argsort(1)).all()


def test_few_clicks_do_not_make_it_worse_than_trending():
    gated, (features, targets) = gated_of(*trending_features(0, 150)), trending_features(1, 5000)
    trending = SingleSignal((SHARES[3],))
    assert hit_rate(gated, features, targets) > 0.9 * hit_rate(trending, features, targets)


def test_the_story_that_leads_at_the_telling_half_life_gets_the_head_start():
    features, targets = trending_features(0)
    training = Training(GatedSettings(epochs=1, head_start=0.6))
    gated = Gated.fit(TrainingExamples.of([(features, targets)]), training)
    gain = gated.score(features) - replace(gated, head_start=0).score(features)
    leader = np.where(features.candidates >= 0, features.scores[1], -99).argmax(1)
    assert_close(gain, 0.6 * np.eye(SIZE)[leader])


def test_a_softmax_over_sampled_candidates_is_right_at_the_true_scores():
    random = np.random.default_rng(0)
    chances = random.dirichlet(np.ones(80))
    targets = random.choice(80, 50_000, p=chances)
    positions, weight = sampled(80, targets, 20, random)
    assert (positions[:, :14] == np.arange(14)).all()
    assert (positions == targets[:, None]).sum(1).tolist() == [1] * len(targets)
    odds = chances[positions] * np.exp(weight)
    expected = np.bincount(positions.ravel(), (odds / odds.sum(1, keepdims=True)).ravel())
    np.testing.assert_allclose(expected / len(targets), chances, atol=0.004)


def test_packing_standardises_by_all_batches_however_the_first_differ():
    features, targets = planted(0, questions=3000)
    features = replace(features, nullable=(), scores=np.nan_to_num(features.scores))
    features.scores[0, :2200] /= 100
    features.scores[1, 2200:] += 30
    parts = [(features.select(rows), targets[rows]) for rows in np.split(np.arange(3000), 15)]
    packed, listed = pack(iter(parts), 4000, SIZE, 0), features.candidates >= 0
    values = features.scores[:, listed].T
    expected = ((values - values.mean(0)) / values.std(0)).clip(-LIMIT, LIMIT)
    np.testing.assert_allclose(packed.x.numpy()[listed] * STEP, expected, atol=2 * STEP)
