"""How the last run went. Its log may name a reader, so only a stage's name is taken from it."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from citydesk.data.tables import HOUR
from citydesk.project.folder import Project
from citydesk.store.retraining import RetrainingState

STAGES = {
    "ingest": "reading the clicks and stories",
    "label": "labelling the stories",
    "validate": "checking the data",
    "tune": "choosing settings",
    "experts": "training",
    "fusion": "training",
    "evaluate": "measuring the new model",
    "register": "saving the new model",
    "report": "writing the report",
}
OUTCOMES = {
    "is the new champion": "It did well enough to be put in use.",
    "is still the champion": "It was the one in use already.",
    "is not promoted": "It was not put in use.",
}
LOG_TAIL = 1_000_000  # bytes


class LastRun(NamedTuple):
    is_running: bool  # another one, now
    ended: int  # 0: there has been none
    failures: int  # in a row
    stage: str  # in which it failed, if that is known
    trained: int  # when a run last came up with a model
    outcome: str  # of that


def last_run(project: Project, state: RetrainingState) -> LastRun:
    """A run by hand counts like one of the service's."""
    trained, outcome, stage = 0, "", ""
    with suppress(OSError, ValueError):
        trained = _written(project.registration)
        summary = json.loads(project.registration.read_bytes()).get("summary", "")
        outcome = next((said for words, said in OUTCOMES.items() if words in summary), "")
    failures = state.failures if state.ended > trained else 0
    if failures:
        with suppress(OSError):
            log = Path(f"{project.run_log}.1") if state.holder else project.run_log
            if abs(_written(log) - state.ended) < HOUR:  # or else another machine ran it
                stage = _last_stage(log)
    return LastRun(bool(state.holder), max(state.ended, trained), failures, stage, trained, outcome)


def _written(file: Path) -> int:
    return file.stat().st_mtime_ns // 1000


def _last_stage(log: Path) -> str:
    with log.open("rb") as file:
        file.seek(max(log.stat().st_size - LOG_TAIL, 0))
        names = re.findall(rb"\n== ([a-z]+)", file.read())
    return STAGES.get(names[-1].decode(), "") if names else ""
