"""Fit one fusion on its held-out questions, and let it answer the test."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from citydesk.data.arrays import Array
from citydesk.data.catalogue import Catalogue
from citydesk.data.segments import GLOBAL
from citydesk.experts.expert import Expert
from citydesk.fusion.examples import FEWEST_QUESTIONS, TrainingExamples
from citydesk.fusion.features import FeatureExtractor, Features
from citydesk.fusion.fusion import Fusion, MeanRank, Training
from citydesk.fusion.gated import Gated
from citydesk.fusion.mlp import MLP
from citydesk.fusion.settings import GatedSettings, MLPSettings
from citydesk.studies.fusion.entries import NEARBY, Entry
from citydesk.studies.fusion.experts import Experts, Name
from citydesk.studies.fusion.protocols import Split
from citydesk.studies.settings import FusionStudySettings
from citydesk.studies.shortlists import Shortlist, merged

CHUNK = 250  # questions in a features
# Smaller and more restrained than the pipeline's, since a reader gives it only one question.
GATED = GatedSettings(width=32, epochs=4, learning_rate=0.004, weight_decay=1.0)
# With fewer questions a gated ranker is noisy, so several are averaged.
ENOUGH_QUESTIONS, MOST_NETWORKS = 5000, 3


@dataclass(frozen=True)
class Arena:
    split: Split
    experts: Experts
    catalogues: dict[str, Catalogue]  # by labelling, as the training clicks left it
    signals: dict[str, list[Expert]]  # by family
    drawn: Array  # by question: the target and its sampled negatives
    sampled: bool  # whether those are the candidates, in place of the whole catalogue
    settings: FusionStudySettings
    seed: int
    device: str


def fuse(arena: Arena, entry: Entry) -> Shortlist | None:
    """None if too few of the held-out targets are known to its experts."""
    fusions = _fit(arena, entry)
    if not fusions:
        return None
    shortlist = Shortlist.empty(arena.split.test.stop)
    for rows, features in _sheets(arena, entry, arena.split.test, arena.sampled):
        shortlist.fill(
            rows, features.candidates, np.mean([one.score(features) for one in fusions], 0)
        )
    return shortlist


def alone(arena: Arena, name: Name) -> Shortlist:
    opinions, test = arena.experts[name], arena.split.test
    if not arena.sampled:
        return Shortlist(*(part[test] for part in opinions.shortlist))
    shortlist = Shortlist.empty(test.stop)
    shortlist.fill(test, arena.drawn[test], opinions.of(test, arena.drawn[test]))
    return shortlist


def _fit(arena: Arena, entry: Entry) -> Sequence[Fusion]:
    signals, split = tuple(_columns(entry)), arena.split
    if entry.method == "mean_rank":
        return [MeanRank(signals)]
    # The paper's MLP learns from sampled negatives, the gated ranker from what it will rank.
    sheets = _sheets(arena, entry, split.fusion, arena.sampled or entry.method == "mlp")
    pairs = [(features, split.questions.target[rows]) for rows, features in sheets]
    solvable = sum((features.candidates == targets[:, None]).sum() for features, targets in pairs)
    if solvable < FEWEST_QUESTIONS:
        return []
    examples = TrainingExamples.of(pairs)
    if entry.method == "mlp":
        training = Training(MLPSettings(), arena.seed, arena.device)
        return [MLP.fit(replace(examples, signals=signals), training)]
    seeds = range(arena.seed, arena.seed + np.clip(ENOUGH_QUESTIONS // solvable, 1, MOST_NETWORKS))
    return [Gated.fit(examples, Training(GATED, seed, arena.device)) for seed in seeds]


def _columns(entry: Entry) -> dict[str, list[Name]]:
    """The paper gives each expert a column.

    For the gated ranker, experts that share no article share one, so that a few questions can teach
    it what to make of them all.
    """
    columns = defaultdict(list)
    for name in entry.experts:
        level = "/".join(axis for axis, value in name.segment._asdict().items() if value)
        columns[f"{name.family}:{level if entry.method == 'gated' else name.segment}"].append(name)
    return columns


def _sheets(
    arena: Arena, entry: Entry, span: slice, drawn: bool
) -> Iterator[tuple[slice, Features]]:
    columns = _columns(entry)
    extractor = FeatureExtractor(
        None, [one for family in entry.signals for one in arena.signals[family]]
    )
    may_abstain = np.array([names[0] not in NEARBY for names in columns.values()])
    opinions = tuple(np.array(list(columns))[may_abstain].tolist())
    for start in range(span.start, span.stop, CHUNK):
        rows = slice(start, min(start + CHUNK, span.stop))
        candidates = arena.drawn[rows] if drawn else _retrieved(arena, entry, rows)
        scores = np.full((len(columns), *candidates.shape), np.nan, np.float32)
        for column, names in zip(scores, columns.values(), strict=True):
            for name in names:
                np.fmax(column, arena.experts[name].of(rows, candidates), out=column)
        # Among sampled articles the target could stand out by being the one that nobody knows.
        candidates = np.where(np.isnan(scores[may_abstain]).all(0) & drawn, -1, candidates)
        batch = arena.split.questions.select(rows).batch(arena.catalogues[entry.labels])
        features = extractor.score(batch, candidates)
        signals, scores = (*columns, *features.signals), np.concatenate([scores, features.scores])
        yield rows, replace(features, signals=signals, nullable=opinions, scores=scores)


def _retrieved(arena: Arena, entry: Entry, rows: slice) -> Array:
    """The best of its experts' rankings of the whole catalogue. A target outside them is a miss."""
    gated = entry.method == "gated"
    names = [name for name in entry.experts if name.segment == GLOBAL or not gated]
    lists = [arena.experts[name].shortlist.articles[rows] for name in names]
    return merged([one for one in lists if len(one)], arena.settings.candidates if gated else None)
