"""Train the fusions on the fusion window, which no expert was trained on."""

from collections.abc import Callable
from dataclasses import dataclass

from citydesk.compute import parallel
from citydesk.evaluation.replay import lessons, pick_questions
from citydesk.fusion.examples import joined
from citydesk.fusion.features import FeatureExtractor
from citydesk.fusion.fusion import Fusion, MeanRank
from citydesk.fusion.gated_training import fit_gated, gather_lessons
from citydesk.fusion.mlp import fit_mlp
from citydesk.pipelines.inputs import Inputs
from citydesk.pipelines.stage import run_stage
from citydesk.project.folder import Project
from citydesk.project.own_experts import checked, own_experts
from citydesk.project.params import Params
from citydesk.recommender.kinds import live_experts
from citydesk.recommender.storage import load_components, save_components
from citydesk.stream.retrieval import Retriever
from citydesk.tracking.records import Record, write_records

Trained = list[tuple[Fusion, Record]]


@dataclass(frozen=True)
class Job:
    train: Callable[[Inputs, FeatureExtractor], Trained]
    extractor: FeatureExtractor


def train_gated(inputs: Inputs, extractor: FeatureExtractor) -> Trained:
    log, params, settings, losses = inputs.log, inputs.params, inputs.params.fusion.gated, []

    def on_epoch(loss: float) -> None:
        losses.append(loss)
        parallel.progress(len(losses) / settings.epochs)

    rows = pick_questions(log, inputs.windows.span("fusion"), settings.questions, params.seed)
    material = gather_lessons(checked(lessons(log, rows, extractor), extractor), len(rows))
    gated = fit_gated(material, settings, params.seed, on_epoch, params.compute.device)
    return [(gated, Record("gated", "fusion", settings.model_dump(), curves={"loss": losses}))]


def train_papers(inputs: Inputs, extractor: FeatureExtractor) -> Trained:
    log, params, settings = inputs.log, inputs.params, inputs.params.fusion.mlp
    rows = pick_questions(log, inputs.windows.span("fusion"), settings.questions, params.seed)
    features, places = joined(lessons(log, rows, extractor))
    trained: Trained = []
    for family in ("sasrec", "sknn"):
        signals = tuple(signal for signal in features.signals if signal.startswith(f"{family}:"))
        losses: list[float] = []
        mlp = fit_mlp(
            features, places, signals, settings, params.seed, losses.append, params.compute.device
        )
        trained.append(
            (mlp, Record(f"{family}_mlp", "fusion", settings.model_dump(), curves={"loss": losses}))
        )
        trained.append((MeanRank(signals), Record(f"{family}_mean_rank", "fusion")))
    return trained


def train(inputs: Inputs, job: Job) -> Trained:
    return job.train(inputs, job.extractor)


def extractors(project: Project, inputs: Inputs) -> tuple[FeatureExtractor, FeatureExtractor]:
    """The gated ranker's extractor and the papers' fusions', under one candidate rule."""
    (trunk, *by_segment), _ = load_components(project.experts)
    settings = inputs.params.fusion
    live = live_experts(trunk, inputs.log.context_columns, settings.gated.without)
    live += own_experts(project)
    return FeatureExtractor(Retriever(settings.candidates), live), FeatureExtractor(
        Retriever(settings.candidates), by_segment
    )


def run(project: Project, params: Params) -> None:
    inputs = Inputs.read(project, params)
    live, papers = extractors(project, inputs)
    jobs = [Job(train_gated, live), Job(train_papers, papers)]
    results = parallel.run_jobs(
        train, inputs, jobs, params.compute, costs=[2, 1], title="Training fusions"
    )
    fusions, records = zip(*(one for trained in results for one in trained), strict=True)
    save_components(fusions, project.fusions, names=[record.name for record in records])
    write_records(project, "fusion", list(records))


if __name__ == "__main__":
    from citydesk.pipelines import fusion  # under its own name, where workers find `train`

    run_stage(fusion.run)
