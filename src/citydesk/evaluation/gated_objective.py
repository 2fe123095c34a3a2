"""What a search for the gated ranker's settings maximises: NDCG@10 on held-out clicks."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from citydesk.data.arrays import Array
from citydesk.data.log import Log
from citydesk.data.windows import Windows
from citydesk.evaluation.metrics import per_question, ranks_of
from citydesk.evaluation.training_examples import training_examples
from citydesk.fusion.features import FeatureExtractor, Features
from citydesk.fusion.fusion import Training
from citydesk.fusion.gated import Gated, packed_examples
from citydesk.fusion.gated_inputs import PackedExamples
from citydesk.fusion.settings import GatedSettings

HELD_OUT_SHARE, QUESTIONS = 0.3, 10_000  # of the fusion window, at its end


class GatedTask(NamedTuple):
    signals: tuple[str, ...]
    train: PackedExamples
    held_out: list[tuple[Features, Array]]
    seed: int
    device: str


def gated_task(
    log: Log, windows: Windows, extractor: FeatureExtractor, settings: GatedSettings, seed: int,
    device: str,
) -> GatedTask:  # fmt: skip
    """All before the validation window. The log is replayed here, so a trial only trains."""
    log = log.before(windows.validation)
    times = log.select(log.rows(windows.span("fusion"))).counted().time
    split = int(times[int(len(times) * (1 - HELD_OUT_SHARE))])
    train = training_examples(log, (windows.fusion, split), extractor, seed, earlier_too=True)
    held_out = training_examples(
        log, (split, windows.validation), extractor, seed, from_box_too=False
    )
    packed = packed_examples(train, Training(settings, seed))
    return GatedTask(extractor.signals, packed, list(held_out.sample(QUESTIONS)), seed, device)


def gated_objective(task: GatedTask, settings: GatedSettings, _: Callable[..., None]) -> float:
    gated = Gated.fit_packed(task.signals, task.train, Training(settings, task.seed, task.device))
    ranks = [ranks_of(gated.score(own), own.candidates, targets) for own, targets in task.held_out]
    return float(per_question(np.concatenate(ranks), "ndcg_at_10").mean())
