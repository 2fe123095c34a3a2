"""The objective of the search for the global SASRec: NDCG@10 on clicks that are not the test."""

from collections.abc import Callable
from typing import NamedTuple

from citydesk.data.log import Log
from citydesk.data.segments import GLOBAL
from citydesk.evaluation.metrics import per_question
from citydesk.experts.sasrec.expert import SASRec
from citydesk.experts.sasrec.training import fit_sasrec
from citydesk.experts.settings import SASRecSettings
from citydesk.studies.fusion.experts import sized_for
from citydesk.studies.fusion.opinions import Vectors
from citydesk.studies.fusion.protocols import Split
from citydesk.studies.questions import Questions

MOST_QUESTIONS = 4000


class Task(NamedTuple):
    train: Log
    questions: Questions
    seed: int
    device: str


def tuning_task(split: Split, seed: int, device: str) -> Task:
    """Where validation is short of questions, the fusion's make up the number."""
    start = split.validation.start
    return Task(
        split.train, split.questions.select(slice(start, start + MOST_QUESTIONS)), seed, device
    )


def objective(task: Task, settings: SASRecSettings, report: Callable[[int, float], None]) -> float:
    settings = sized_for(settings, task.train, GLOBAL)

    def look(epoch: int, loss: float, model: Callable[[], SASRec]) -> None:
        if epoch == settings.epochs // 2:
            report(1, _ndcg(task, model()))

    return _ndcg(
        task, fit_sasrec(task.train, settings, task.seed, on_epoch=look, device=task.device)
    )


def _ndcg(task: Task, model: SASRec) -> float:
    asked, catalogue = task.questions, task.train.catalogue
    opinions = Vectors.build(
        *model.vectors(asked.batch(catalogue)), asked, len(asked), len(catalogue)
    )
    return float(per_question(opinions.shortlist.ranks(asked.target), "ndcg_at_10").mean())
