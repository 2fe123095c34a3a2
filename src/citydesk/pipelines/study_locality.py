"""The 2022 paper's tables, and a verdict for each category."""

from citydesk.pipelines.stage import run_stage
from citydesk.pipelines.study_files import read_log, row_record, runner, write_study
from citydesk.project.folder import Project
from citydesk.project.params import Params
from citydesk.studies.locality.run import study_locality
from citydesk.studies.locality.summary import summary


def run(project: Project, params: Params) -> None:
    design = params.studies.locality, params.segments, params.seed, runner(params)
    findings = study_locality(read_log(project), *design)
    records = [
        row_record("{model} {train} on {test}".format(**row), "baseline", row)
        for row in findings.results.query("table == 3").to_dict("records")
    ]
    records += [
        row_record("{model} against {against}".format(**row), "verdict", row)
        for row in findings.comparisons.query("subcategory == 'all'").to_dict("records")
    ]
    write_study(project, "locality", findings, "verdicts", summary(findings), records)


if __name__ == "__main__":
    run_stage(run)
