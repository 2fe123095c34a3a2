"""The contract that every expert keeps."""

import copy
import json
import pickle
import re

import numpy as np
import pytest
from core.world import CONTEXT, EXPERT_KINDS, ask_now, assert_close, scored, whole_catalogue

from citydesk.data.log import Log
from citydesk.errors import CitydeskError
from citydesk.experts.trending import Trending
from citydesk.fusion.features import FeatureExtractor
from citydesk.recommender.storage import load_components, save_components
from citydesk.stream import stream as streams
from citydesk.stream.component import Component
from citydesk.stream.stream import Stream


@pytest.fixture(params=EXPERT_KINDS)
def alike(request, experts):
    return [expert.fresh() for expert in experts[request.param]]


@pytest.fixture
def candidates(log, rows):
    """Twenty articles that others had clicked before each question; the first row has none."""
    random, table = np.random.default_rng(0), np.full((len(rows), 20), -1, np.int32)
    for listed, time in zip(table, log.time[rows], strict=True):
        seen = random.permutation(np.unique(log.before(time).article[-150:]))[:20]
        listed[: len(seen)] = seen
    return table


def shown(expert, log):
    stream = Stream.before(log)
    stream.observe(log, [FeatureExtractor(None, [expert])])
    return stream


def final_scores(expert, stream, log):
    """The whole catalogue, for the readers of the last clicks."""
    batch = ask_now(stream, log.reader[-20:], log)
    return FeatureExtractor(None, [expert]).score(batch, whole_catalogue(log, 20)).scores


def test_each_signal_is_named_once_as_family_and_detail(alike):
    for expert in alike:
        assert len(set(expert.signals)) == len(expert.signals) > 0
        assert all(re.fullmatch(r"[a-z_]+:[\w./]+", signal) for signal in expert.signals)


def test_two_experts_may_not_give_one_signal():
    with pytest.raises(CitydeskError, match="Two experts give the signal trending:10min"):
        FeatureExtractor(None, [Trending(10), Trending(5), Trending(10)])


def test_it_fills_every_position_and_only_an_abstainer_with_nan(
    alike, log, rows, candidates, monkeypatch
):
    for expert in alike:
        replay = type(expert).replay

        def from_infinity(self, batch, listed, out, replay=replay):
            out[:] = np.inf
            replay(self, batch, listed, out)

        with monkeypatch.context() as patch:
            patch.setattr(type(expert), "replay", from_infinity)
            scores = scored(expert, log, rows, candidates)
        # Padding counts too: a network multiplies it by zero, which leaves a NaN.
        assert not np.isinf(scores).any()
        assert expert.abstains or not np.isnan(scores).any()


def test_no_signal_is_a_constant(alike, log, rows, candidates):
    full = (candidates >= 0).all(1)
    for expert in alike:
        scores = np.nan_to_num(scored(expert, log, rows, candidates)[:, full], nan=-1e9)
        varies = np.ptp(scores, axis=(1, 2)) > 0
        assert varies.all(), np.array(expert.signals)[~varies]


def test_a_score_depends_on_neither_its_position_nor_the_padding(alike, log, rows, candidates):
    order = np.random.default_rng(1).permutation(20)[:8]
    padded = np.pad(candidates[:, order], ((0, 0), (3, 9)), constant_values=-1)
    listed = candidates[:, order] >= 0
    for expert in alike:
        ours = scored(expert, log, rows, padded)[:, :, 3:11]
        assert_close(ours[:, listed], scored(expert, log, rows, candidates)[..., order][:, listed])


def test_a_score_depends_on_neither_other_questions_nor_the_batches(
    alike, log, rows, candidates, monkeypatch
):
    together = [scored(expert, log, rows, candidates)[:, ::9] for expert in alike]
    monkeypatch.setattr(streams, "MOST_QUESTIONS", 1)
    monkeypatch.setattr(streams, "MOST_EVENTS", 101)
    listed = candidates[::9] >= 0
    for expert, expected in zip(alike, together, strict=True):
        alone = scored(expert, log, rows[::9], candidates[::9])
        assert_close(alone[:, listed], expected[:, listed])


def test_fresh_forgets_and_leaves_the_original_alone(alike, log):
    for expert in alike:
        stream = shown(expert, log)
        before, again = final_scores(expert, stream, log), expert.fresh()
        assert_close(final_scores(again, shown(again, log), log), before)
        assert_close(final_scores(expert, stream, log), before)


def test_it_survives_a_file_and_a_copy(alike, log, tmp_path):
    for expert in alike:
        stream = shown(expert, log)
        expected = final_scores(expert, stream, log)
        save_components([expert], tmp_path)
        (loaded,), _ = load_components(tmp_path)
        if expert.holds_readers:
            assert loaded.state() == expert.state() == {}
            shown(loaded, log)
        assert_close(final_scores(loaded, stream, log), expected)
        assert_close(final_scores(copy.deepcopy(expert), stream, log), expected)


def test_it_goes_to_a_worker_without_a_tensor_which_would_take_a_socket(alike, gated):
    assert b"torch." not in pickle.dumps([alike, gated])


def test_its_description_is_strict_json(alike):
    for expert in alike:
        described = json.loads(json.dumps(expert.describe(), allow_nan=False))
        assert Component.build(described, expert.weights).signals == expert.signals


def test_it_answers_strangers_about_articles_added_after_the_last_click(alike, clicks, articles):
    log = Log.from_frames(clicks[:500], articles, CONTEXT)
    for expert in alike:
        stream, known = shown(expert, log), len(log.catalogue)
        fresh = articles.assign(article_id="new-" + articles["article_id"], category="Unheard of")
        stream.catalogue.update(fresh)
        batch = ask_now(stream, [-1, log.reader[-1]], log)
        new = np.tile(np.arange(known, len(stream.catalogue), dtype=np.int32), (2, 1))
        scores = FeatureExtractor(None, [expert]).score(batch, new).scores
        assert (np.isfinite(scores) | (np.isnan(scores) & expert.abstains)).all()
