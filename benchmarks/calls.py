"""Time what users call in a trained project: the Python calls, then the commands.

    python benchmarks/calls.py PROJECT [--only python|commands]

The commands run in a copy, so the project is left as it was. champion.py times `init` and the
stages, and serve.py the HTTP calls.
"""

import argparse
import shutil
import statistics
import tempfile
import time
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
from measure import CITYDESK, Memory, Row, Run, command_row, duration, show
from memory import again
from startup import COMMANDS, REPEATS

import citydesk
from citydesk.data.log import Log
from citydesk.data.tables import timestamp
from citydesk.evaluation.replay import pick_questions, replay_ranks
from citydesk.networks import one_thread
from citydesk.project.folder import Project

SINGLES, MANY, QUESTIONS, MILLION = 2_000, 20_000, 100_000, 1_000_000


def timed(call):
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def once(work, call, count=None, unit=None):
    with Memory() as memory:
        seconds = timed(call)
    rate = f": {count / seconds:,.0f} {unit} a second" if count else ""
    return Row(work, duration(seconds) + rate, memory.peak_mb())


def each(work, call, inputs):
    times = [timed(lambda one=one: call(one)) for one in inputs]
    median, slow = statistics.median(times), np.quantile(times, 0.99)
    return Row(work, f"median {duration(median)}, 99th percentile {duration(slow)}")


def python_rows(project):
    with chdir(project.root):
        model = citydesk.load()
    clicks, articles = pd.read_parquet(project.clicks), pd.read_parquet(project.articles)
    readers = clicks["reader_id"].tail(SINGLES).tolist()  # as in traffic, keen readers recur
    yield each("recommend", model.recommend, readers)
    yield each("recommend, explained", lambda r: model.recommend(r, explain=True), readers[:200])
    some = model.reader_ids[:: -(-len(model.reader_ids) // MANY)]
    work = f"recommend_many, {len(some):,} readers"
    yield once(work, lambda: model.recommend_many(some), len(some), "lists")
    yield replay_row(model, clicks, articles)
    yield from update_rows(model, clicks, articles)


def replay_row(model, clicks, articles):
    """The whole log from empty state. The time includes taking in every click."""
    log = Log.from_frames(clicks, articles, model.context)
    asked = pick_questions(log, (model.about.fitted_until, log.time[-1] + 1), QUESTIONS)
    work = f"replay, {len(asked):,} questions among {len(log):,} clicks"
    with one_thread():
        return once(
            work, lambda: replay_ranks(log, asked, {"": model.ranker()}), len(asked), "questions"
        )


def update_rows(model, clicks, articles):
    """The log happens again under fresh ids, as often as it takes to make a million clicks."""
    span = timestamp(model.newest + 1) - clicks["time"].iloc[0]
    rounds = range(1, -(-(MILLION + SINGLES) // len(clicks)) + 1)
    news = pd.concat([again(articles, f"{n}-", n * span) for n in rounds])
    later = pd.concat([again(clicks[: MILLION + SINGLES], f"{n}-", n * span) for n in rounds])
    yield each("add_articles, one", model.add_articles, [news[n : n + 1] for n in range(200)])
    yield once(f"add_articles, {len(news) - 200:,}", lambda: model.add_articles(news[200:]))
    yield once("observe, a million", lambda: model.observe(later[:MILLION]), MILLION, "clicks")
    singles = [later[n : n + 1] for n in range(MILLION, MILLION + SINGLES)]
    yield each("observe, one click", model.observe, singles)


def command_rows(project):
    with tempfile.TemporaryDirectory() as folder:
        copy = Project(shutil.copytree(project.root, Path(folder, "copy"), symlinks=True))
        Run([CITYDESK, "run"], copy.root)  # DVC and MLflow note the move
        for work, command in COMMANDS.items():
            yield command_row(work, command, copy.root, REPEATS)
        reader = pd.read_parquet(copy.clicks, columns=["reader_id"])["reader_id"].iloc[-1]
        commands = {
            "recommend READER": ["recommend", reader],
            "recommend --all": ["recommend", "--all"],
            "inspect, the project's log": ["inspect", copy.clicks],
            "label, the project's articles": ["label", copy.articles, "--out", "labelled.csv"],
            "rules": ["rules"],
            "report": ["report"],
            "models list": ["models", "list"],
            "models compare": ["models", "compare", "champion", "1"],
            "models promote": ["models", "promote", "1"],
            "tune --trials 2": ["tune", "--trials", "2"],
        }
        for work, arguments in commands.items():
            yield command_row(f"citydesk {work}", [CITYDESK, *arguments], copy.root)


PARTS = {"python": python_rows, "commands": command_rows}


def rows(folder, parts=tuple(PARTS)):
    for part in parts:
        yield from PARTS[part](Project.find(folder.resolve()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("project", type=Path)
    parser.add_argument("--only", choices=PARTS)
    args = parser.parse_args()
    show(rows(args.project, [args.only] if args.only else PARTS))
