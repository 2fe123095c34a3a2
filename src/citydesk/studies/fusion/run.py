"""The whole fusion study."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np
import pandas as pd

from citydesk.compute.parallel import run_jobs
from citydesk.compute.settings import ComputeSettings
from citydesk.data.log import Log
from citydesk.data.segments import SegmentPlan, plan_segments
from citydesk.data.settings import SegmentSettings
from citydesk.errors import CitydeskError
from citydesk.experts.expert import Expert
from citydesk.experts.exposure import Exposure
from citydesk.experts.settings import SASRecSettings
from citydesk.experts.taste import Taste
from citydesk.experts.timing import Timing
from citydesk.studies.fusion.experts import NEARBY, SEEDS, Experiment, ExpertKey, train_experts
from citydesk.studies.fusion.fusing import FusionInputs, rank_alone, rank_fused
from citydesk.studies.fusion.labels import FLIPPED, SHUFFLED, TRUE, LabelSet, flipped, shuffled
from citydesk.studies.fusion.protocols import SPLIT_OF, SPLITS, DataSplit, with_negatives
from citydesk.studies.fusion.tables import tables
from citydesk.studies.fusion.variants import variants
from citydesk.studies.sessions import observe
from citydesk.studies.settings import FusionStudySettings
from citydesk.studies.study import StudyResults, newest
from citydesk.studies.top_k import TopK


def study_fusion(
    log: Log,
    settings: FusionStudySettings,
    segments: SegmentSettings,
    compute: ComputeSettings,
    seed: int = 0,
    tune: Callable[[str, DataSplit], SASRecSettings] | None = None,
) -> StudyResults:
    """Every expert takes the settings that `tune` finds for the global SASRec of its split."""
    log, notes = newest(log.select(log.first_reads()), settings.clicks)
    articles, first = np.unique(log.article), settings.protocols[0]
    # Whatever can be refused is refused before anything trains.
    splits = {SPLIT_OF[p]: SPLITS[SPLIT_OF[p]](log, settings, seed) for p in settings.protocols}
    plans = {name: _plan(split.train, segments) for name, split in splits.items()}
    notes += _dropped_segments(plans[SPLIT_OF[first]])
    found = []
    for name, split in splits.items():
        logs = {TRUE: split.train}
        if name == SPLIT_OF[first] and settings.ablation:
            logs[SHUFFLED] = shuffled(split.train, seed)
        if name == SPLIT_OF[first] and settings.flip_labels:
            logs[FLIPPED] = flipped(split.train, settings.flip_labels, seed)
        labels = {key: LabelSet.of(train, segments) for key, train in logs.items()}
        tuned = settings.model_copy(update={"sasrec": tune(name, split)}) if tune else settings
        experiment = Experiment(split, labels, tuned, seed, compute)
        experts = train_experts(experiment, extra_seeds=SHUFFLED in labels)
        notes += [
            f"Under {name}, {segment.name} has no SASRec: no reader has two training clicks in it."
            for segment in labels[TRUE].segments
            if ExpertKey("sasrec", segment) not in experts
        ]
        observe([exposure := Exposure(half_life=None)], split.train)
        signals: dict[str, list[Expert]] = {"taste": [Taste()], "timing": [Timing(), exposure]}
        drawn = with_negatives(split.questions, articles, settings.negatives, seed)
        for protocol in (one for one in settings.protocols if SPLIT_OF[one] == name):
            inputs = FusionInputs(experiment, experts, signals, drawn, protocol == "sampled")
            models = _rank(protocol, inputs, notes)
            found += [tables(protocol, models, split.questions.select(split.test), len(articles))]
        del experts, inputs  # or the next split would train beside them
    results, contrasts = (pd.concat(own, ignore_index=True) for own in zip(*found, strict=True))
    return StudyResults(results, contrasts, notes)


def _plan(train: Log, segments: SegmentSettings) -> SegmentPlan:
    plan = plan_segments(train, segments)
    if len(plan.kept) == 1:
        raise CitydeskError(
            f"No category or locality sets {segments.min_clicks} training clicks apart, "
            "so there is no expert to fuse. Label the articles, or lower segments.min_clicks."
        )
    return plan


def _dropped_segments(plan: SegmentPlan) -> list[str]:
    """Every kind of reason once, with the segments that it applies to."""
    by_reason = defaultdict(list)
    for segment, reason in plan.dropped.items():
        reason = "it is identical to another segment" if "identical" in reason else reason
        by_reason[reason].append(segment.name)
    return [f"No expert for {', '.join(names)}: {why}." for why, names in by_reason.items()]


def _rank(protocol: str, inputs: FusionInputs, notes: list[str]) -> list[tuple[str, str, TopK]]:
    """Each model's name, kind and lists. A fusion that cannot be fitted adds a note instead."""
    settings, compute = inputs.experiment.settings, inputs.experiment.compute
    own = (key for key in inputs.experts if key.labels == TRUE and key not in (*NEARBY, *SEEDS))
    models = [(str(key), key.kind, rank_alone(inputs, key)) for key in own]
    spoiled = inputs.experiment.labels if protocol == settings.protocols[0] else {}
    fusions = variants(inputs.experts, ablation=SHUFFLED in spoiled, flips=FLIPPED in spoiled)
    tops = run_jobs(rank_fused, inputs, fusions, compute, title=f"Fusions under {protocol}")
    for variant, top in zip(fusions, tops, strict=True):
        if top:
            models.append((variant.name, variant.kind, top))
        else:
            notes.append(
                f"Under {protocol}, {variant.name} has nothing to learn from: its experts know "
                "almost none of the articles that were clicked next."
            )
    return models
