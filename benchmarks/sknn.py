"""SKNN's time for a question, beside the plain version that the tests compare it with.

    python benchmarks/sknn.py CLICKS.parquet [--neighbours 20] [--sample 1000]

Both learn the first 500,000 clicks. The questions come from the next 1,000 clicks whose reader has
a session under way. The plain version scores every article that its neighbours read, and so does
citydesk's, which reads out those as its candidates. It stops if any score differs.
"""

import argparse
import runpy
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from measure import Memory, Row, show

from citydesk.data.log import Log
from citydesk.data.tables import DAY
from citydesk.experts.settings import SKNNSettings
from citydesk.experts.sknn import SKNN
from citydesk.fusion.features import FeatureExtractor
from citydesk.stream.stream import MOST_QUESTIONS, Stream

PLAIN = Path(__file__).parents[1] / "tests" / "core" / "plain.py"
CLICKS, QUESTIONS, REPEATS = 500_000, 1_000, 3
MANNERS = {"one at a time": 1, "in batches, as in replay": MOST_QUESTIONS}


def fastest(call):
    """Its result, and the least CPU time that it took."""
    times = []
    for _ in range(REPEATS):
        started = time.thread_time()
        result = call()
        times.append(time.thread_time() - started)
    return result, min(times)


def ask_plain(train, later, settings):
    plain = runpy.run_path(str(PLAIN))["PlainSKNN"](settings.neighbours, settings.sample)
    for session, article in zip(sessions(train), train.article.tolist(), strict=True):
        plain.observe(session, article)
    asked = [session for session in sessions(later) if session in plain.articles_of][:QUESTIONS]
    answers, seconds = fastest(lambda: [plain.scores(plain.articles_of[s], s) for s in asked])
    return np.array([reader for reader, _ in asked], np.int32), answers, seconds


def sessions(log):
    return zip(log.reader.tolist(), (log.time // DAY).tolist(), strict=True)


def ask_ours(train, readers, answers, settings):
    sknn, stream = SKNN(settings), Stream.before(train)
    stream.observe(train, [FeatureExtractor(None, [sknn])])
    candidates = np.full((len(answers), max(map(len, answers))), -1, np.int32)
    expected = np.full(candidates.shape, np.nan)
    for row, answer in enumerate(answers):
        candidates[row, : len(answer)], expected[row, : len(answer)] = [*answer], [*answer.values()]
    now, context = np.full(len(readers), train.time[-1] + 1), train.context[: len(readers)]
    scores = np.empty((1, *candidates.shape), np.float32)

    def ask(step):
        for start in range(0, len(readers), step):
            some = np.s_[start : start + step]
            batch = stream.ask(readers[some], now[some], context[some])
            sknn.replay(batch, candidates[some], scores[:, some])

    for manner, step in MANNERS.items():
        scores.fill(0)
        _, seconds = fastest(partial(ask, step))
        np.testing.assert_allclose(scores[0], expected, rtol=1e-5)
        yield manner, seconds


def rows(clicks, settings):
    log = Log.from_frames(clicks, None)
    log = log.select(log.first_reads())
    fitted = min(CLICKS, len(log) * 9 // 10)
    train, later = log.select(np.s_[:fitted]), log.select(np.s_[fitted:])
    with Memory() as memory:
        readers, answers, plain = ask_plain(train, later, settings)
    work, each = f"SKNN on {fitted:,} clicks", 1e6 / len(readers)
    yield Row(f"{work}: plain", f"{plain * each:,.0f} µs a question", memory.peak_mb())
    with Memory() as memory:
        timings = dict(ask_ours(train, readers, answers, settings))
    for manner, ours in timings.items():
        figure = f"{ours * each:,.0f} µs a question: {plain / ours:.0f} times faster"
        yield Row(f"{work}: citydesk, {manner}", figure, memory.peak_mb())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("clicks", type=Path)
    for name, default in SKNNSettings():
        parser.add_argument(f"--{name}", type=int, default=default)
    args = vars(parser.parse_args())
    show(rows(pd.read_parquet(args.pop("clicks")), SKNNSettings(**args)))
