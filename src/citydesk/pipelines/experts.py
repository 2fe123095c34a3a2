"""Train a SASRec for each segment, and the trunk that all segments share."""

from collections.abc import Callable
from dataclasses import dataclass

from citydesk.compute import parallel
from citydesk.data.errors import TooFewClicksError
from citydesk.data.segments import GLOBAL, Segment, plan_segments
from citydesk.errors import CitydeskError
from citydesk.evaluation.objective import best_lift_weight, tuning_task
from citydesk.experts.sasrec.expert import SASRec
from citydesk.experts.sasrec.training import fit_sasrec, keep_helpful_heads
from citydesk.experts.settings import SASRecSettings
from citydesk.experts.sknn import SKNN
from citydesk.networks import one_thread
from citydesk.pipelines.inputs import Inputs
from citydesk.pipelines.stage import stage
from citydesk.project.folder import Project
from citydesk.project.params import Params
from citydesk.recommender.storage import save_components
from citydesk.tracking.records import Record, write_records
from citydesk.tuning.tuned import tuned_settings


@dataclass(frozen=True)
class Job:
    settings: SASRecSettings
    segment: Segment = GLOBAL
    heads: tuple[Segment, ...] = ()


def train(inputs: Inputs, job: Job) -> tuple[SASRec, list[float]] | None:
    log, windows, params, losses = inputs.log, inputs.windows, inputs.params, []

    def on_epoch(epoch: int, loss: float, _: Callable[[], SASRec]) -> None:
        losses.append(loss)
        parallel.progress(epoch / job.settings.epochs)

    try:
        model = fit_sasrec(
            log.before(windows.fusion), job.settings, params.seed, segment=job.segment,
            heads=job.heads, on_epoch=on_epoch, device=params.compute.device,
        )  # fmt: skip
    except TooFewClicksError:
        if job.segment == GLOBAL:
            raise
        return None
    if job.heads:
        model = keep_helpful_heads(model, log.select(log.rows(windows.span("fusion"))))
    return model, losses


def lift_weight(inputs: Inputs, general: SASRec) -> float:
    try:
        task = tuning_task(inputs.log, inputs.windows, seed=inputs.params.seed)
    except CitydeskError:  # there is no question to choose by
        return 1.0
    with one_thread():
        return best_lift_weight(task, general)


@stage
def run(project: Project, params: Params) -> None:
    inputs = Inputs.read(project, params)
    plan = plan_segments(inputs.log.before(inputs.windows.fusion), params.segments)
    trunk_job = Job(tuned_settings(project, GLOBAL.name), heads=tuple(plan.kept)[1:])
    jobs = [trunk_job, *(Job(tuned_settings(project, s.name), s) for s in plan.kept)]
    costs = [
        min(plan.kept[job.segment], job.settings.most_clicks) * (1 + bool(job.heads))
        for job in jobs
    ]
    results = parallel.run_jobs(
        train, inputs, jobs, params.compute, costs=costs, title="Training experts"
    )
    (trunk, trunk_losses), *trained = [result for result in results if result]
    lift = lift_weight(inputs, trained[0][0])
    trained = [(model.with_lift(lift), losses) for model, losses in trained]
    sknns = [SKNN(params.experts.sknn, model.segment) for model, _ in trained]
    dropped = {segment.name: reason for segment, reason in plan.dropped.items()}
    for job, result in zip(jobs, results, strict=True):
        if not result:
            dropped[job.segment.name] = "no reader clicks twice in it"
    kept = {model.segment.name: plan.kept[model.segment] for model, _ in trained}
    segments = {"kept": kept, "dropped": dropped, "heads": [head.name for head in trunk.heads]}
    save_components(
        [trunk, *(model for model, _ in trained), *sknns], project.experts, segments=segments
    )

    def record(name: str, model: SASRec | SKNN, losses: list[float]) -> Record:
        values = {**model.settings.model_dump(), "clicks": plan.kept[model.segment]}
        tags = {"segment": model.segment.name, "family": type(model).__name__.lower()}
        return Record(name, "expert", values, curves={"loss": losses} if losses else {}, tags=tags)

    records = [record("sasrec_trunk", trunk, trunk_losses)]
    records += [record(f"sasrec_{m.segment.name}", m, losses) for m, losses in trained]
    records += [record(f"sknn_{m.segment.name}", m, []) for m in sknns]
    write_records(project, "experts", records)
    if lift != 1:
        print(f"Beside live popularity, SASRec ranks best at {lift:g} of its own scores.")
    print(f"Segments with experts: {', '.join(kept)}.")
    for name, reason in dropped.items():
        print(f"  Dropped {name}: {reason}.")
