"""SessionRules, SKNN and trending against plain implementations, and against session-rec."""

import numpy as np
import pandas as pd
import pytest
from core.plain import PlainSKNN, plain_rules, plain_trending
from core.world import START, ask_now, assert_close, clicks_of, scored, whole_catalogue

from citydesk.data.log import Log
from citydesk.data.segments import GLOBAL, LOCALITY_SEGMENTS
from citydesk.data.tables import DAY, MINUTE
from citydesk.experts.rules import SessionRules
from citydesk.experts.settings import SKNNSettings
from citydesk.experts.sknn import SKNN
from citydesk.experts.trending import Trending
from citydesk.fusion.features import FeatureExtractor
from citydesk.stream.stream import Stream


def dense(scores, log):
    row = np.full(len(log.catalogue), np.nan)
    for article, score in scores.items():
        row[article] = score or np.nan
    return row


def reads_before(log, time):
    """(reader, article, time) of each first read."""
    earlier = log.before(time)
    earlier = earlier.select(earlier.first_reads())
    columns = earlier.reader, earlier.article, earlier.time
    return list(zip(*(column.tolist() for column in columns), strict=True))


@pytest.mark.parametrize(
    ("neighbours", "sample", "segment"),
    [(20, 1000, GLOBAL), (5, 12, GLOBAL), (3, 1, GLOBAL), (4, 9, LOCALITY_SEGMENTS[0])],
)
def test_sknn_equals_the_plain_one(log, rows, neighbours, sample, segment):
    expert = SKNN(SKNNSettings(neighbours=neighbours, sample=sample), segment)
    (ours,) = scored(expert, log, rows, whole_catalogue(log, len(rows)))
    inside = log.select(segment.mask(log.catalogue)[log.article])
    reads, plain, latest = reads_before(inside, 2**62)[::-1], PlainSKNN(neighbours, sample), {}
    for row, scores in zip(rows, ours, strict=True):
        while reads and reads[-1][2] < log.time[row]:
            reader, article, time = reads.pop()
            latest[reader] = reader, time // DAY
            plain.observe(latest[reader], article)
        own = latest.get(log.reader[row])
        assert_close(scores, dense(plain.scores(plain.articles_of.get(own, ()), own), log))
    assert (ours > 0).any(1).mean() > 0.5


def test_rules_equal_the_plain_ones(log, clicks, articles):
    # Merged readers have sessions longer than the rules' ten steps.
    log = Log.from_frames(clicks.assign(reader_id=log.reader % 90), articles)
    rows = np.arange(100, len(log), 450)
    ours = scored(SessionRules(), log, rows, whole_catalogue(log, len(rows)))
    for question, row in enumerate(rows):
        sessions, last = {}, {}
        for reader, article, time in reads_before(log, log.time[row]):
            sessions.setdefault((reader, time // DAY), []).append(article)
            last[reader] = article
        rules = plain_rules(sessions.values())
        for signal, scores in zip(SessionRules().signals, ours[:, question], strict=True):
            weights = rules[signal.removeprefix("rules:")]
            after = {b: w for (a, b), w in weights.items() if a == last.get(log.reader[row])}
            assert_close(scores, dense(after, log), err_msg=signal)
    assert max(map(len, sessions.values())) > 11


@pytest.mark.parametrize("half_life", [10, 1440])
def test_trending_equals_the_plain_one(log, rows, half_life):
    rows = rows[1::8]
    (ours,) = scored(Trending(half_life), log, rows, whole_catalogue(log, len(rows)))
    for row, scores in zip(rows, ours, strict=True):
        reads = [read[1:] for read in reads_before(log, log.time[row])]
        counts = plain_trending(reads, log.time[row], half_life * MINUTE)
        assert_close(scores, np.log2(dense(counts, log)))


def test_a_session_ends_at_midnight():
    log = Log.from_frames(
        clicks_of(
            *[("ann", "a", 1438), ("ann", "b", 1439), ("ann", "c", 1440)],
            *[("bob", "a", 1500), ("bob", "z", 1501)],
        ),
        None,
    )
    for expert in (SessionRules(), SKNN()):
        b, c = scored(expert, log, np.array([4]), np.array([[1, 2]]))[:, 0].T
        assert (b > 0).all()
        assert np.isnan(c).all()


@pytest.mark.parametrize("model", ["ar", "markov", "sr_inverse", "sr_linear", "sknn"])
def test_scores_equal_those_of_session_rec(real_data, model):
    sessions = pd.read_csv(real_data / "session-rec-scores/sessions.csv")
    sessions = sessions.sort_values("time_ms", kind="stable")
    within_one_day = START + pd.to_timedelta(np.arange(len(sessions)), unit="s")
    log = Log.from_frames(
        sessions.assign(reader_id=sessions["session_id"], time=within_one_day), None
    )
    every = SKNNSettings(neighbours=len(sessions), sample=len(sessions))
    extractor, stream = FeatureExtractor(None, [SessionRules(), SKNN(every)]), Stream(log.catalogue)
    stream.observe(log, [extractor])
    signal = "sknn:global" if model == "sknn" else f"rules:{model}"
    expected = pd.read_csv(real_data / "session-rec-scores/scores.csv", dtype="str")
    answers = expected[expected["model"] == model].groupby("session_so_far")
    assert len(answers) > 150
    for prefix, best in answers:
        history = log.catalogue.ids.find(prefix.split())
        batch = ask_now(stream, [-1], log).with_histories([history])
        features = extractor.score(batch, whole_catalogue(log, 1))
        scores = np.nan_to_num(features.columns((signal,))[0, 0])
        scores, theirs = scores / scores.max(), best["score"].astype(float)
        assert_close(scores[log.catalogue.ids.find(best["article_id"].tolist())], theirs)
        assert_close(np.sort(scores[scores > 0])[::-1][:10], theirs[theirs > 0])
