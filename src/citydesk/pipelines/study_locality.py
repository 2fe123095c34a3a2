"""The 2022 paper's tables, and a verdict for each category."""

from citydesk.pipelines.stage import stage
from citydesk.pipelines.study_files import read_log, row_record, write_study
from citydesk.project.folder import Project
from citydesk.project.params import Params
from citydesk.studies.locality.run import study_locality
from citydesk.studies.locality.summary import summary


@stage
def run(project: Project, params: Params) -> None:
    settings = params.studies.locality, params.segments, params.compute
    study = study_locality(read_log(project), *settings, params.seed)
    records = [
        row_record("{model} {train} on {test}".format(**row), "baseline", row)
        for row in study.results.query("table == 3").to_dict("records")
    ]
    records += [
        row_record("{model} against {against}".format(**row), "verdict", row)
        for row in study.comparisons.query("subcategory == 'all'").to_dict("records")
    ]
    write_study(project, "locality", study, "verdicts", summary(study), records)
