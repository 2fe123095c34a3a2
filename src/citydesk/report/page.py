"""The report: one HTML file that needs nothing else."""

import sys

from filelock import FileLock

from citydesk.errors import CitydeskError
from citydesk.files import write_atomically
from citydesk.project.folder import Project
from citydesk.project.params import Params
from citydesk.tracking.registry import Registry

# Whoever changes the champion imports this module, and should pay for matplotlib only to draw.
lazy from citydesk.report import background, results
lazy from citydesk.report.data import ReportData
lazy from citydesk.report.templating import environment
lazy from citydesk.tracking.runs import attach


def write_report(project: Project, params: Params) -> None:
    """Draw the page from the last run and the registry as it is now, and log it to that run."""
    project.state.mkdir(mode=0o700, exist_ok=True)
    with FileLock(project.state / "report.lock"):  # so that the last to write has read last
        data = ReportData.read(project, Registry.of(project, params.tracking))
        write_atomically(project.report, render(data))
        attach(project, params, project.report)


def refresh_report(project: Project) -> None:
    """After a change of champion: redraw the report, if there is one.

    It waits for no run, and a failure is only a warning.
    """
    try:
        if project.report.exists():
            write_report(project, project.params)
    except Exception as error:  # the champion has changed, whatever happens here
        cause = error if isinstance(error, CitydeskError) else f"{error!r}. Use `citydesk report`."
        print(f"The report may still describe the former champion. {cause}", file=sys.stderr)


def render(data: ReportData, template: str = "report.html") -> str:
    page = environment().get_template(template)
    return page.render(data=data, results=results, background=background)
