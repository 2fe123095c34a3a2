"""Train the study's experts, and keep only their opinions on its questions."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from citydesk.data.arrays import Array
from citydesk.data.log import Log
from citydesk.data.segments import GLOBAL, Segment
from citydesk.experts.rules import RULES
from citydesk.experts.sasrec.expert import SASRec, heads_of
from citydesk.experts.sasrec.training import TooFewClicks, fit_sasrec
from citydesk.experts.settings import SASRecSettings, SKNNSettings
from citydesk.studies.fusion.nearby import WINDOWS, Nearby
from citydesk.studies.fusion.opinions import Counts, Opinions, Vectors
from citydesk.studies.fusion.protocols import Split
from citydesk.studies.sessions import FrozenSessions
from citydesk.studies.study import Runner

TRUE = "true"  # the labels as they were given
EXTRA_SEEDS = 3  # an article lies in up to three segments, so this many cost as much as all those
FINE_TUNING = 1 / 3  # of the epochs, and of the learning rate
FEWEST_STEPS = 50  # in an epoch from scratch
KEPT_COUNTS = 200  # of a question's scores from a neighbour or rule model


class Name(NamedTuple):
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


Experts = dict[Name, Opinions]
BASELINE = Name("sasrec")
SEEDS = tuple(Name(f"seed{number}") for number in range(1, EXTRA_SEEDS + 1))


@dataclass(frozen=True)
class Labelling:
    train: Log  # whose catalogue holds these labels
    segments: tuple[Segment, ...]  # without the global one


@dataclass(frozen=True)
class Workshop:
    split: Split
    labellings: dict[str, Labelling]
    sasrec: SASRecSettings
    sknn: SKNNSettings
    seed: int
    device: str
    start_from: SASRec | None = field(default=None, repr=False)


def train_experts(workshop: Workshop, extra_seeds: bool, run: Runner) -> Experts:
    """A segment in which no reader has two clicks gets no SASRec."""
    first = [BASELINE, *(SEEDS if extra_seeds else ())]
    first += [Name("heads", labels=labels) for labels in workshop.labellings]
    first += [Name("sknn"), Name("wide_sknn"), Name("nearby")]
    second = []
    for labels, labelling in workshop.labellings.items():
        for family in (
            ("sasrec", "finetuned", "sknn") if labels == TRUE else ("sasrec", "finetuned")
        ):
            second += [Name(family, segment, labels) for segment in labelling.segments]
    results = run(_train, workshop, first, title="Global models")
    workshop = replace(workshop, start_from=results[0][1])
    results += run(_train, workshop, second, title="Segment experts")
    return {name: opinions for experts, _ in results for name, opinions in experts.items()}


def sized_for(settings: SASRecSettings, train: Log, segment: Segment) -> SASRecSettings:
    """Few clicks get a smaller batch, or their model would stop after a handful of steps."""
    readers = train.reader[segment.mask(train.catalogue)[train.article]]
    batch = (len(readers) - len(np.unique(readers))) // (settings.length * FEWEST_STEPS)
    return settings.model_copy(update={"batch": min(max(batch, 1), settings.batch)})


def _train(workshop: Workshop, name: Name) -> tuple[Experts, SASRec | None]:
    split = workshop.split
    if name.family == "nearby":
        near = {w.name: Nearby.build(split.train, split.questions, w) for w in WINDOWS}
        return {Name(f"nearby_{window}"): opinions for window, opinions in near.items()}, None
    if name.family.endswith("sknn"):
        return _count(workshop, name), None
    try:
        model = _fit(workshop, name)
    except TooFewClicks:
        if name.segment == GLOBAL:
            raise
        return {}, None
    return _encode(workshop, name, model), model if name == BASELINE else None


def _count(workshop: Workshop, name: Name) -> Experts:
    split, sknn, with_rules = workshop.split, workshop.sknn, name == Name("sknn")
    if name.family == "wide_sknn":
        sknn = sknn.model_copy(update={"neighbours": 10 * sknn.neighbours})
    models = FrozenSessions(split.train, name.segment, sknn, rules=with_rules)
    lists = models.rank(split.questions, GLOBAL, unread=True, places=KEPT_COUNTS)
    size, listed = len(split.train.catalogue), _listed(split, name)
    names = [name, *map(Name, RULES)]
    return {one: Counts.build(best, listed, size) for one, best in zip(names, lists, strict=False)}


def _fit(workshop: Workshop, name: Name) -> SASRec:
    labelling, settings, start_from = workshop.labellings[name.labels], workshop.sasrec, None
    if name.family == "finetuned":
        epochs, rate = max(1, round(settings.epochs * FINE_TUNING)), settings.learning_rate
        settings = settings.model_copy(
            update={"epochs": epochs, "learning_rate": rate * FINE_TUNING}
        )
        start_from = workshop.start_from
    else:
        settings = sized_for(settings, labelling.train, name.segment)
    return fit_sasrec(
        labelling.train,
        settings,
        workshop.seed + (SEEDS.index(name) + 1 if name in SEEDS else 0),
        segment=name.segment,
        heads=labelling.segments if name.family == "heads" else (),
        start_from=start_from,
        device=workshop.device,
    )


@torch.inference_mode()
def _encode(workshop: Workshop, name: Name, model: SASRec) -> Experts:
    split, catalogue = workshop.split, workshop.labellings[name.labels].train.catalogue
    known, articles, readers = model.vectors(split.questions.batch(catalogue))
    parts: dict[Segment, tuple[Array | slice, Tensor]] = {name.segment: (np.s_[:], readers)}
    if model.heads:
        # A head adds its step to its parent's query, so each chain of heads is one expert.
        steps, chains = model.network.by_head(readers), heads_of(model.heads, catalogue, known)
        for outer, inner in np.unique(chains, axis=0).tolist():
            query, locality = readers, None
            if outer >= 0:
                query, locality = query + steps[:, outer], model.heads[outer].locality
                parts[model.heads[outer]] = chains[:, 0] == outer, query
            if inner >= 0:
                segment = Segment(model.heads[inner].category, locality)
                parts[segment] = (chains == (outer, inner)).all(1), query + steps[:, inner]
    return {
        (own := name._replace(segment=segment)): Vectors.build(
            known[kept], articles[kept], query, split.questions, _listed(split, own), len(catalogue)
        )
        for segment, (kept, query) in parts.items()
    }


def _listed(split: Split, name: Name) -> int:
    """Global models retrieve for the gated ranker's training too; the rest only for the test."""
    return len(split.questions) if name.segment == GLOBAL else split.test.stop
