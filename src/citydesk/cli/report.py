"""citydesk report"""

import click

from citydesk.pipelines.runner import exclusive
from citydesk.project.folder import Project


@click.command("report")
@click.option("--open", "show", is_flag=True, help="Open it in your browser.")
def command(show: bool) -> None:
    """Write the report for editors: one page that works offline.

    It trains nothing. It describes the last run and today's champion, with any study that was run.

    \b
    Example:
      citydesk report --open
    """
    from citydesk.report.page import write_report

    project = Project.find()
    with exclusive(project):
        write_report(project, project.params)
    click.echo(f"The report is {project.report}")
    if show:
        click.launch(project.report.as_uri())
