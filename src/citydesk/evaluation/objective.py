"""What a search for SASRec's settings maximises: NDCG@10 on held-out clicks."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from citydesk.data.arrays import Array
from citydesk.data.log import Log
from citydesk.data.segments import GLOBAL, Segment
from citydesk.data.tables import DAY
from citydesk.data.windows import Windows
from citydesk.errors import CitydeskError
from citydesk.evaluation.metrics import per_question, ranks_of
from citydesk.evaluation.replay import pick_questions, play_log
from citydesk.experts.sasrec.expert import SASRec
from citydesk.experts.sasrec.training import fit_sasrec
from citydesk.experts.settings import SASRecSettings
from citydesk.fusion.features import FeatureExtractor
from citydesk.stream.events import EventBatch
from citydesk.stream.retrieval import Retriever
from citydesk.stream.stream import Stream

QUESTIONS = 4000
LIFT_WEIGHTS = (1.0, 0.6, 0.3)


class TuningTask(NamedTuple):
    train: Log
    ranks: Callable[[SASRec], Array]  # of the held-out targets
    segment: Segment = GLOBAL
    seed: int = 0
    device: str = "cpu"


def objective(
    task: TuningTask, settings: SASRecSettings, report: Callable[[int, float], None]
) -> float:
    """NDCG@10 of a SASRec with these settings, after its best epoch.

    `report` hears it after each epoch but the last.
    """
    values = []

    def on_epoch(epoch: int, loss: float, model: Callable[[], SASRec]) -> None:
        values.append(_ndcg(task, model()))
        if epoch < settings.epochs:
            report(epoch, values[-1])

    fit_sasrec(
        task.train, settings, task.seed, segment=task.segment, on_epoch=on_epoch, device=task.device
    )
    return max(values)


def best_lift_weight(task: TuningTask, model: SASRec) -> float:
    """In full, what it has learned from few clicks can upset the order of the most-read stories."""
    weights = LIFT_WEIGHTS if model.popularity else LIFT_WEIGHTS[:1]
    return max(weights, key=lambda weight: _ndcg(task, model.with_lift(weight)))


def _ndcg(task: TuningTask, model: SASRec) -> float:
    return float(per_question(task.ranks(model), "ndcg_at_10").mean())


def tuning_task(
    log: Log, windows: Windows, segment: Segment = GLOBAL, seed: int = 0, device: str = "cpu"
) -> TuningTask:
    """Questions come from the fusion window, so validation and test play no part."""
    log = log.before(windows.validation)
    rows = pick_questions(log, windows.span("fusion"), len(log), seed)
    rows = rows[log.returning()[rows] & segment.mask(log.catalogue, log.article[rows])]
    if not len(rows):
        raise CitydeskError(
            f"No returning reader clicks in the segment {segment.name} during the fusion window, "
            "so there is nothing to tune on. Use a longer log."
        )
    rows = np.sort(np.random.default_rng(seed).permutation(rows)[:QUESTIONS])
    # Earlier clicks have faded from the live popularity that a trial needs.
    recording = Recording(log.article[rows], since=windows.fusion - 2 * DAY)
    list(play_log(Stream.before(log), log, [recording], rows))
    return TuningTask(log.before(windows.fusion), recording.ranks, segment, seed, device)


@dataclass
class Recording:
    """A replay's batches with their candidates, so that each trial only has to score them."""

    targets: Array
    since: int
    retriever: Retriever = field(default_factory=Retriever)
    batches: list[tuple[EventBatch, Array]] = field(default_factory=list)
    holds_readers = False

    def replay(self, batch: EventBatch) -> None:
        candidates = self.retriever.replay(batch)
        if len(candidates) or batch.events.time.max(initial=0) > self.since:
            self.batches.append((batch, candidates))

    def ranks(self, model: SASRec) -> Array:
        extractor = FeatureExtractor(None, [model])
        scores = [extractor.score(*recorded).scores[0] for recorded in self.batches]
        listed = np.concatenate([candidates for _, candidates in self.batches])
        return ranks_of(np.concatenate(scores), listed, self.targets)
