"""The report: one HTML file that needs nothing else."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from citydesk.project.folder import Project, write_atomically
from citydesk.project.params import Params
from citydesk.report import background, results, words
from citydesk.report.facts import TRENDING, Facts
from citydesk.report.opening import opening
from citydesk.tracking.registry import Registry
from citydesk.tracking.runs import attach


def write_report(project: Project, params: Params) -> None:
    """Draw the page from the last run and the registry as it is now, and log it to that run."""
    facts = Facts.read(project, Registry.of(project, params.tracking))
    write_atomically(project.report, render(facts))
    attach(project, params, project.report)


def render(facts: Facts) -> str:
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"percent": words.percent, "count": "{:,.0f}".format, "day": words.day}
    return templates.get_template("report.html").render(
        facts=facts,
        opening=opening(facts),
        ours=facts.board[facts.model],
        trending=facts.board[TRENDING],
        results=results,
        background=background,
        words=words,
    )
