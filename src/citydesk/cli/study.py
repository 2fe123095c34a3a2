"""citydesk study"""

import click

from citydesk.cli.options import set_option
from citydesk.cli.text import printable
from citydesk.pipelines.runner import exclusive, reproduce
from citydesk.project.folder import STUDIES, Project


@click.command("study")
@click.argument("name", type=click.Choice(["fusion", "locality"]))
@set_option("Change a setting for this run, which leaves params.yaml alone.")
def command(name: str, assignments: tuple[str, ...]) -> None:
    """Repeat a paper's experiments on this project's log.

    `fusion` is the 2025 paper: do fused experts, one for each category and locality, beat one
    global model? `locality` is the 2022 paper: does a model of local news alone help, and in which
    categories? The tables go to reports/study-NAME.csv and to MLflow. A study that is up to date is
    only printed again.

    \b
    Example:
      citydesk study locality
      citydesk study fusion -S studies.fusion.flip_labels=0.2
    """
    project = Project.find()
    with exclusive(project):
        reproduce(project, [f"{STUDIES}:publish_{name}"], assignments)
        page = (project.reports / f"study-{name}.md").read_text(encoding="utf-8")
    click.echo(f"\n{printable(page)}\nEvery row is in reports/study-{name}.csv.")
