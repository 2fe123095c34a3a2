"""Replay a trained model on clicks that came after its whole log, beside trending.

    python benchmarks/holdout.py BUNDLE CLICKS.parquet ARTICLES.parquet

Trending takes whichever half-life does best on these very questions.
"""

import argparse

import pandas as pd

from citydesk.data.log import Log
from citydesk.data.tables import NEVER
from citydesk.evaluation.leaderboard import slices
from citydesk.evaluation.metrics import accuracy, per_question
from citydesk.evaluation.questions import describe_questions
from citydesk.evaluation.replay import at_both_moments, pick_questions, replay
from citydesk.evaluation.significance import paired_ratio
from citydesk.experts.trending import HALF_LIVES
from citydesk.recommender.bundle import load_bundle
from citydesk.recommender.ranker import trending
from citydesk.stream.stream import Stream

COLUMNS = ["dimension", "slice", "questions", "mrr_at_10", "mrr_ratio", "ratio_low", "ratio_high"]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in ("bundle", "clicks", "articles"):
        parser.add_argument(name)
    parser.add_argument("--questions", type=int, default=20_000)
    parser.add_argument("--since", help="UTC. By default, the end of the model's log")
    arguments = parser.parse_args()
    model = load_bundle(arguments.bundle)
    log = Log.from_frames(
        *map(pd.read_parquet, (arguments.clicks, arguments.articles)), model.context
    )
    since = max(model.as_of + 1, pd.Timestamp(arguments.since or 0, tz="UTC").value // 1000)
    rows = pick_questions(log, (since, NEVER), arguments.questions)
    rows, pages = at_both_moments(log, rows, since)
    questions = describe_questions(log, rows, pages).assign(window="later")
    rankers = {half_life: trending(half_life) for half_life in HALF_LIVES}
    rankers["model"] = model.ranker().fresh()
    answers = replay(Stream.before(log), log, rows, rankers, pages)
    for protocol, own in questions.groupby("protocol"):
        print(f"\n{protocol}")
        report(own, answers)


def report(questions, answers):
    asked = questions.index[questions["returning"]]
    mrr = {name: per_question(a.ranks[asked], "mrr_at_10") for name, a in answers.items()}
    best = max(HALF_LIVES, key=lambda half_life: mrr[half_life].mean())
    print(f"{len(asked):,} questions; trending's half-life is {best:g} minutes")
    for name in ("model", best, 1440.0):
        figures = accuracy(answers[name].ranks[asked], (1, 10))
        print(
            name,
            pd.Series(figures | {"retrieved": answers[name].retrieved[asked].mean()})
            .round(4)
            .to_dict(),
        )
    ratio = paired_ratio(mrr["model"], mrr[best], questions["reader"][asked].to_numpy())
    print(f"MRR@10 over trending's: {ratio.estimate:.3f} ({ratio.low:.3f} to {ratio.high:.3f})")
    named = {"model": "model", "trending": best, "most_read_today": 1440.0}
    table = slices(questions, {name: answers[key] for name, key in named.items()})
    shown = table.query("model == 'model' and dimension != 'segment'")
    print(shown[COLUMNS].round(3).to_string(index=False))


if __name__ == "__main__":
    main()
