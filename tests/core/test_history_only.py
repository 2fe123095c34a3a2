"""A read that is history only is in its reader's history, and in no count."""

import numpy as np
import pandas as pd
import pytest
from core.world import (
    CONTEXT,
    SMALL,
    all_lists,
    assert_close,
    assert_same_lists,
    at,
    clicks_of,
    micro,
    scored,
    untrained,
    whole_catalogue,
    without_ids,
)

from citydesk.data.log import HISTORY_ONLY, Log, counted
from citydesk.data.settings import WindowSettings
from citydesk.data.tables import NEVER, microseconds
from citydesk.data.windows import cut_windows
from citydesk.evaluation.replay import AT_CLICK, at_both_moments, features_at, pick_questions
from citydesk.experts.sasrec.examples import NextClicks
from citydesk.experts.sasrec.training import fit_sasrec
from citydesk.experts.sknn import SKNN
from citydesk.experts.trending import Trending
from citydesk.recommender.bundle import load_bundle
from citydesk.recommender.request import Request
from citydesk.stream import stream as streams
from citydesk.stream.stream import Stream


@pytest.fixture(scope="module")
def views(frames):
    return without_ids(frames[0][frames[0]["time"] < at(days=2, hours=9)])


def observe_as_stored(model, rows):
    """As the live model takes them: in this order, though the times go back."""
    names = [rows[name].tolist() for name in ("reader_id", "article_id")]
    context = {name: rows[name].tolist() for name in CONTEXT if name in rows}
    model.intake.observe_arrays(*names, microseconds(rows["time"]), context, rows[HISTORY_ONLY])


def as_stored(views):
    arrival = views["time"] + views[HISTORY_ONLY].astype(int) * pd.Timedelta(minutes=1)
    return views.iloc[np.lexsort((views["view"], arrival))]


@pytest.mark.parametrize("seed", range(5))
def test_histories_and_counts_are_those_of_a_plain_loop(seed):
    random = np.random.default_rng(seed)
    rows = np.c_[random.integers(12, size=(150, 2)), np.sort(random.integers(4000, size=150))]
    clicks = clicks_of(*rows).assign(history_only=random.random(150) < 0.4)
    log, pasts, expected = Log.from_frames(clicks, None), {}, []
    reads, first_click = np.zeros(len(log.catalogue)), np.full(len(log.catalogue), NEVER)
    for reader, article, time, is_uncounted in zip(
        log.reader, log.article, log.time, log.history_only, strict=True
    ):
        if article not in (past := pasts.setdefault(reader, {})):
            if not is_uncounted:
                before = next((one for one in list(past)[-1:] if past[one]), -1)
                expected.append((article, list(past)[::-1], before))
                reads[article] += 1
                first_click[article] = min(first_click[article], time)
            past[article] = is_uncounted
    found = []

    class Recorder:
        def replay(self, batch):
            events = batch.events
            histories = map(list, np.split(events.past_article, events.start[1:-1]))
            found.extend(zip(events.article, histories, events.story_before, strict=False))

    (stream := Stream.before(log)).observe(log, [Recorder()])
    assert found == expected
    assert (stream.catalogue.reads == reads).all()
    assert (stream.catalogue.first_click == first_click).all()
    assert stream.histories.counted == len(expected)


def test_it_moves_neither_the_clock_nor_the_day_and_revives_nothing():
    model = untrained(Trending(60))
    model.observe(clicks_of(("ann", "old", 0), ("bob", "new", 1)))
    old, before = model.catalogue.code("old"), (model.newest, model.stream.days)
    model.catalogue.retired[old] = True
    model.observe(clicks_of(("cat", "old", 2000), ("cat", "new", 2001)).assign(history_only=True))
    assert (model.newest, model.stream.days) == before
    assert model.catalogue.retired[old]
    assert model.recommend("cat", at=at(days=2)).empty and len(model.recommend(at=at(days=2))) == 1


def test_windows_questions_and_sasrecs_examples_leave_it_out(views, articles):
    assert cut_windows(views, WindowSettings()) == cut_windows(
        counted(views).drop(columns=HISTORY_ONLY), WindowSettings()
    )
    log = Log.from_frames(views, articles)
    rows = pick_questions(log, (-NEVER, NEVER), len(log))
    assert np.array_equal(rows, np.flatnonzero(~log.history_only))
    examples, plain = NextClicks(log, 10), NextClicks(log.counted(), 10)
    assert sorted(examples.click) == np.flatnonzero(log.history_only).tolist()
    assert sorted(examples.next_click) == np.flatnonzero(log.returning()).tolist()
    assert np.array_equal(examples.clicked, plain.clicked) and examples.reach == plain.reach
    ours = examples.live_negatives(rows, np.random.default_rng(0))
    theirs = plain.live_negatives(np.arange(len(rows)), np.random.default_rng(0))
    assert np.array_equal(ours, np.where(theirs == log.story_before()[rows, None], -1, theirs))


@pytest.mark.slow
def test_sasrec_learns_a_planted_sequence_from_histories_of_one():
    landed = np.random.default_rng(0).integers(12, size=1500)
    rows = [(n, (a + 5 * step) % 12, n + step) for n, a in enumerate(landed) for step in (0, 1)]
    log = Log.from_frames(clicks_of(*rows).assign(history_only=[True, False] * 1500), None)
    settings = SMALL.model_copy(update={"epochs": 8, "batch": 16, "learning_rate": 0.01})
    asked = np.flatnonzero(~log.history_only)[-100:]
    scores = scored(fit_sasrec(log, settings), log, asked, whole_catalogue(log, 100))[0]
    scores[np.arange(100), log.story_before()[asked]] = -np.inf
    assert np.mean(scores.argmax(1) == log.article[asked]) > 0.8


def test_sknn_takes_it_into_the_session_of_the_click_that_follows():
    rows = ("ann", "a", 0), ("ann", "b", 1), ("bob", "a", 2), ("cat", "a", 3), ("cat", "c", 4)
    clicks = clicks_of(*rows).assign(history_only=[True, False, True, True, False])
    log = Log.from_frames(clicks, None)
    scores = scored(SKNN(), log, np.array([4]), whole_catalogue(log, 1))[0, 0]
    assert_close(scores, [0.5**0.5, 0.5**0.5, np.nan])  # ann's session, and not bob's


@pytest.mark.slow
def test_a_running_model_a_restarted_one_and_a_run_agree(views, weights):
    running, run, stored = weights.fresh(), weights.fresh(), as_stored(views)
    for start in range(0, len(stored), 333):
        observe_as_stored(running, stored[start : start + 333])
    run.observe(views)
    readers = [*views["reader_id"][-20:], "stranger"]
    assert_same_lists(all_lists(running, readers), expected := all_lists(run, readers))
    running.stream.replace_reads(running.state.consumers)  # as from a snapshot
    assert_same_lists(all_lists(running, readers), expected)


def test_a_bundle_with_its_log_and_a_backfill_know_the_same_sessions(views, tmp_path):
    run, backfilled = untrained(SKNN(), Trending(60)), untrained(Trending(5))
    run.observe(views)
    run.save(tmp_path / "bundle")
    (loaded := load_bundle(tmp_path / "bundle")).observe(views)
    observe_as_stored(backfilled, as_stored(views))
    with backfilled.state.adding("late", run.ranker().fresh()) as backfill:
        backfill()
    readers = views["reader_id"][-20:].unique().tolist()
    assert_same_lists(all_lists(loaded, readers), expected := all_lists(run, readers))
    assert_same_lists(backfilled.recommend_many(readers, 10_000, ranker="late"), expected)


def test_rows_that_are_dated_back_open_no_run_of_the_stream(views, monkeypatch):
    model, calls, observe = untrained(Trending(60)), [], streams.Stream.observe
    monkeypatch.setattr(streams.Stream, "observe", lambda *given: calls.append(observe(*given)))
    observe_as_stored(model, as_stored(views)[:500])
    assert len(calls) == 1


def test_one_on_an_unknown_story_does_not_wait_to_be_counted():
    model = untrained(Trending(60), articles=pd.DataFrame({"article_id": ["b"]}))
    model.intake.clicks_add = "nothing"
    rows = clicks_of(("ann", "gone", 0), ("ann", "b", 1), ("bob", "b", 2), ("bob", "late", 3))
    observe_as_stored(model, rows.assign(history_only=[True, False, True, False]))
    model.add_articles(pd.DataFrame({"article_id": ["gone", "late"]}))
    assert model.catalogue.reads.tolist() == [1, 0, 1]
    assert model.recommend("bob").empty


@pytest.mark.parametrize("moment", ["click", "page load"])
def test_a_view_with_no_id_is_served_what_it_was_trained_on(views, articles, weights, moment):
    log = Log.from_frames(views, articles, CONTEXT)
    row = np.flatnonzero(log.returning())[-1:]
    rows, pages = at_both_moments(log, row, -NEVER)
    own = (pages == AT_CLICK) == (moment == "click")
    extractor = weights.ranker().extractor
    ((trained, _),) = features_at(log, rows[own], extractor, pages[own])
    view, before = views.iloc[row[0]], views.iloc[pages[1]]
    time = micro(view["time"]) if moment == "click" else micro(before["time"]) + 1
    model = weights.fresh()
    model.observe(views[(microseconds(views["time"]) < time) & (views["view"] != view["view"])])
    request = Request(context=view.to_dict(), reading=before["article_id"])
    served = model.ranker().extractor.replay(model._ask([request], time))
    names = (np.array(one.catalogue.ids.names) for one in (log, model))
    assert np.array_equal(next(names)[trained.candidates], next(names)[served.candidates])
    assert np.array_equal(trained.context, served.context)
    # A request dates its story a minute back, and at page load a replay dates it now.
    for signal, ours, theirs in zip(trained.signals, trained.scores, served.scores, strict=True):
        if moment == "click" or not signal.startswith("timing:"):
            assert_close(ours, theirs, err_msg=signal)
    np.testing.assert_allclose(trained.question, served.question, atol=0.05)
