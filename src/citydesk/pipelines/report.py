"""Write the report for editors, and log it to MLflow."""

from citydesk.pipelines.stage import run_stage
from citydesk.project.folder import Project
from citydesk.project.params import Params
from citydesk.report.page import write_report


def run(project: Project, params: Params) -> None:
    write_report(project, params)
    print(f"The report for editors is {project.report.relative_to(project.root)}.")


if __name__ == "__main__":
    run_stage(run)
