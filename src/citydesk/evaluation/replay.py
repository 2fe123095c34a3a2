"""Replay: play the log in time order, and ask about a sample of its clicks.

A question is the row of the click that answers it. It is asked just before that click, unless
`pages` gives it the row of an earlier one: then it is asked as that click's page loads.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from citydesk.data.arrays import Array
from citydesk.data.log import Log
from citydesk.evaluation.metrics import ranks_of
from citydesk.evaluation.repeats import PassThrough, listed_scores
from citydesk.fusion.features import FeatureExtractor, Features
from citydesk.fusion.ranking import best_first
from citydesk.recommender.ranker import Ranker
from citydesk.stream.events import VISIT_GAP
from citydesk.stream.stream import NO_QUESTIONS, Consumer, Stream

AT_CLICK = -1  # among `pages`
LIST = 10  # the length of the lists that are kept, for what lies beyond accuracy


@dataclass(frozen=True)
class Answers:
    """One model's answers, by question."""

    ranks: Array
    lists: Array  # [question, LIST], padded with -1
    retrieved: Array


def pick_questions(
    log: Log, span: tuple[int, int], most: int, seed: int = 0, *, from_box_too: bool = False
) -> Array:
    """Rows of the log, in order: a sample of the first reads in the span.

    One that came from a box favours the model that drew the box, so it is only for training.
    """
    window = log.rows(span)
    rows = _first_reads_of(log, np.arange(window.start, window.stop))
    rows = rows[(rows >= window.start) & ~log.history_only[rows]]
    rows = rows if from_box_too else rows[~log.from_box[rows]]
    return np.sort(np.random.default_rng(seed).choice(rows, min(most, len(rows)), replace=False))


def _first_reads_of(log: Log, rows: Array) -> Array:
    """Those of the rows' readers, up to the last of the rows."""
    present = np.zeros(log.reader.max(initial=0) + 1, bool)
    present[log.reader[rows]] = True
    theirs = np.flatnonzero(present[log.reader[: rows.max(initial=-1) + 1]])
    return theirs[log.select(theirs).first_reads()]


def at_both_moments(log: Log, rows: Array, since: int) -> tuple[Array, Array]:
    """The rows and pages of these clicks' questions: at the click, and where a box would ask.

    That is on the page of the reader's previous read, if it is of the same visit and not too early.
    """
    theirs = _first_reads_of(log, rows)
    theirs = theirs[log.reader[theirs].argsort(kind="stable")]
    page, row = theirs[:-1], theirs[1:]
    gap = log.time[row] - log.time[page]
    follows = (log.reader[row] == log.reader[page]) & (gap > 0) & (gap <= VISIT_GAP)
    follows &= np.isin(row, rows) & (log.time[page] >= since)
    return np.append(rows, row[follows]), np.append(np.full(len(rows), AT_CLICK), page[follows])


def play_log(
    stream: Stream, log: Log, consumers: Sequence[Consumer], rows: Array, pages: Array | None = None
) -> Iterator[tuple[Array, list[Any]]]:
    """`stream.play` for a stream that has seen no click. Yields positions among the questions."""
    stream.histories.borrow(log)
    pages = np.full(len(rows), AT_CLICK) if pages is None else pages
    after = pages != AT_CLICK
    asked = np.where(after, pages, rows)
    order = (log.time[asked] + after).argsort(kind="stable")
    for some, answers in stream.play(log, consumers, asked[order], after[order]):
        yield order[some], answers


def features_at(
    log: Log, rows: Array, extractor: FeatureExtractor, pages: Array | None = None
) -> Iterator[tuple[Features, Array]]:
    """The questions' features and targets in time order, starting from empty state."""
    needed, fresh = log.select(slice(rows.max(initial=0) + 1)), extractor.fresh()
    for answered, (features,) in play_log(Stream.before(log), needed, [fresh], rows, pages):
        yield features, log.article[rows[answered]]


def replay(
    stream: Stream, log: Log, rows: Array, rankers: Mapping[str, Ranker], pages: Array | None = None
) -> dict[str, Answers]:
    """Play the whole log to a new stream. Rankers that share an extractor share its work."""
    extractors = list(dict.fromkeys(ranker.extractor for ranker in rankers.values()))
    none = np.empty(0), np.empty((0, LIST), np.int32), np.empty(0, bool)
    parts: dict[str, list[tuple[Array, Array, Array]]] = {name: [none] for name in rankers}
    order, consumers = [NO_QUESTIONS], list[Consumer]([*extractors, PassThrough()])
    for answered, (*extracted, batch) in play_log(stream, log, consumers, rows, pages):
        targets = log.article[rows[answered]]
        order.append(answered)
        for name, ranker in rankers.items():
            features = extracted[extractors.index(ranker.extractor)]
            scores, candidates = listed_scores(ranker, features, batch), features.candidates
            lists = np.take_along_axis(candidates, best_first(scores, candidates >= 0)[:, :LIST], 1)
            retrieved = (candidates == targets[:, None]).any(1)
            parts[name].append((ranks_of(scores, candidates, targets), lists, retrieved))
    as_given = np.concatenate(order).argsort()
    return {
        name: Answers(*(np.concatenate(part)[as_given] for part in zip(*answers, strict=True)))
        for name, answers in parts.items()
    }


def replay_ranks(
    log: Log, rows: Array, rankers: Mapping[str, Ranker], pages: Array | None = None
) -> dict[str, Array]:
    """The targets' ranks under each ranker's weights, all starting from empty state."""
    wanted = [name for one in rankers.values() for name in one.extractor.context or ()]
    context = tuple(dict.fromkeys([*log.context_columns, *wanted]))
    needed = log.select(slice(rows.max(initial=0) + 1)).with_context(context)
    fresh = {name: ranker.fresh() for name, ranker in rankers.items()}
    answers = replay(Stream.before(needed), needed, rows, fresh, pages)
    return {name: answered.ranks for name, answered in answers.items()}
