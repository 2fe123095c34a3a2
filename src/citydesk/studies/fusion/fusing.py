"""Fit one fusion on its held-out questions, and let it answer the test."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from citydesk.data.arrays import Array
from citydesk.data.segments import GLOBAL
from citydesk.experts.expert import Expert
from citydesk.fusion.examples import FEWEST_QUESTIONS, TrainingExamples
from citydesk.fusion.features import FeatureExtractor, Features
from citydesk.fusion.fusion import Fusion, MeanRank, Training
from citydesk.fusion.gated import Gated
from citydesk.fusion.mlp import MLP
from citydesk.fusion.settings import GatedSettings, MLPSettings
from citydesk.studies.fusion.experts import NEARBY, Experiment, ExpertKey, ExpertScores
from citydesk.studies.fusion.variants import Variant
from citydesk.studies.top_k import TopK, chunks, merged

CHUNK = 250  # questions that are scored together
ENOUGH_QUESTIONS, MOST_NETWORKS = 5000, 3  # with fewer a network is noisy, so several are averaged
SETTINGS = {
    MLP: MLPSettings(),
    # Smaller and more restrained than the pipeline's, since a reader gives it only one question.
    Gated: GatedSettings(
        candidates=10**6, width=32, epochs=4, learning_rate=0.004, weight_decay=1.0
    ),
}
# As in the paper, these have a column for each expert, learn from sampled negatives, and rank
# every expert's best. Any other learns from what it will rank: the global models' best.
AS_PUBLISHED = (MeanRank, MLP)


class FusionInputs(NamedTuple):
    experiment: Experiment
    experts: ExpertScores
    signals: dict[str, list[Expert]]  # by family
    drawn: Array  # by question: the target and its sampled negatives
    sampled: bool  # whether those are the candidates, in place of the whole catalogue


def rank_fused(inputs: FusionInputs, variant: Variant) -> TopK | None:
    """None if too few of the held-out targets are known to its experts."""
    if not (fusions := _fit(inputs, variant)):
        return None
    test = inputs.experiment.split.test
    top = TopK.empty(len(test))
    for rows, features in _features(inputs, variant, test, inputs.sampled):
        top.fill(rows, features.candidates, np.mean([one.score(features) for one in fusions], 0))
    return top


def rank_alone(inputs: FusionInputs, key: ExpertKey) -> TopK:
    scores, test = inputs.experts[key], inputs.experiment.split.test
    if not inputs.sampled:
        return TopK(*(part[: len(test)] for part in scores.top))
    top = TopK.empty(len(test))
    top.fill(test, inputs.drawn[test], scores.score(test, inputs.drawn[test]))
    return top


def _fit(inputs: FusionInputs, variant: Variant) -> list[Fusion]:
    fusion, experiment, split = variant.fusion, inputs.experiment, inputs.experiment.split
    if fusion not in SETTINGS:  # it learns nothing
        return [fusion(tuple(_columns(variant)))]
    batches = _features(inputs, variant, split.fusion, inputs.sampled or fusion in AS_PUBLISHED)
    pairs = [(features, split.questions.target[rows]) for rows, features in batches]
    solvable = sum((features.candidates == targets[:, None]).sum() for features, targets in pairs)
    if solvable < FEWEST_QUESTIONS:
        return []
    count = np.clip(ENOUGH_QUESTIONS // solvable, 1, 1 if fusion in AS_PUBLISHED else MOST_NETWORKS)
    seeds, device = range(experiment.seed, experiment.seed + count), experiment.compute.device
    examples = TrainingExamples.of(pairs)
    return [fusion.fit(examples, Training(SETTINGS[fusion], seed, device)) for seed in seeds]


def _columns(variant: Variant) -> dict[str, list[ExpertKey]]:
    """Experts that share no article may share a column, which few questions can then teach."""
    columns = defaultdict(list)
    for key in variant.experts:
        level = "/".join(axis for axis, value in key.segment._asdict().items() if value)
        detail = key.segment if variant.fusion in AS_PUBLISHED else level
        columns[f"{key.family}:{detail}"].append(key)
    return columns


def _features(
    inputs: FusionInputs, variant: Variant, asked: Array, drawn: bool
) -> Iterator[tuple[Array, Features]]:
    columns, questions = _columns(variant), inputs.experiment.split.questions
    catalogue = inputs.experiment.labels[variant.labels].train.catalogue
    extractor = FeatureExtractor(None, [e for own in variant.signals for e in inputs.signals[own]])
    nullable = tuple(name for name, keys in columns.items() if keys[0] not in NEARBY)
    for rows in chunks(asked, CHUNK):
        candidates = inputs.drawn[rows] if drawn else _retrieved(inputs, variant, rows)
        scores = np.full((len(columns), *candidates.shape), np.nan, np.float32)
        for column, keys in zip(scores, columns.values(), strict=True):
            for key in keys:
                np.fmax(column, inputs.experts[key].score(rows, candidates), out=column)
        # Among sampled articles the target could stand out by being the one that nobody knows.
        unknown = np.isnan(scores[[name in nullable for name in columns]]).all(0)
        batch = questions.select(rows).batch(catalogue)
        features = extractor.score(batch, np.where(unknown & drawn, -1, candidates))
        signals, scores = (*columns, *features.signals), np.concatenate([scores, features.scores])
        yield rows, replace(features, signals=signals, nullable=nullable, scores=scores)


def _retrieved(inputs: FusionInputs, variant: Variant, rows: Array) -> Array:
    """The best of its experts' rankings of the whole catalogue. A target outside them is a miss."""
    every = variant.fusion in AS_PUBLISHED
    tops = [inputs.experts[key].top for key in variant.experts if every or key.segment == GLOBAL]
    lists = [top.articles[rows] for top in tops if len(top.articles)]
    return merged(lists, None if every else inputs.experiment.settings.candidates)
