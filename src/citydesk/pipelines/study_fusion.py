"""The 2025 paper's tables, with our additions and their ablation."""

from citydesk.experts.settings import SASRecSettings
from citydesk.hashing import digest
from citydesk.pipelines.stage import stage
from citydesk.pipelines.study_files import read_log, row_record, write_study
from citydesk.project.folder import Project
from citydesk.project.params import Params
from citydesk.studies.fusion.experts import sized_objective, tuning_task
from citydesk.studies.fusion.protocols import DataSplit
from citydesk.studies.fusion.run import study_fusion
from citydesk.studies.fusion.summary import summary
from citydesk.tracking.records import Record
from citydesk.tuning.search import search

# The pipeline's space is made for its own, shorter training. The study sets these itself.
NOT_SEARCHED = {"epochs", "keyed_by", "most_clicks"}


@stage
def run(project: Project, params: Params) -> None:
    settings, records = params.studies.fusion, list[Record]()
    tuning = params.tuning.of_sasrec(settings.trials)
    space = {name: own for name, own in tuning.space.items() if name not in NOT_SEARCHED}
    inputs = project.clicks, project.articles, project.inputs / "code/study_fusion"
    caps = settings.model_dump_json(include={"clicks", "questions", "fusion_questions"})

    def tune(name: str, split: DataSplit) -> SASRecSettings:
        found = search(
            sized_objective,
            tuning_task(split, params.seed, params.compute.device),
            settings.sasrec,
            name=f"sasrec_global under {name}",
            key=digest(*inputs, caps),
            tuning=tuning.model_copy(update={"space": space}),
            compute=params.compute,
            seed=params.seed,
            folder=project.journals,
        )
        records.append(found.record(name))
        return found.best

    log, tuner = read_log(project), tune if settings.trials > 1 and space else None
    study = study_fusion(log, settings, params.segments, params.compute, params.seed, tuner)
    records += [
        row_record("{model} under {protocol}".format(**row), row["kind"], row)
        for row in study.results.to_dict("records")
        if row["kind"] != "expert" or row["model"].startswith("sasrec")
    ]
    write_study(project, "fusion", study, "ablation", summary(study), records)
