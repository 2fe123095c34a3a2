"""However the clicks reach a model, it gives the same answers."""

import numpy as np
import pandas as pd
import pytest
from core.world import (
    KNOWN_BEFORE_THE_CLICK,
    all_lists,
    assert_same_lists,
    at,
    clicks_of,
    micro,
    untrained,
)

from citydesk.data.tables import microseconds
from citydesk.errors import CitydeskError
from citydesk.evaluation.replay import (
    pick_questions,
    replay_ranks,
)
from citydesk.experts.trending import Trending
from citydesk.fusion.fusion import SingleSignal
from citydesk.recommender.bundle import load_bundle, save_bundle


@pytest.mark.parametrize("hours", [0, 48, 48.01, 85])
def test_a_model_saved_half_way_answers_like_one_never_interrupted(
    weights, model, clicks, readers, tmp_path, hours
):
    first = weights.fresh()
    first.observe(clicks[clicks["time"] < at(hours=hours)])
    save_bundle(first, tmp_path / "bundle")
    loaded = load_bundle(tmp_path / "bundle")
    loaded.observe(clicks)
    assert_same_lists(all_lists(loaded, readers), all_lists(model, readers))


def test_old_clicks_restore_the_readers_of_a_loaded_model(model, clicks, readers, tmp_path):
    save_bundle(model, tmp_path / "bundle")
    loaded = load_bundle(tmp_path / "bundle")
    assert_same_lists(loaded.recommend(readers[0]), model.recommend("stranger"))
    for start in range(0, len(clicks), 1000):
        loaded.observe(clicks[start : start + 1000])
    assert_same_lists(all_lists(loaded, readers), all_lists(model, readers))


def test_replay_equals_the_public_interface(weights, log, clicks):
    rows = pick_questions(log, (micro(at(days=3)), 2**62), 60)
    rows = np.union1d(rows, np.flatnonzero((clicks["time"] == at(days=4)) & log.first_reads()))
    replayed = replay_ranks(log, rows, {"ours": weights.ranker()})["ours"]
    model, shown, ranks = weights.fresh(), 0, []
    for click in clicks.iloc[rows].itertuples():
        earlier = clicks["time"].searchsorted(click.time)
        model.observe(clicks[shown:earlier])
        context = {column: getattr(click, column) for column in KNOWN_BEFORE_THE_CLICK}
        listed = model.recommend(click.reader_id, 20, click.time, context)["article_id"].tolist()
        ranks.append(listed.index(click.article_id) + 1 if click.article_id in listed else np.inf)
        shown = earlier
    assert np.isfinite(ranks).mean() > 0.3
    np.testing.assert_array_equal(ranks, np.where(replayed <= 20, replayed, np.inf))


def test_a_batch_equals_single_calls(model, clicks):
    readers = clicks["reader_id"].unique()[::-1][:300].tolist()  # more than one chunk
    batch = model.recommend_many(readers, k=50)
    for reader in readers[::23]:
        assert_same_lists(
            model.recommend(reader, k=50),
            batch[batch["reader_id"] == reader].drop(columns="reader_id"),
        )


def test_one_click_at_a_time_equals_all_at_once(weights, clicks):
    midnight = clicks["time"].searchsorted(at(days=1))
    clicks = clicks[midnight - 60 : midnight + 60]
    together, singly, as_arrays = weights.fresh(), weights.fresh(), weights.fresh()
    together.observe(clicks)
    for row, time in enumerate(microseconds(clicks["time"])):
        singly.observe(clicks[row : row + 1])
        click = {column: [value] for column, value in clicks.iloc[row].items()}
        as_arrays.intake.observe_arrays(click["reader_id"], click["article_id"], [time], click)
    readers = clicks["reader_id"][::12].unique()
    for model in (singly, as_arrays):
        assert_same_lists(all_lists(model, readers), all_lists(together, readers))


def test_the_order_of_rows_does_not_matter(weights, clicks, readers):
    clicks = clicks.drop_duplicates("time")
    ordered, shuffled = weights.fresh(), weights.fresh()
    ordered.observe(clicks)
    shuffled.observe(clicks.sample(frac=1, random_state=0))
    assert_same_lists(ordered.recommend_many(readers), shuffled.recommend_many(readers))


def test_a_click_shown_twice_changes_nothing(weights, model, clicks, readers):
    expected, doubled = all_lists(model, readers), weights.fresh()
    doubled.observe(clicks.loc[clicks.index.repeat(2)])
    model.observe(clicks[-50:])
    model.observe(clicks)
    for repeated in (model, doubled):
        assert_same_lists(all_lists(repeated, readers), expected)


def test_asking_changes_nothing(weights, model, clicks, readers):
    asked = weights.fresh()
    asked.observe(clicks[:2000])
    asked.recommend(readers[0], 500, at(days=30), history=clicks["article_id"][:3], explain=True)
    asked.recommend("stranger", among=["unheard-of"], locality="local")
    asked.observe(clicks[2000:])
    assert asked.reader_ids == model.reader_ids
    assert_same_lists(all_lists(asked, readers), all_lists(model, readers))


def trending_model(half_life):
    return untrained(Trending(half_life), fusion=SingleSignal)


def test_late_clicks_count_as_if_they_had_been_on_time(clicks):
    clicks = clicks.drop_duplicates(["reader_id", "article_id"])
    on_time, late = trending_model(1440), trending_model(1440)
    on_time.observe(clicks)
    for start in range(3):
        late.observe(clicks[start::3])
    readers = clicks["reader_id"][::500].unique()
    assert_same_lists(all_lists(late, readers), all_lists(on_time, readers))


def test_every_expert_takes_a_late_click(model, clicks):
    article = model.recommend("stranger", k=40)["article_id"].iloc[-1]
    before, newest = model.recommend(among=[article])["score"].item(), model.newest
    times = clicks["time"].iloc[-1] - pd.to_timedelta([*range(1, 30), 2000, 10**6], unit="min")
    late = pd.DataFrame({"reader_id": range(len(times)), "article_id": article, "time": times})
    model.observe(late)
    assert model.newest == newest
    assert model.recommend(among=[article])["score"].item() > before
    assert model.recommend(len(times) - 1, among=[article]).empty


def test_a_click_on_an_unknown_article_counts():
    model = trending_model(10)
    model.observe(clicks_of(("ann", "old", 0), ("bob", "scoop", 1), ("cy", "scoop", 1)))
    answer = model.recommend()
    assert answer["article_id"].tolist() == ["scoop", "old"]
    assert answer["score"].tolist() == pytest.approx([1, -0.1], abs=1e-4)


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("reader_id", None, "no reader_id"),
        ("article_id", "", "no article_id"),
        ("time", None, "no time"),
        ("time", "yesterday", "'yesterday', which is not a time"),
        ("time", "2999-01-01T00:00:00Z", "dated 2999-01-01"),
    ],
)
def test_a_bad_click_is_refused_and_nothing_of_its_batch_is_kept(column, value, message):
    model = trending_model(10)
    good = {"reader_id": "ann", "article_id": "a", "time": "2020-03-02T10:00:00Z"}
    with pytest.raises(CitydeskError, match=message):
        model.observe(pd.DataFrame([good, good | {column: value}]))
    assert (model.reader_ids, len(model.catalogue)) == ([], 0)
