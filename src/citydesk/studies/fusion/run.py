"""The whole fusion study."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from citydesk.data.arrays import Array
from citydesk.data.catalogue import Catalogue
from citydesk.data.log import Log
from citydesk.data.segments import plan_segments
from citydesk.data.settings import SegmentSettings
from citydesk.errors import CitydeskError
from citydesk.experts.expert import Expert
from citydesk.experts.exposure import Exposure
from citydesk.experts.settings import SASRecSettings
from citydesk.experts.taste import Taste
from citydesk.experts.timing import Timing
from citydesk.studies.fusion.entries import FLIPPED, NEARBY, SHUFFLED, entries
from citydesk.studies.fusion.experts import SEEDS, TRUE, Labelling, Name, Workshop, train_experts
from citydesk.studies.fusion.fusing import Arena, alone, fuse
from citydesk.studies.fusion.labellings import flipped, shuffled
from citydesk.studies.fusion.protocols import SPLIT_OF, SPLITS, Split, with_negatives
from citydesk.studies.fusion.tables import Answer, contrast_table, result_table
from citydesk.studies.fusion.tuning import Task, tuning_task
from citydesk.studies.sessions import learn
from citydesk.studies.settings import FusionStudySettings
from citydesk.studies.study import Findings, Runner, dropped_segments, newest, one_by_one

# (the split's name, the task) -> the best settings that a search with `tuning.objective` finds
Tuner = Callable[[str, Task], SASRecSettings]


def study_fusion(
    log: Log,
    settings: FusionStudySettings,
    segments: SegmentSettings,
    seed: int = 0,
    run: Runner = one_by_one,
    tune: Tuner | None = None,
    device: str = "cpu",
) -> Findings:
    """Every expert takes the settings that were tuned for the global SASRec."""
    log, notes = newest(log.select(log.first_reads()), settings.clicks)
    study = _Study(settings, segments, seed, run, tune, device, np.unique(log.article), notes)
    # Whatever can be refused is refused before anything trains.
    splits = {SPLIT_OF[p]: SPLITS[SPLIT_OF[p]](log, settings, seed) for p in settings.protocols}
    labellings = {name: study.labellings(name, split.train) for name, split in splits.items()}
    tables = [
        pair
        for name, split in splits.items()
        for pair in study.tables(name, split, labellings[name])
    ]
    results, contrasts = (pd.concat(own, ignore_index=True) for own in zip(*tables, strict=True))
    return Findings(results, contrasts, notes)


@dataclass(frozen=True)
class _Study:
    settings: FusionStudySettings
    segments: SegmentSettings
    seed: int
    run: Runner
    tune: Tuner | None
    device: str
    articles: Array  # all that were read
    notes: list[str]

    def labellings(self, split: str, train: Log) -> dict[str, Labelling]:
        settings, logs = self.settings, {TRUE: train}
        headline = split == SPLIT_OF[settings.protocols[0]]
        if headline and settings.ablation:
            logs[SHUFFLED] = shuffled(train, self.seed)
        if headline and settings.flip_labels:
            logs[FLIPPED] = flipped(train, settings.flip_labels, self.seed)
        plans = {labels: plan_segments(own, self.segments) for labels, own in logs.items()}
        if len(plans[TRUE].kept) == 1:
            raise CitydeskError(
                f"No category or locality sets {self.segments.min_clicks} training clicks apart, "
                "so there is no expert to fuse. Label the articles, or lower segments.min_clicks."
            )
        if headline:
            self.notes.extend(dropped_segments(plans[TRUE]))
        return {name: Labelling(logs[name], tuple(plan.kept)[1:]) for name, plan in plans.items()}

    def tables(
        self, name: str, split: Split, labellings: dict[str, Labelling]
    ) -> list[tuple[pd.DataFrame, pd.DataFrame]]:
        """The results and the contrasts of each protocol that uses this split."""
        settings, seed, device = self.settings, self.seed, self.device
        sasrec = self.tune(name, tuning_task(split, seed, device)) if self.tune else settings.sasrec
        workshop = Workshop(split, labellings, sasrec, settings.sknn, seed, device)
        experts = train_experts(workshop, SHUFFLED in labellings, self.run)
        self.notes.extend(
            f"Under {name}, {segment.name} has no SASRec: no reader has two training clicks in it."
            for segment in labellings[TRUE].segments
            if Name("sasrec", segment) not in experts
        )
        catalogues = {labels: _as_trained(own.train) for labels, own in labellings.items()}
        drawn = with_negatives(split.questions, self.articles, settings.negatives, seed)
        shared = split, experts, catalogues, _signals(split.train), drawn
        test, tables = split.questions.select(split.test), []
        for protocol in (one for one in settings.protocols if SPLIT_OF[one] == name):
            arena = Arena(*shared, protocol == "sampled", settings, seed, device)
            answers = self._answers(protocol, arena)
            results = result_table(protocol, answers, test, len(self.articles))
            tables.append((results, contrast_table(protocol, answers, test)))
        return tables

    def _answers(self, protocol: str, arena: Arena) -> list[Answer]:
        settings, headline = self.settings, protocol == self.settings.protocols[0]
        answers = [
            Answer(str(name), name.kind, alone(arena, name))
            for name in arena.experts
            if name.labels == TRUE and name not in (*NEARBY, *SEEDS)
        ]
        flips = headline and settings.flip_labels > 0
        fusions = entries(arena.experts, ablation=headline and settings.ablation, flips=flips)
        shortlists = self.run(fuse, arena, fusions, title=f"Fusions under {protocol}")
        for entry, shortlist in zip(fusions, shortlists, strict=True):
            if shortlist:
                answers.append(Answer(entry.name, entry.kind, shortlist))
            else:
                self.notes.append(
                    f"Under {protocol}, {entry.name} has nothing to learn from: its experts know "
                    "almost none of the articles that were clicked next."
                )
        return answers


def _as_trained(train: Log) -> Catalogue:
    catalogue = train.catalogue.unobserved()
    np.minimum.at(catalogue.first_click, train.article, train.time)
    return catalogue


def _signals(train: Log) -> dict[str, list[Expert]]:
    exposure = Exposure(half_life=None)
    learn([exposure], train)
    return {"taste": [Taste()], "timing": [Timing(), exposure]}
