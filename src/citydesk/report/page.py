"""The report: one HTML file that needs nothing else."""

from filelock import FileLock

from citydesk.files import write_atomically
from citydesk.project.folder import Project
from citydesk.project.params import Params
from citydesk.report import background, results
from citydesk.report.data import ReportData
from citydesk.report.templating import environment
from citydesk.tracking.registry import Registry
from citydesk.tracking.runs import attach


def write_report(project: Project, params: Params) -> None:
    """Draw the page from the last run and the registry as it is now, and log it to that run."""
    project.state.mkdir(mode=0o700, exist_ok=True)
    with FileLock(project.state / "report.lock"):  # so that the last to write has read last
        data = ReportData.read(project, Registry.of(project, params.tracking))
        write_atomically(project.report, render(data))
        attach(project, params, project.report)


def render(data: ReportData, template: str = "report.html") -> str:
    page = environment().get_template(template)
    return page.render(data=data, results=results, background=background)
