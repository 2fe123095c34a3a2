"""Publish the records of the stage that is named on the command line, as a run of its own."""

import sys

from citydesk.pipelines.stage import stage
from citydesk.project.folder import Project
from citydesk.project.params import Params
from citydesk.tracking.runs import publish


@stage
def run(project: Project, params: Params) -> None:
    name = sys.argv[1]
    publish(project, params, title=name.replace("_", " "), stages=[name], protocol="by row")
    print("Published to MLflow.")
