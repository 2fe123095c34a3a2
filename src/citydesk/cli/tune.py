"""citydesk tune"""

from typing import Any

import click

from citydesk.errors import CitydeskError
from citydesk.hashing import digest
from citydesk.pipelines.runner import exclusive, reproduce
from citydesk.pipelines.tune import GLOBAL, describe, record_with_plots, search_segment
from citydesk.project.folder import Project
from citydesk.project.params import Params, override
from citydesk.tracking.runs import log_once, provenance
from citydesk.tuning.search import Search
from citydesk.tuning.tuned import read_best_params, save_best_params


@click.command("tune")
@click.option("--trials", type=click.IntRange(1), default=20, help="To add, for each model.")
@click.option(
    "--timeout",
    type=click.FloatRange(0, min_open=True),
    metavar="SECONDS",
    help="Start no trial after this long.",
)
@click.option("--jobs", type=click.IntRange(1), help="Trials side by side. [default: tuning.jobs]")
@click.option("--model", type=click.Choice(["gated", "sasrec"]), help="[default: both]")
@click.option("--segment", help="Tune SASRec alone, for a segment such as local or Sports/all.")
def command(
    trials: int, timeout: float | None, jobs: int | None, model: str | None, segment: str | None
) -> None:
    """Search for better settings of the gated ranker and of SASRec.

    This adds trials to the studies that the pipeline began, over tuning.space in params.yaml.
    It can be stopped and resumed. The next run uses what it found.

    \b
    Example:
      citydesk tune --trials 40 --timeout 3600 --jobs 4
      citydesk tune --model gated
    """
    project = Project.find()
    if model == "gated" and segment:
        raise CitydeskError("The gated ranker has no segments. Leave --segment out.")
    tuning = project.params.tuning
    gated = model == "gated" or bool(not model and not segment and tuning.of_gated().space)
    sasrec = model != "gated" and (not gated or bool(tuning.of_sasrec(0).space))
    timeout = timeout and timeout / (gated + sasrec)

    def prepared(stage: str) -> Params:
        return override(reproduce(project, [stage]), [f"tuning.jobs={jobs or tuning.jobs}"])

    with exclusive(project):
        if sasrec:  # first, since the ranker reads it
            params, name = prepared("validate"), segment or GLOBAL
            result = search_segment(project, params, name, trials, timeout)
            segments = read_best_params(project).segments | {name: result.found}
            save_best_params(project, segments=segments)
            _publish(project, params, result, "SASRec", "tune", "tuning")
        if gated:
            _tune_gated(project, prepared("experts"), trials, timeout)
    click.echo(f"They are kept in {project.best_params.name}, for the next `citydesk run`.")


def _tune_gated(project: Project, params: Params, trials: int, timeout: float | None) -> None:
    from citydesk.pipelines.extractors import feature_extractors
    from citydesk.pipelines.gated_search import search_gated
    from citydesk.pipelines.inputs import Inputs

    inputs = Inputs.read(project, params)
    result = search_gated(project, inputs, feature_extractors(project, inputs)[0], trials, timeout)
    replaced = params.fusion.gated.model_dump(include=set(result.found))
    save_best_params(project, gated=result.found, gated_instead_of=replaced)
    _publish(project, params, result, "The gated ranker", "fusion", "tuning/gated")


def _publish(
    project: Project, params: Params, result: Search[Any], title: str, stage: str, folder: str
) -> None:
    record = record_with_plots(project, result, project.reports / folder)
    tags = provenance(project, digest(project.inputs / "code" / stage))
    tags["key"] = digest(result.key, str(len(result.trials)))
    log_once(project, params, record, tags)
    click.echo(f"{title}: {describe(result)}")
