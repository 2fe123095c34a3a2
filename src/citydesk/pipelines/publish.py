"""Publish the records of the stage that is named on the command line, as a run of its own."""

import sys

from citydesk.pipelines.stage import run_stage
from citydesk.project.folder import Project
from citydesk.project.params import Params
from citydesk.tracking.runs import publish


def run(project: Project, params: Params) -> None:
    stage = sys.argv[1]
    publish(project, params, title=stage.replace("_", " "), stages=[stage], protocol="by row")
    print("Published to MLflow.")


if __name__ == "__main__":
    run_stage(run)
