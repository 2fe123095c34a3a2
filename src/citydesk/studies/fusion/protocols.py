"""The ways to hold clicks out for the 2025 paper, which does not say which it used."""

from dataclasses import dataclass

import numpy as np

from citydesk.data.arrays import Array
from citydesk.data.log import Log
from citydesk.errors import CitydeskError
from citydesk.studies.questions import Questions, at_most
from citydesk.studies.settings import FusionStudySettings

FEWEST_QUESTIONS = 20
VALIDATING_READERS = 0.2
TIME_CUTS = (0.90, 0.94, 0.95)  # shares of the clicks before the fusion, validation and test


@dataclass(frozen=True)
class DataSplit:
    train: Log  # all that any expert learns from
    questions: Questions
    test: Array  # rows of the questions, in this order
    validation: Array
    fusion: Array


def last_click(log: Log, settings: FusionStudySettings, seed: int) -> DataSplit:
    """The click before the last trains the fusion for some readers, and validates for others."""
    by_reader = log.reader.argsort(kind="stable")
    ends = np.flatnonzero(np.diff(log.reader[by_reader], append=-1))
    returning = log.returning()
    ends = ends[returning[by_reader[ends]]]
    last, before = by_reader[ends], by_reader[ends - 1]
    before = np.random.default_rng(seed).permutation(before[returning[before]])
    validation, fusion = np.split(before, [int(len(before) * VALIDATING_READERS)])
    asked = _sampled("last_click", (last, validation, fusion), settings, seed)
    withheld = np.zeros(len(log), bool)
    withheld[np.concatenate([last, *asked])] = True
    return _split(log, log.select(~withheld), asked)


def time_split(log: Log, settings: FusionStudySettings, seed: int) -> DataSplit:
    """Experts stop learning at one moment. Fusion, validation and test follow, in that order."""
    cuts = log.time[(np.array(TIME_CUTS) * len(log)).astype(int)]
    rows = np.flatnonzero(log.returning())
    _, fusion, validation, test = np.split(rows, log.time[rows].searchsorted(cuts))
    asked = _sampled("time_split", (test, validation, fusion), settings, seed)
    return _split(log, log.before(cuts[0]), asked)


SPLITS = {"last_click": last_click, "time_split": time_split}
SPLIT_OF = {"last_click": "last_click", "sampled": "last_click", "time_split": "time_split"}


def with_negatives(questions: Questions, articles: Array, negatives: int, seed: int) -> Array:
    """[question, position]: the target, then an even draw of other unread articles (-1 pads)."""
    random, rows = np.random.default_rng(seed), []
    for target, past in zip(questions.target, questions.read().tolil().rows, strict=True):
        read = {target, *past}
        drawn = random.choice(articles, min(negatives + len(read), len(articles)), False)
        unread = [article for article in drawn.tolist() if article not in read]
        rows.append([target, *(unread + [-1] * negatives)[:negatives]])
    return np.array(rows, np.int32)


def _sampled(
    protocol: str, parts: tuple[Array, ...], settings: FusionStudySettings, seed: int
) -> list[Array]:
    most = dict.fromkeys(("test", "validation"), settings.questions)
    most["fusion"] = settings.fusion_questions
    for name, rows in zip(most, parts, strict=True):
        if len(rows) < FEWEST_QUESTIONS:
            raise CitydeskError(
                f"Under {protocol} this log has {len(rows)} {name} questions, and the study needs "
                f"{FEWEST_QUESTIONS}. Use a longer log, with ids that stay the same for a reader."
            )
    return [at_most(rows, most[name], seed) for name, rows in zip(most, parts, strict=True)]


def _split(log: Log, train: Log, asked: list[Array]) -> DataSplit:
    rows, ends = np.concatenate(asked), np.cumsum([len(part) for part in asked])
    return DataSplit(train, Questions.at(log, rows), *np.split(np.arange(len(rows)), ends[:-1]))
