"""Replay: play the log in time order, and ask before a sample of its clicks."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from citydesk.data.arrays import Array
from citydesk.data.log import Log
from citydesk.evaluation.metrics import ranks_of
from citydesk.evaluation.repeats import Batches, listed_scores
from citydesk.fusion.examples import TrainingExamples
from citydesk.fusion.features import FeatureExtractor, Features
from citydesk.fusion.ranking import best_first
from citydesk.recommender.ranker import Ranker
from citydesk.stream.stream import Consumer, Stream

LIST = 10  # the length of the lists that are kept, for what lies beyond accuracy


@dataclass(frozen=True)
class Answers:
    """One model's answers, by question."""

    ranks: Array
    lists: Array  # [question, LIST], padded with -1
    retrieved: Array


def pick_questions(log: Log, span: tuple[int, int], most: int, seed: int = 0) -> Array:
    """Rows of the log, in order: a sample of the first reads in the span."""
    window = log.rows(span)
    present = np.zeros(log.reader.max(initial=0) + 1, bool)
    present[log.reader[window]] = True
    theirs = np.nonzero(present[log.reader[: window.stop]])[0]
    rows = theirs[log.select(theirs).first_reads() & (theirs >= window.start)]
    return np.sort(np.random.default_rng(seed).choice(rows, min(most, len(rows)), replace=False))


def play_log(
    stream: Stream, log: Log, consumers: Sequence[Consumer], rows: Array
) -> Iterator[tuple[Array, list[Any]]]:
    """`stream.play`, for a stream that has seen no click, without a second copy of the log."""
    stream.histories.borrow(log)
    return stream.play(log, consumers, rows)


def features_at(
    log: Log, rows: Array, extractor: FeatureExtractor
) -> Iterator[tuple[Features, Array]]:
    """The features and the targets of the questions at these rows, starting from empty state."""
    needed = log.select(slice(rows.max(initial=0) + 1))
    for answered, (features,) in play_log(Stream.before(log), needed, [extractor.fresh()], rows):
        yield features, log.article[answered]


def training_examples(
    log: Log, span: tuple[int, int], extractor: FeatureExtractor, seed: int = 0
) -> TrainingExamples:
    def sample(most: int) -> Iterator[tuple[Features, Array]]:
        return features_at(log, pick_questions(log, span, most, seed), extractor)

    return TrainingExamples(extractor.signals, len(log.time[log.rows(span)]), sample)


def replay(
    stream: Stream, log: Log, rows: Array, rankers: Mapping[str, Ranker]
) -> dict[str, Answers]:
    """Play the whole log to a new stream. Rankers that share an extractor share its work."""
    extractors = list(dict.fromkeys(ranker.extractor for ranker in rankers.values()))
    none = np.empty(0), np.empty((0, LIST), np.int32), np.empty(0, bool)
    parts: dict[str, list[tuple[Array, Array, Array]]] = {name: [none] for name in rankers}
    for answered, (*extracted, batch) in play_log(stream, log, [*extractors, Batches()], rows):
        targets = log.article[answered]
        for name, ranker in rankers.items():
            features = extracted[extractors.index(ranker.extractor)]
            scores, candidates = listed_scores(ranker, features, batch), features.candidates
            lists = np.take_along_axis(candidates, best_first(scores, candidates >= 0)[:, :LIST], 1)
            retrieved = (candidates == targets[:, None]).any(1)
            parts[name].append((ranks_of(scores, candidates, targets), lists, retrieved))
    return {
        name: Answers(*map(np.concatenate, zip(*answers, strict=True)))
        for name, answers in parts.items()
    }


def replay_ranks(log: Log, rows: Array, rankers: Mapping[str, Ranker]) -> dict[str, Array]:
    """The targets' ranks under each ranker's weights, all starting from empty state."""
    wanted = [name for one in rankers.values() for name in one.extractor.context or ()]
    context = tuple(dict.fromkeys([*log.context_columns, *wanted]))
    needed = log.select(slice(rows.max(initial=0) + 1)).with_context(context)
    fresh = {name: ranker.fresh() for name, ranker in rankers.items()}
    return {n: one.ranks for n, one in replay(Stream.before(needed), needed, rows, fresh).items()}
