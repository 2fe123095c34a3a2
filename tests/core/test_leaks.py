"""Nothing at or after a moment may reach an answer given at that moment."""

import numpy as np
import pandas as pd
import pytest
from core.world import CONTEXT, assert_close, at, replayed

from citydesk.data.log import Log
from citydesk.experts.settings import ExpertSettings


def pick_moment(clicks, kind):
    late = clicks[clicks["time"] > at(days=2)]
    if kind == "midnight":
        return at(days=3)
    if kind == "one reader twice":
        return late["time"][late.duplicated(["reader_id", "time"])].iloc[0]
    if kind == "first click on an article":
        return late["time"][~clicks["article_id"].duplicated()[late.index]].iloc[0]
    return late["time"].value_counts().index[0]


def removed(future, random):
    return future[:0]


def changed(future, random):
    """Each column is shuffled by itself."""
    columns = future.columns.drop("time")
    return future.assign(**{name: random.permutation(future[name].to_numpy()) for name in columns})


def added(future, random):
    """A rush at that very moment, by the same readers, on old, undated and unheard-of articles."""
    rush = future[:40].loc[lambda frame: frame.index.repeat(5)]
    articles = [*future["article_id"].unique(), *(f"unheard-of-{n}" for n in range(20))]
    rush = rush.assign(time=future["time"].iloc[0], article_id=random.choice(articles, len(rush)))
    return pd.concat([rush.assign(referrer="rush"), future])


def features_until(past, asked, future, articles, extractor):
    """Some earlier questions, and those of the moment, which come after its other clicks."""
    clicks = pd.concat([past, future, asked], ignore_index=True)
    order = clicks["time"].argsort(kind="stable").to_numpy()
    log = Log.from_frames(clicks.iloc[order], articles, CONTEXT)
    rows = np.flatnonzero(order >= len(clicks) - len(asked))
    rows = np.append(np.arange(len(past) - 30, len(past)), rows)
    # A question at the log's end makes the replay take in the whole future.
    features = replayed(log, np.unique([*rows, len(log) - 1]), extractor)
    return features.select(slice(len(rows)))


def assert_same_features(ours, theirs, gated):
    np.testing.assert_array_equal(ours.candidates, theirs.candidates)
    listed = ours.candidates >= 0
    for signal, own, other in zip(ours.signals, ours.scores, theirs.scores, strict=True):
        assert_close(own[listed], other[listed], err_msg=signal)
    assert_close(ours.question, theirs.question)
    np.testing.assert_array_equal(ours.context, theirs.context)
    assert_close(gated.score(ours)[listed], gated.score(theirs)[listed])


def split(clicks, moment):
    future = clicks[clicks["time"] >= moment]
    return clicks[clicks["time"] < moment], future[future["time"] == moment], future


@pytest.mark.parametrize("alter", [removed, changed, added])
@pytest.mark.parametrize(
    "kind", ["midnight", "one reader twice", "first click on an article", "busiest"]
)
def test_the_future_changes_no_candidate_signal_or_answer(
    clicks, articles, extractor, gated, kind, alter
):
    random = np.random.default_rng(0)
    past, asked, future = split(clicks, pick_moment(clicks, kind))
    other_answers = asked.assign(article_id=random.choice(past["article_id"], len(asked)))
    assert_same_features(
        features_until(past, asked, future[len(asked) :], articles, extractor),
        features_until(past, other_answers, alter(future, random), articles, extractor),
        gated,
    )


@pytest.mark.parametrize("referrer", ["search", "unheard-of", ""])
def test_a_clicks_own_referrer_cannot_reach_its_question(
    clicks, articles, extractor, gated, referrer
):
    past, asked, future = split(clicks, pick_moment(clicks, "one reader twice"))
    others = [frame.assign(referrer=referrer) for frame in (asked, future)]
    assert_same_features(
        features_until(past, asked, future, articles, extractor),
        features_until(past, *others, articles, extractor),
        gated,
    )


def test_the_referrer_of_a_readers_previous_click_does_reach_it(clicks, articles, extractor, gated):
    past, asked, future = split(clicks, pick_moment(clicks, "busiest"))
    previous = past["reader_id"].isin(asked["reader_id"]) & ~past.duplicated("reader_id", "last")
    other = past.assign(referrer=past["referrer"].mask(previous, "unheard-of"))
    last = slice(-len(asked), None)
    ours, theirs = (features_until(p, asked, future, articles, extractor) for p in (past, other))
    assert not np.allclose(*(gated.score(features.select(last)) for features in (ours, theirs)))


def test_clicks_one_microsecond_earlier_do_change_the_signals(clicks, articles, extractor, gated):
    past, asked, future = split(clicks, pick_moment(clicks, "busiest"))
    just_before = asked.assign(time=asked["time"] - pd.Timedelta(microseconds=1), reader_id="new")
    ours = features_until(past, asked, future, articles, extractor)
    theirs = features_until(pd.concat([past, just_before]), asked, future, articles, extractor)
    last = slice(-len(asked), None)
    with pytest.raises(AssertionError):
        assert_same_features(ours.select(last), theirs.select(last), gated)


@pytest.mark.parametrize("kind", ["midnight", "first click on an article", "busiest"])
def test_the_story_before_a_future_view_reaches_no_other_question(
    clicks, articles, extractor, gated, kind
):
    """It is dated a minute back, so it lies before questions that cannot know of it."""
    moment = pick_moment(clicks, kind)
    past, asked, future = split(clicks, moment)
    soon = added(future, np.random.default_rng(0))[:200]
    soon = soon.assign(reader_id=[f"view:{number}" for number in range(len(soon))])
    before = soon.assign(
        article_id=np.resize([*past["article_id"][-150:], *future["article_id"][-50:]], len(soon)),
        time=moment - pd.Timedelta(minutes=1),
        history_only=True,
    )
    assert_same_features(
        features_until(past, asked, future, articles, extractor),
        features_until(past, asked, pd.concat([before, soon, future]), articles, extractor),
        gated,
    )


def test_articles_of_the_future_change_nothing(clicks, articles, extractor, gated):
    moment = pick_moment(clicks, "busiest")
    past, asked, future = split(clicks, moment)
    later = articles["published_at"] > moment
    rewritten = articles.copy()
    rewritten.loc[later, ["title", "locality", "category"]] = "Scoop", "local", "Sports"
    rewritten.loc[later, "published_at"] = moment + pd.Timedelta(microseconds=1)
    assert later.sum() > 10
    assert_same_features(
        features_until(past, asked, future, articles, extractor),
        features_until(past, asked, future, rewritten, extractor),
        gated,
    )


def test_whole_life_totals_in_the_article_table_are_not_used(clicks, articles, extractor, gated):
    parts = split(clicks, pick_moment(clicks, "busiest"))
    totals = articles["article_id"].map(clicks["article_id"].value_counts()).fillna(0).astype(int)
    told = articles.assign(total_pageviews=totals, reads=totals, last_click=totals)
    assert_same_features(
        features_until(*parts, articles, extractor), features_until(*parts, told, extractor), gated
    )


@pytest.mark.parametrize(
    "column", ["Referrer", "referer", "read_time", "scroll_percentage", "article_id", "time"]
)
def test_a_column_that_describes_the_answer_is_refused_as_context(column):
    with pytest.raises(ValueError, match=column):
        ExpertSettings(context=("region", column))
