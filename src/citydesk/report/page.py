"""The report: one HTML file that needs nothing else."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from citydesk.data.tables import timestamp
from citydesk.evaluation.ab import words as ab_words
from citydesk.files import write_atomically
from citydesk.project.folder import Project
from citydesk.project.params import Params
from citydesk.report import background, results, words
from citydesk.report.data import ReportData
from citydesk.tracking.registry import Registry
from citydesk.tracking.runs import attach


def write_report(project: Project, params: Params) -> None:
    """Draw the page from the last run and the registry as it is now, and log it to that run."""
    data = ReportData.read(project, Registry.of(project, params.tracking))
    write_atomically(project.report, render(data))
    attach(project, params, project.report)


def render(data: ReportData, template: str = "report.html") -> str:
    templates = Environment(
        loader=PackageLoader("citydesk.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"percent": words.percent, "count": "{:,.0f}".format, "day": words.day}
    templates.filters["moment"] = timestamp
    page = templates.get_template(template)
    return page.render(
        data=data, results=results, background=background, words=words, ab_words=ab_words
    )
