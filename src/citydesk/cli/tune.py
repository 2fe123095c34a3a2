"""citydesk tune"""

import click

from citydesk.hashing import digest
from citydesk.pipelines.runner import exclusive, reproduce
from citydesk.pipelines.tune import describe, record_with_plots, search_segment
from citydesk.project.folder import Project
from citydesk.project.params import override
from citydesk.tracking.runs import log_once, provenance
from citydesk.tuning.tuned import save_best_params


@click.command("tune")
@click.option("--trials", type=click.IntRange(1), default=20, help="To add.")
@click.option(
    "--timeout",
    type=click.FloatRange(0, min_open=True),
    metavar="SECONDS",
    help="Start no trial after this long.",
)
@click.option("--jobs", type=click.IntRange(1), help="Trials side by side. [default: tuning.jobs]")
@click.option("--segment", default="global", help="Such as local, or Sports/all.")
def command(trials: int, timeout: float | None, jobs: int | None, segment: str) -> None:
    """Search for better settings of SASRec.

    This adds trials to the study that the pipeline began, over tuning.space in params.yaml.
    It can be stopped and resumed. The next run uses what it found.

    \b
    Example:
      citydesk tune --trials 40 --timeout 3600 --jobs 4
    """
    project = Project.find()
    with exclusive(project):
        params = reproduce(project, ["validate"])
        params = override(params, [f"tuning.jobs={jobs or params.tuning.jobs}"])
        result = search_segment(project, params, segment, trials, timeout)
        save_best_params(project, segment, result.found)
        record = record_with_plots(project, result, project.reports / "tuning")
        tags = provenance(project, digest(project.inputs / "code/tune"))
        tags["key"] = digest(result.key, str(len(result.trials)))
        log_once(project, params, record, tags)
    click.echo(describe(result))
    click.echo(f"They are kept in {project.best_params.name}, for the next `citydesk run`.")
