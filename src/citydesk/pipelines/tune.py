"""Search for the settings of SASRec, with NDCG@10 in a replay of the fusion window."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from citydesk.data.click_file import read_counted
from citydesk.errors import CitydeskError
from citydesk.experts.settings import SASRecSettings
from citydesk.files import write_atomically
from citydesk.hashing import digest
from citydesk.pipelines.stage import stage
from citydesk.project.folder import Project
from citydesk.project.params import Params, check_params
from citydesk.tracking.records import Record, write_records
from citydesk.tuning.tuned import TunedSettings, read_best_params

if TYPE_CHECKING:
    from citydesk.tuning.search import Search

GLOBAL = "global"
USUAL_TRIALS, FEWEST_CLICKS = 4, 100_000


@stage
def run(project: Project, params: Params) -> None:
    saved = read_best_params(project).segments
    found = {name: with_changes(params, own) for name, own in saved.items()}
    best = found.pop(GLOBAL, params.experts.sasrec)
    plots, records = project.artifacts / "tuning", []
    plots.mkdir(exist_ok=True)
    if trials_of(project, params):
        result = search_segment(project, params, GLOBAL)
        best, records = result.best, [record_with_plots(project, result, plots)]
        print(describe(result))
    elif params.tuning.trials is None:
        print(f"Left out: the search, since the log has under {FEWEST_CLICKS:,} clicks.")
    else:
        print("No search, since tuning.trials is 0.")
    write_records(project, "tune", records)
    tuned = TunedSettings(default=best, segments=found)
    write_atomically(project.tuned, tuned.model_dump_json(indent=2))


def trials_of(project: Project, params: Params) -> int:
    if params.tuning.trials is not None:
        return params.tuning.trials
    return USUAL_TRIALS if len(read_counted(project.clicks, ["time"])) >= FEWEST_CLICKS else 0


def with_changes(params: Params, saved: dict[str, Any]) -> SASRecSettings:
    """Less the settings that have left the search space since."""
    changes = {name: value for name, value in saved.items() if name in params.tuning.space}
    if saved.get("epochs") == changes.get("epochs", params.experts.sasrec.epochs):
        changes["stop_after"] = saved.get("stop_after", params.experts.sasrec.stop_after)
    written = {"experts": {"sasrec": params.experts.sasrec.model_dump() | changes}}
    return check_params(written, "What `citydesk tune` found").experts.sasrec


def search_segment(
    project: Project, params: Params, name: str, more: int = 0, timeout: float | None = None
) -> Search[SASRecSettings]:
    """The stage and `citydesk tune` share a study as long as the data and the code are the same."""
    from citydesk.data.segments import plan_segments
    from citydesk.evaluation.objective import objective, tuning_task
    from citydesk.pipelines.inputs import Inputs
    from citydesk.tuning.search import search

    data = Inputs.read(project, params)
    plan = plan_segments(data.log.before(data.windows.fusion), params.segments)
    segments = {segment.name: segment for segment in plan.kept}
    if name not in segments:
        raise CitydeskError(f"The segment '{name}' has no expert. Use {', '.join(segments)}.")
    inputs = (project.clicks, project.articles, project.windows, project.inputs / "code/tune")
    saved = read_best_params(project).segments
    return search(
        objective,
        tuning_task(data.log, data.windows, segments[name], params.seed, params.compute.device),
        params.experts.sasrec,
        name=name,
        key=digest(*inputs, *params.experts.context),
        tuning=params.tuning.of_sasrec(trials_of(project, params)),
        compute=params.compute,
        seed=params.seed,
        folder=project.journals,
        more=more,
        timeout=timeout,
        also_try=[saved[name]] if name in saved else [],
    )


def record_with_plots(project: Project, result: Search[Any], folder: Path) -> Record:
    from citydesk.tuning.plots import draw_search

    record = result.record("live")
    plots = draw_search(result.trials, "NDCG@10", folder)
    record.artifacts = [plot.relative_to(project.root).as_posix() for plot in plots]
    return record


def describe(result: Search[Any]) -> str:
    shown = {key: f"{v:.3g}" if isinstance(v, float) else v for key, v in result.found.items()}
    found = ", ".join(f"{key} {value}" for key, value in shown.items())
    return (
        f"The best of {len(result.trials)} trials is trial {result.winner}, with NDCG@10 "
        f"{result.value:.4f}. Trial 1, the default, has {result.value_of_default:.4f}.\n"
        f"The best settings: {found}"
    )
