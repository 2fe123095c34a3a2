"""Train the study's experts, and keep only their scores on its questions."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from citydesk.compute.parallel import run_jobs
from citydesk.compute.settings import ComputeSettings
from citydesk.data.arrays import Array
from citydesk.data.errors import TooFewClicksError
from citydesk.data.log import Log
from citydesk.data.segments import GLOBAL, Segment
from citydesk.evaluation.objective import QUESTIONS, TuningTask, objective
from citydesk.experts.rules import RULES
from citydesk.experts.sasrec.expert import SASRec
from citydesk.experts.sasrec.training import fit_sasrec
from citydesk.experts.settings import SASRecSettings
from citydesk.studies.fusion.labels import TRUE, LabelSet
from citydesk.studies.fusion.nearby import WINDOWS, NearbyShares
from citydesk.studies.fusion.protocols import DataSplit
from citydesk.studies.fusion.scores import DenseScores, FrozenScores, SparseScores
from citydesk.studies.questions import Questions
from citydesk.studies.sessions import FrozenSessions
from citydesk.studies.settings import FusionStudySettings

EXTRA_SEEDS = 3  # an article lies in up to three segments, so this many cost as much as all those
FINE_TUNING = 1 / 3  # of the epochs, and of the learning rate
FEWEST_STEPS = 50  # in an epoch from scratch
KEPT_COUNTS = 200  # of a question's scores from a neighbour or rule model


class ExpertKey(NamedTuple):
    family: str
    segment: Segment = GLOBAL
    labels: str = TRUE

    def __str__(self) -> str:
        return f"{self.family}_{self.segment.name}"

    @property
    def kind(self) -> str:
        """The paper's unified models are baselines, and so is every other global model."""
        unified = self.family == "sasrec" and self.segment.category is None
        return "baseline" if unified or self.segment == GLOBAL else "expert"


ExpertScores = dict[ExpertKey, FrozenScores]
BASELINE = ExpertKey("sasrec")
SEEDS = tuple(ExpertKey(f"seed{number}") for number in range(1, EXTRA_SEEDS + 1))
NEARBY = {ExpertKey("nearby_{}_{}_{}".format(*window)): window for window in WINDOWS}


@dataclass(frozen=True)
class Experiment:
    """What every model of one split is trained with."""

    split: DataSplit
    labels: dict[str, LabelSet]
    settings: FusionStudySettings
    seed: int
    compute: ComputeSettings
    start_from: SASRec | None = field(default=None, repr=False)  # for fine-tuning


def train_experts(experiment: Experiment, extra_seeds: bool) -> ExpertScores:
    """A segment in which no reader has two clicks gets no SASRec."""
    first = [BASELINE, *(SEEDS if extra_seeds else ())]
    first += [ExpertKey("heads", labels=labels) for labels in experiment.labels]
    first += [ExpertKey("sknn"), ExpertKey("wide_sknn"), *NEARBY]
    second = [
        ExpertKey(family, segment, name)
        for name, labels in experiment.labels.items()
        for family in ("sasrec", "finetuned", *["sknn"] * (name == TRUE))
        for segment in labels.segments
    ]
    results = run_jobs(_train, experiment, first, experiment.compute, title="Global models")
    experiment = replace(experiment, start_from=results[0][1])
    results += run_jobs(_train, experiment, second, experiment.compute, title="Segment experts")
    return {key: scores for experts, _ in results for key, scores in experts.items()}


def sized_for(settings: SASRecSettings, train: Log, segment: Segment) -> SASRecSettings:
    """Few clicks get a smaller batch, or their model would stop after a handful of steps."""
    readers = train.reader[segment.mask(train.catalogue)[train.article]]
    batch = (len(readers) - len(np.unique(readers))) // (settings.length * FEWEST_STEPS)
    return settings.model_copy(update={"batch": min(max(batch, 1), settings.batch)})


def tuning_task(split: DataSplit, seed: int, device: str) -> TuningTask:
    """Where validation is short of questions, the fusion's make up the number."""
    asked = split.questions.select(np.append(split.validation, split.fusion)[:QUESTIONS])
    return TuningTask(split.train, partial(_ranks, asked, split.train), GLOBAL, seed, device)


def sized_objective(task: TuningTask, settings: SASRecSettings, report: Callable) -> float:
    return objective(task, sized_for(settings, task.train, task.segment), report)


def _ranks(asked: Questions, train: Log, model: SASRec) -> Array:
    vectors = model.vectors(asked.batch(train.catalogue))[GLOBAL]
    return DenseScores.build(*vectors, asked.read(), len(asked)).top.ranks(asked.target)


def _train(experiment: Experiment, key: ExpertKey) -> tuple[ExpertScores, SASRec | None]:
    split = experiment.split
    if key in NEARBY:
        return {key: NearbyShares.build(split.train, split.questions, NEARBY[key])}, None
    if key.family.endswith("sknn"):
        return _count(split, experiment.settings, key), None
    try:
        model = _fit(experiment, key)
    except TooFewClicksError:
        if key.segment == GLOBAL:
            raise
        return {}, None
    batch = split.questions.batch(experiment.labels[key.labels].train.catalogue)
    read = split.questions.read()
    return {
        key._replace(segment=segment): DenseScores.build(*vectors, read, _listed(split, segment))
        for segment, vectors in model.vectors(batch).items()
    }, model if key == BASELINE else None


def _count(split: DataSplit, settings: FusionStudySettings, key: ExpertKey) -> ExpertScores:
    sknn = settings.sknn
    if key.family == "wide_sknn":
        sknn = sknn.model_copy(update={"neighbours": 10 * sknn.neighbours})
    models = FrozenSessions(split.train, key.segment, sknn, rules=key == ExpertKey("sknn"))
    tops = models.rank(split.questions, GLOBAL, unread=True, k=KEPT_COUNTS)
    return {
        one: SparseScores.build(top, _listed(split, key.segment), len(split.train.catalogue))
        for one, top in zip([key, *map(ExpertKey, RULES)], tops, strict=False)
    }


def _fit(experiment: Experiment, key: ExpertKey) -> SASRec:
    (train, segments), settings = experiment.labels[key.labels], experiment.settings.sasrec
    if fine_tuning := key.family == "finetuned":
        epochs, rate = round(settings.epochs * FINE_TUNING), settings.learning_rate * FINE_TUNING
        settings = settings.model_copy(update={"epochs": max(epochs, 1), "learning_rate": rate})
    return fit_sasrec(
        train,
        settings if fine_tuning else sized_for(settings, train, key.segment),
        experiment.seed + (SEEDS.index(key) + 1 if key in SEEDS else 0),
        segment=key.segment,
        heads=segments if key.family == "heads" else (),
        start_from=experiment.start_from if fine_tuning else None,
        device=experiment.compute.device,
    )


def _listed(split: DataSplit, segment: Segment) -> int:
    """Global models retrieve for the gated ranker's training too; the rest only for the test."""
    return len(split.questions if segment == GLOBAL else split.test)
