"""What a search for SASRec's settings maximises under live replay."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from citydesk.data.arrays import Array
from citydesk.data.log import Log
from citydesk.data.segments import GLOBAL, Segment
from citydesk.data.tables import DAY
from citydesk.data.windows import Windows
from citydesk.errors import CitydeskError
from citydesk.evaluation.metrics import per_question, ranks_of
from citydesk.evaluation.replay import pick_questions
from citydesk.experts.sasrec.expert import SASRec
from citydesk.experts.sasrec.training import fit_sasrec
from citydesk.experts.settings import SASRecSettings
from citydesk.stream.events import EventBatch
from citydesk.stream.retrieval import Retriever
from citydesk.stream.stream import Stream

QUESTIONS = 4000


@dataclass(frozen=True)
class TuningTask:
    train: Log
    segment: Segment
    batches: list[tuple[EventBatch, Array]]  # replayed once, with their candidates
    targets: Array
    seed: int
    device: str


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
    retriever, batches = Retriever(), []
    for batch in Stream(log.catalogue.unobserved()).play(log, rows):
        candidates = retriever.replay(batch)
        # Earlier clicks have faded from the live popularity that a trial needs.
        if len(candidates) or batch.events.time.max(initial=0) > windows.fusion - 2 * DAY:
            batches.append((batch, candidates))
    return TuningTask(log.before(windows.fusion), segment, batches, log.article[rows], seed, device)


def objective(
    task: TuningTask, settings: SASRecSettings, report: Callable[[int, float], None]
) -> float:
    """NDCG@10 of a SASRec with these settings. `report` hears it after each earlier epoch."""

    def on_epoch(epoch: int, loss: float, model: Callable[[], SASRec]) -> None:
        if epoch < settings.epochs:
            report(epoch, _ndcg(task, model()))

    fitted = fit_sasrec(
        task.train, settings, task.seed, segment=task.segment, on_epoch=on_epoch, device=task.device
    )
    return _ndcg(task, fitted)


def _ndcg(task: TuningTask, model: SASRec) -> float:
    scores = []
    for batch, candidates in task.batches:
        scores.append(np.empty((1, *candidates.shape), np.float32))
        model.replay(batch, candidates, scores[-1])
    listed = np.concatenate([candidates for _, candidates in task.batches])
    ranks = ranks_of(np.concatenate(scores, 1)[0], listed, task.targets)
    return float(per_question(ranks, "ndcg_at_10").mean())
