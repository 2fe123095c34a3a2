"""Redraws the report for whoever changes the champion, who pays for matplotlib only then."""

import sys

from citydesk.errors import CitydeskError
from citydesk.project.folder import Project


def refresh_report(project: Project) -> None:
    """After a change of champion: redraw the report, if there is one.

    It waits for no run, and a failure is only a warning.
    """
    try:
        if project.report.exists():
            from citydesk.report.page import write_report

            write_report(project, project.params)
    except Exception as error:  # the champion has changed, whatever happens here
        cause = error if isinstance(error, CitydeskError) else f"{error!r}. Use `citydesk report`."
        print(f"The report may still describe the former champion. {cause}", file=sys.stderr)
