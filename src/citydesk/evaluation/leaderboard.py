"""Tables of a replay: every model beside trending and most read, overall and by slice."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from citydesk.data.log import Log
from citydesk.data.windows import Windows
from citydesk.evaluation.beyond import beyond_accuracy
from citydesk.evaluation.metrics import HEADLINE, accuracy, per_question
from citydesk.evaluation.questions import DIMENSIONS
from citydesk.evaluation.replay import Answers
from citydesk.evaluation.significance import mean_and_ratios, paired_difference

BASELINE, MOST_READ_TODAY = "trending", "most_read_today"
# For each baseline, the columns of its own score, and of a model's ratio to it with its interval.
RATIO_COLUMNS = {
    BASELINE: ("trending_mrr", "mrr_ratio", "ratio_low", "ratio_high"),
    MOST_READ_TODAY: ("most_read_mrr", "most_read_ratio", "most_read_low", "most_read_high"),
}


def leaderboard(
    log: Log, windows: Windows, questions: pd.DataFrame, answers: Mapping[str, Answers]
) -> pd.DataFrame:
    """One row for each protocol, window and model, over the readers who had clicked before."""
    rows = []
    counted = questions[questions["returning"]]
    for (protocol, window), asked in counted.groupby(["protocol", "window"], sort=False):
        clicked = log.before(windows.span(str(window))[1]).counted().article
        clicks = np.bincount(clicked, minlength=len(log.catalogue))
        for model, answered in answers.items():
            lists, shares = answered.lists[asked.index], asked["local_share"].to_numpy()
            rows.append(
                {"model": model, "protocol": protocol, "window": window}
                | _beside(asked, answered, answers)
                | accuracy(answered.ranks[asked.index])
                | {"retrieved": float(answered.retrieved[asked.index].mean())}
                | beyond_accuracy(lists, log.catalogue, clicks, shares)
            )
    return pd.DataFrame(rows)


def slices(questions: pd.DataFrame, answers: Mapping[str, Answers]) -> pd.DataFrame:
    """New readers are a slice of history length, and part of no other."""
    rows = []
    for dimension in DIMENSIONS:
        counted = questions[questions["returning"] | (dimension == "history_length")]
        groups = counted.groupby(["protocol", "window", dimension], observed=True)
        for (protocol, window, name), asked in groups:
            where = {"protocol": protocol, "window": window, "dimension": dimension, "slice": name}
            for model, answered in answers.items():
                hits = accuracy(answered.ranks[asked.index], (10,))
                rows.append({"model": model} | where | _beside(asked, answered, answers) | hits)
    return pd.DataFrame(rows)


def segment_gain(asked: pd.DataFrame, own: Answers, general: Answers) -> dict[str, float]:
    """A segment's expert beside the global one held to that segment, on the segment's clicks."""
    ours, theirs = (per_question(a.ranks[asked.index], HEADLINE) for a in (own, general))
    gain = paired_difference(ours, theirs, asked["reader"].to_numpy())
    means = {"questions": len(asked), "expert": float(ours.mean()), "global": float(theirs.mean())}
    return means | {
        "difference": gain.estimate,
        "low": gain.low,
        "high": gain.high,
        "p": gain.p_value,
    }


def _beside(
    asked: pd.DataFrame, answered: Answers, answers: Mapping[str, Answers]
) -> dict[str, float]:
    ours, *baselines = (
        per_question(one.ranks[asked.index], HEADLINE)
        for one in (answered, *(answers[name] for name in RATIO_COLUMNS))
    )
    own, ratios = mean_and_ratios(ours, baselines, asked["reader"].to_numpy())
    figures: dict[str, float] = {"questions": len(asked)}
    figures |= zip((HEADLINE, "mrr_low", "mrr_high"), own, strict=True)
    for columns, theirs, ratio in zip(RATIO_COLUMNS.values(), baselines, ratios, strict=True):
        figures |= zip(columns, (float(theirs.mean()), *ratio), strict=True)
    return figures
