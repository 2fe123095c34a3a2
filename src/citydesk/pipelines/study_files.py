"""What the two study stages read and write."""

import pandas as pd

from citydesk.data.click_file import read_counted
from citydesk.data.log import Log
from citydesk.data.spreadsheet import write_csv
from citydesk.data.tables import CLICK_COLUMNS
from citydesk.files import write_atomically
from citydesk.project.folder import Project
from citydesk.studies.study import StudyResults
from citydesk.tracking.records import PARENT, Record, write_records

DIGITS = 6


def read_log(project: Project) -> Log:
    """The papers' protocols know only clicks that count."""
    clicks = read_counted(project.clicks, CLICK_COLUMNS)
    return Log.from_frames(clicks, pd.read_parquet(project.articles))


def row_record(name: str, kind: str, row: dict[str, object]) -> Record:
    """A table's row as a run: its numbers are the metrics, and the rest are tags."""
    metrics = {key: value for key, value in row.items() if isinstance(value, int | float)}
    tags = {key: str(value) for key, value in row.items() if key not in {*metrics, "kind"}}
    return Record(name, kind, metrics=dict(metrics), tags=tags)


def write_study(
    project: Project, name: str, study: StudyResults, tests: str, page: str, records: list[Record]
) -> None:
    """`tests` names the file of comparisons."""
    files = [project.reports / f"study-{name}{end}" for end in (".csv", f"-{tests}.csv", ".md")]
    write_csv(study.results.round(DIGITS), files[0])
    write_csv(study.comparisons.round(DIGITS), files[1])
    write_atomically(files[2], page)
    paths = [file.relative_to(project.root).as_posix() for file in files]
    write_records(project, f"study_{name}", [Record(name, PARENT, artifacts=paths), *records])
