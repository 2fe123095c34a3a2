"""What each family of experts and signals is worth, and how the gated ranker ages.

    python benchmarks/ablation.py CLICKS.parquet ARTICLES.parquet --until "2017-10-07 03:00"

Trains with the default settings on the clicks before --until, once whole and once without each
family, and replays the first, third and fifth day after it. Only the state moves on.
"""

import argparse
from typing import get_args

import numpy as np
import pandas as pd

from citydesk.data.catalogue import LOCAL
from citydesk.data.log import Log
from citydesk.data.segments import plan_segments
from citydesk.data.tables import DAY
from citydesk.data.windows import cut_windows
from citydesk.evaluation.metrics import per_question
from citydesk.evaluation.replay import pick_questions, replay
from citydesk.evaluation.significance import paired_ratio
from citydesk.evaluation.training_examples import training_examples
from citydesk.experts.sasrec.training import fit_sasrec, keep_helpful_heads
from citydesk.experts.trending import HALF_LIVES
from citydesk.fusion.features import FeatureExtractor
from citydesk.fusion.fusion import Training
from citydesk.fusion.gated import Gated
from citydesk.fusion.settings import Family
from citydesk.project.params import Params
from citydesk.recommender.kinds import live_experts
from citydesk.recommender.ranker import About, Ranker, trending
from citydesk.stream.retrieval import Retriever
from citydesk.stream.stream import Stream

DAYS, QUESTIONS = (1, 3, 5), 15_000


def train(log, windows, params):
    """A ranker for each variant. They share the work of scoring."""
    past = log.before(windows.fusion)
    heads = tuple(plan_segments(past, params.segments).kept)[1:]
    trunk = fit_sasrec(past, params.experts.sasrec, heads=heads)
    trunk = keep_helpful_heads(trunk, log.select(log.rows(windows.span("fusion"))))

    def extractor(*without):
        return FeatureExtractor(Retriever(), live_experts(trunk, log.context_columns, without))

    def ranker(*without):
        examples = training_examples(
            log, windows.span("fusion"), extractor(*without), earlier_too=True
        )
        return Ranker(
            whole, Gated.fit(examples, Training(params.fusion.gated)), About(fusion="gated")
        )

    whole = extractor()
    return {"nothing": ranker()} | {family: ranker(family) for family in get_args(Family)}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("clicks")
    parser.add_argument("articles")
    parser.add_argument("--until", required=True, help="UTC")
    arguments, params = parser.parse_args(), Params()
    clicks, until = pd.read_parquet(arguments.clicks), pd.Timestamp(arguments.until, tz="UTC")
    log = Log.from_frames(clicks, pd.read_parquet(arguments.articles), params.experts.context)
    windows = cut_windows(clicks[clicks["time"] < until], params.windows)
    rankers = train(log, windows, params)

    spans = [(windows.end + (day - 1) * DAY, windows.end + day * DAY) for day in DAYS]
    rows = np.concatenate([pick_questions(log, span, QUESTIONS) for span in spans])
    rows = rows[log.returning()[rows]]
    baselines = {half_life: trending(half_life) for half_life in HALF_LIVES}
    answers = replay(Stream.before(log), log, rows, rankers | baselines)
    mrr = {name: per_question(answered.ranks, "mrr_at_10") for name, answered in answers.items()}

    day = (log.time[rows] - windows.end) // DAY + 1
    groups = [day == one for one in DAYS] + [log.catalogue.locality[log.article[rows]] == LOCAL]
    print("| Left out | Day 1 | Day 3 | Day 5 | Local articles | Change in MRR@10 (95% interval) |")
    print("|---|---|---|---|---|---|")
    for name in rankers:
        ratios = [mrr[name][g].mean() / max(mrr[h][g].mean() for h in HALF_LIVES) for g in groups]
        change, low, high, _ = (
            np.array(paired_ratio(mrr[name], mrr["nothing"], log.reader[rows])) - 1
        )
        cells = [name, *(f"{r:.3f}" for r in ratios), f"{change:+.1%} ({low:+.1%} to {high:+.1%})"]
        print("|", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
