"""What both studies share: the cap on a log, the paired tests, and the tables that they return."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from citydesk.data.arrays import Array
from citydesk.data.log import Log
from citydesk.evaluation.metrics import per_question
from citydesk.evaluation.significance import Interval, holm, paired_difference

LEVEL = 0.05  # of a corrected p-value


class StudyResults(NamedTuple):
    """No cell of either table is empty. What could not be measured has a note instead."""

    results: pd.DataFrame  # a row for each model and setting
    comparisons: pd.DataFrame  # the paired tests, corrected for their number
    notes: list[str]


def newest(log: Log, most: int) -> tuple[Log, list[str]]:
    note = f"The log has {len(log):,} clicks, and the study uses the newest {most:,}."
    return log.select(slice(-most, None)), [note] * (len(log) > most)


def paired_test(ranks: Array, baseline: Array, readers: Array, metric: str) -> Interval:
    return paired_difference(per_question(ranks, metric), per_question(baseline, metric), readers)


def gain_columns(ranks: Array, baseline: Array, readers: Array, metric: str) -> dict[str, float]:
    gain = paired_test(ranks, baseline, readers, metric)
    return {f"{metric}_difference": gain.estimate, "low": gain.low, "high": gain.high}


def comparison_table(rows: Iterable[tuple], columns: Sequence[str]) -> pd.DataFrame:
    """Each row holds these columns, and then a paired test."""
    table = pd.DataFrame(rows, columns=[*columns, "difference", "low", "high", "p_value"])
    return table.assign(p_corrected=holm(table["p_value"].to_numpy()))


def verdicts(comparisons: pd.DataFrame, gain: str, loss: str) -> Array:
    direction = np.where(comparisons["difference"] > 0, gain, loss)
    return np.where(comparisons["p_corrected"] < LEVEL, direction, "cannot tell")
