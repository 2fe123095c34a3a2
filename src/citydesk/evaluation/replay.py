"""Live replay: play the log in time order, and ask before a sample of its clicks."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from citydesk.data.arrays import Array
from citydesk.data.log import Log
from citydesk.evaluation.metrics import ranks_of
from citydesk.fusion.features import FeatureExtractor, Features
from citydesk.fusion.fusion import Fusion
from citydesk.fusion.ranking import best_first
from citydesk.recommender.recommender import Recommender
from citydesk.stream.stream import Stream

LIST = 10  # the length of the lists that are kept, for what lies beyond accuracy


@dataclass(frozen=True)
class Answers:
    """One model's answers, by question."""

    ranks: Array
    lists: Array  # [question, LIST], with -1 in empty places
    retrieved: Array


def pick_questions(log: Log, span: tuple[int, int], most: int, seed: int = 0) -> Array:
    """Rows of the log, in order: a sample of the first reads in the span."""
    window = log.rows(span)
    present = np.zeros(log.reader.max(initial=0) + 1, bool)
    present[log.reader[window]] = True
    theirs = np.nonzero(present[log.reader[: window.stop]])[0]
    rows = theirs[log.select(theirs).first_reads() & (theirs >= window.start)]
    return np.sort(np.random.default_rng(seed).choice(rows, min(most, len(rows)), replace=False))


def sheets(
    stream: Stream, log: Log, rows: Array, extractors: Sequence[FeatureExtractor]
) -> Iterator[tuple[list[Features], Array]]:
    """Each extractor's sheets for the questions at these rows, with the rows that they answer."""
    asked = 0
    for batch in stream.play(log, rows):
        filled = [extractor.replay(batch) for extractor in extractors]
        if batch.new_day and batch.new_day.retired.any():
            for extractor in extractors:
                extractor.reread(stream)
        if count := len(batch.asked):
            yield filled, rows[asked : asked + count]
            asked += count


def lessons(log: Log, rows: Array, extractor: FeatureExtractor) -> Iterator[tuple[Features, Array]]:
    """Sheets with their targets, for a fusion to learn from."""
    stream, needed = Stream(log.catalogue.unobserved()), log.select(slice(rows.max(initial=0) + 1))
    for (features,), answered in sheets(stream, needed, rows, [extractor.fresh()]):
        yield features, log.article[answered]


def replay(
    stream: Stream, log: Log, rows: Array, models: Mapping[str, tuple[FeatureExtractor, Fusion]]
) -> dict[str, Answers]:
    """Play the whole log. Models that share a extractor share its work."""
    extractors = list(dict.fromkeys(extractor for extractor, _ in models.values()))
    none = np.empty(0), np.empty((0, LIST), np.int32), np.empty(0, bool)
    parts: dict[str, list[tuple[Array, Array, Array]]] = {name: [none] for name in models}
    for filled, answered in sheets(stream, log, rows, extractors):
        targets = log.article[answered]
        for name, (extractor, fusion) in models.items():
            features = filled[extractors.index(extractor)]
            scores, candidates = fusion.score(features), features.candidates
            lists = np.take_along_axis(candidates, best_first(scores, candidates >= 0)[:, :LIST], 1)
            retrieved = (candidates == targets[:, None]).any(1)
            parts[name].append((ranks_of(scores, candidates, targets), lists, retrieved))
    return {
        name: Answers(*map(np.concatenate, zip(*answers, strict=True)))
        for name, answers in parts.items()
    }


def replay_ranks(log: Log, rows: Array, models: Mapping[str, Recommender]) -> dict[str, Array]:
    """The targets' ranks under each model's weights, all starting from empty state."""
    ranks: dict[str, Array] = {}
    needed = log.select(slice(rows.max(initial=0) + 1))
    for context in dict.fromkeys(model.context for model in models.values()):
        alike = {
            n: (m.extractor.fresh(), m.fusion) for n, m in models.items() if m.context == context
        }
        stream = Stream(log.catalogue.unobserved())
        for name, answers in replay(stream, needed.with_context(context), rows, alike).items():
            ranks[name] = answers.ranks
    return ranks
