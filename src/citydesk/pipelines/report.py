"""Write the report for editors, and log it to MLflow."""

from citydesk.pipelines.stage import stage
from citydesk.project.folder import Project
from citydesk.project.params import Params
from citydesk.report.page import write_report


@stage
def run(project: Project, params: Params) -> None:
    write_report(project, params)
    print(f"The report for editors is {project.report.relative_to(project.root)}.")
