"""The replay, and the tables made from it."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from core.plain import plain_trending
from core.world import SMALL, at, clicks_of, micro

from citydesk.data.catalogue import Catalogue
from citydesk.data.log import Log
from citydesk.data.segments import GLOBAL, LOCALITY_SEGMENTS, Segment
from citydesk.data.tables import MINUTE, NEVER
from citydesk.data.windows import Windows
from citydesk.errors import CitydeskError
from citydesk.evaluation.beyond import beyond_accuracy
from citydesk.evaluation.holdout import Holdout, beside_experts, beside_trending
from citydesk.evaluation.leaderboard import leaderboard, slices
from citydesk.evaluation.objective import best_lift_weight, objective, tuning_task
from citydesk.evaluation.questions import describe_questions
from citydesk.evaluation.replay import (
    pick_questions,
    replay,
    replay_ranks,
)
from citydesk.evaluation.significance import paired_ratio
from citydesk.experts.sasrec.training import fit_sasrec
from citydesk.fusion.features import FeatureExtractor
from citydesk.fusion.fusion import MeanRank
from citydesk.recommender.ranker import trending
from citydesk.recommender.recommender import Recommender
from citydesk.stream.retrieval import Retriever
from citydesk.stream.stream import Stream

EDGES = dict(train=0, fusion=2, validation=3, test=4, end=6)  # noqa: C408
WINDOWS = Windows(**{window: micro(at(days=day)) for window, day in EDGES.items()})


@pytest.fixture(scope="module")
def holdout(log):
    return Holdout.of(log, WINDOWS, 300, 0, "hash")


@pytest.fixture(scope="module")
def results(holdout, extractor, gated):
    return beside_trending(holdout, extractor.fresh(), {"gated": gated})


def trending_answers(log, rows, half_life=60):
    stream = Stream.before(log)
    return replay(stream, log, rows, {"trending": trending(half_life)})["trending"]


def test_questions_are_a_seeded_sample_of_the_windows_first_reads(log, clicks):
    again = pd.concat([clicks, clicks[:200].assign(time=at(days=3, hours=5))], ignore_index=True)
    again = again.sort_values("time", kind="stable", ignore_index=True)
    log, span = Log.from_frames(again, None), WINDOWS.span("validation")
    inside = again["time"].between(at(days=3), at(days=4), inclusive="left")
    expected = np.flatnonzero(inside & ~again.duplicated(["reader_id", "article_id"]))
    np.testing.assert_array_equal(pick_questions(log, span, 10**6), expected)
    first, same, other = (pick_questions(log, span, 50, seed).tolist() for seed in (0, 0, 1))
    assert first == same == sorted(set(first) & set(expected)) != other


def test_trending_is_ranked_as_against_the_whole_catalogue(log, rows):
    ours = trending_answers(log, rows).ranks
    for row, rank in zip(rows, ours, strict=True):
        past = log.before(log.time[row])
        past = past.select(past.first_reads())
        reads = zip(past.article.tolist(), past.time.tolist(), strict=True)
        counts = plain_trending(reads, int(log.time[row]), 60 * MINUTE)
        for read in past.article[past.reader == log.reader[row]]:
            del counts[read]
        own = counts[log.article[row]]
        expected = sum(count >= own * (1 - 1e-7) for count in counts.values()) if own else np.inf
        assert min(rank, 50) == min(expected, 50)


def test_a_target_that_is_not_retrieved_or_not_scored_is_a_miss():
    articles = pd.DataFrame({"article_id": ["unread"], "published_at": [at(days=0)]})
    clicks = clicks_of(("ann", "unheard-of", 1), ("bob", "unread", 2), ("cy", "unread", 3))
    answers = trending_answers(Log.from_frames(clicks, articles), np.arange(3))
    assert answers.ranks.tolist() == [np.inf, np.inf, 1]
    assert answers.retrieved.tolist() == [False, True, True]


def test_more_questions_in_one_moment_than_a_batch_holds_are_all_answered():
    rush = [(reader, "a", 1440) for reader in range(700)]
    log = Log.from_frames(clicks_of(("x", "a", 0), ("y", "b", 1), *rush), None)
    assert trending_answers(log, np.arange(2, 702)).ranks.tolist() == [2] * 700


def test_no_questions_give_no_ranks(log, rows, weights):
    assert replay_ranks(log, rows[:0], {"ours": weights.ranker()})["ours"].shape == (0,)


def test_models_are_replayed_from_empty_state_and_left_as_they_were(log, rows, weights, model):
    before = model.recommend()
    ranks = replay_ranks(log, rows, {"blank": weights.ranker(), "seasoned": model.ranker()})
    np.testing.assert_array_equal(ranks["blank"], ranks["seasoned"])
    pd.testing.assert_frame_equal(model.recommend(), before)


def test_a_question_is_described_by_strictly_earlier_first_reads():
    articles = pd.DataFrame(
        {
            "article_id": [*"abcd"],
            "locality": ["local", "nonlocal", "", "local"],
            "category": "News",
        }
    ).assign(published_at=at(days=0))
    clicks = [
        ("ann", "a", 0),
        ("ann", "b", 0),
        ("ann", "a", 5),
        ("ann", "c", 90),
        ("ann", "d", 2000),
    ]
    described = describe_questions(
        Log.from_frames(clicks_of(*clicks), articles), np.array([1, 3, 4])
    )
    assert described["history_length"].tolist() == ["new reader", "1 to 2 reads", "3 to 9"]
    assert described["article_age"].tolist() == ["under 1 hour", "1 to 6 hours", "over a day"]
    assert described["segment"].tolist() == ["News/nonlocal", "News/unlabelled", "News/local"]
    np.testing.assert_array_equal(described["local_share"], [np.nan, 0.5, 0.5])


def test_beyond_accuracy_on_lists_worked_by_hand():
    articles = pd.DataFrame({"article_id": [*"abcd"], "category": ["News", "News", "Sports", ""]})
    lists, clicks = np.array([[0, 1, 2], [0, -1, -1]]), np.array([7, 3, 1, 4])
    shares = np.array([1, np.nan])
    unlabelled = {"coverage": 3 / 4, "novelty": (1 + 2 + 3 + 1) / 4, "variety": 2 / 3}
    assert beyond_accuracy(lists, Catalogue(articles), clicks, shares) == pytest.approx(unlabelled)
    catalogue = Catalogue(articles.assign(locality=["local", "nonlocal", "", "local"]))
    assert beyond_accuracy(lists, catalogue, clicks, shares) == pytest.approx(
        unlabelled | {"local_share": 2 / 3, "local_share_gap": 0.5}
    )


@pytest.mark.parametrize("protocol", ["live", "page_load"])
def test_the_leaderboard_covers_returning_readers_beside_trending(log, holdout, results, protocol):
    board = leaderboard(log, WINDOWS, holdout.questions, results.answers)
    board = board[board["protocol"] == protocol].set_index(["window", "model"])
    counted = log.returning()[holdout.rows] & (log.time[holdout.rows] >= WINDOWS.test)
    counted &= (holdout.pages >= 0) == (protocol == "page_load")
    ours, theirs = (results.answers[name].ranks[counted] for name in ("gated", "trending"))
    mrr, baseline = (np.mean((ranks <= 10) / ranks) for ranks in (ours, theirs))
    row = board.loc["test", "gated"]
    assert 0 < row["questions"] == counted.sum() < 300
    assert row[["mrr_at_10", "mrr_ratio"]].tolist() == pytest.approx([mrr, mrr / baseline])
    assert row["hr_at_20"] == (ours <= 20).mean()
    assert row["ratio_low"] < row["mrr_ratio"] < row["ratio_high"]
    day = results.answers["most_read_today"].ranks[counted]
    readers = log.reader[holdout.rows][counted]
    paired = paired_ratio((ours <= 10) / ours, (day <= 10) / day, readers)
    columns = ["most_read_ratio", "most_read_low", "most_read_high"]
    assert row[columns].tolist() == pytest.approx(paired[:3])
    assert board.loc[("test", "most_read_today"), columns].tolist() == [1, 1, 1]


def test_the_slices_of_each_dimension_add_up(holdout, results):
    table = slices(holdout.questions, results.answers).query(
        "model == 'gated' and window == 'test'"
    )
    asked = holdout.questions.query("window == 'test'")
    counts = table.groupby("dimension")["questions"].sum()
    assert counts.pop("history_length") == len(asked)
    assert set(counts) == {asked["returning"].sum()}


def test_models_are_chosen_on_validation_alone(holdout, results):
    tested = (holdout.questions["window"] == "test").to_numpy()
    ranks = {"good on test": np.where(tested, 1, 3), "good on validation": np.where(tested, 99, 2)}
    answers = {name: replace(results.answers["gated"], ranks=own) for name, own in ranks.items()}
    assert holdout.best(answers, answers) == "good on validation"


def test_the_winner_has_the_state_of_the_logs_end_and_no_reader(
    results, log, clicks, model, readers
):
    winner = Recommender(results.stream, results.rankers)
    assert (winner.as_of, winner.stream.histories.size) == (log.time[-1], 0)
    winner.observe(clicks)
    pd.testing.assert_frame_equal(winner.recommend_many(readers), model.recommend_many(readers))


def test_insights_are_json_and_name_no_reader(results):
    assert "reader-" not in json.dumps(results.insights, allow_nan=False)
    assert sum(source["influence"] for source in results.insights["sources"]) == pytest.approx(1)
    shares = [example["local_share"] for example in results.insights["examples"]]
    assert len(shares) == 3
    assert shares[0] > shares[-1]


def test_a_segments_expert_is_compared_with_the_global_one_within_its_segment(holdout, train):
    general = fit_sasrec(train, SMALL)
    local = fit_sasrec(train, SMALL, segment=LOCALITY_SEGMENTS[0])
    extractor = FeatureExtractor(Retriever(50), [general, local])
    results = beside_experts(holdout, extractor, {"mean_rank": MeanRank(extractor.signals)})
    assert {"mean_rank", "sasrec_global", "sasrec_local", "markov"} <= set(results.answers)
    (gain,) = results.insights["segment_experts"]
    asked = holdout.asked_in("test").query("protocol == 'live' and locality == 'local'")
    unfiltered = results.answers["sasrec_global"].ranks[asked.index]
    assert gain["questions"] == len(asked)
    assert gain["global"] > np.mean((unfiltered <= 10) / unfiltered)
    assert gain["difference"] == pytest.approx(gain["expert"] - gain["global"])


@pytest.mark.parametrize("windows", [WINDOWS, Windows(**dict.fromkeys(EDGES, NEVER))])
def test_a_log_without_returning_readers_cannot_be_measured(clicks, windows):
    log = Log.from_frames(clicks.assign(reader_id=clicks.index), None)
    with pytest.raises(CitydeskError, match="No returning reader"):
        Holdout.of(log, windows, 100, 0, "")


def test_tuning_sees_neither_validation_nor_test(log):
    twice, scores, reports = SMALL.model_copy(update={"epochs": 2}), [], []
    for known in (log, log.before(WINDOWS.validation)):
        task = tuning_task(known, WINDOWS, GLOBAL)
        assert task.train.time.max() < WINDOWS.fusion
        scores.append(objective(task, twice, lambda *heard: reports.append(heard)))
    assert 0.05 < scores[0] == scores[1] < 1
    assert [epoch for epoch, _ in reports] == [1, 1]


def test_a_trial_is_worth_its_best_epoch_and_can_be_stopped_there(log):
    task, seen, thrice = tuning_task(log, WINDOWS), [], SMALL.model_copy(update={"epochs": 3})

    def best_at_first(model):
        seen.append(model)
        return np.array([float(len(seen))])

    assert objective(task._replace(ranks=best_at_first), thrice, lambda *_: None) == 1
    stopped = fit_sasrec(task.train, thrice.model_copy(update={"stop_after": 1}))
    np.testing.assert_equal(stopped.weights, seen[0].weights)


def test_a_lift_that_drowns_popularity_is_turned_down(log):
    task = tuning_task(log, WINDOWS)
    model = fit_sasrec(task.train, SMALL)
    assert best_lift_weight(task, model.with_lift(-3)) == 0.3
    assert best_lift_weight(task, model.with_lift(0)) == 1


def test_a_segment_with_nothing_to_tune_on_is_named(log):
    with pytest.raises(CitydeskError, match="segment Weather/all"):
        tuning_task(log, WINDOWS, Segment("Weather"))
