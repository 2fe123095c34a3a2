"""What dates a report although no stage of the pipeline has run."""

import json
import os

from citydesk.hashing import digest
from citydesk.project.folder import Project
from citydesk.project.params import Params
from citydesk.tracking.registry import CHAMPION, Registry

# `citydesk run` hands `chosen_by_hand` down in this variable, so that MLflow is imported only once.
BY_HAND = "CITYDESK_CHOSEN_BY_HAND"


def news_for_report(project: Project, params: Params) -> str:
    """A hash that changes with a study's results, and with a promotion or a rollback by hand."""
    by_hand = os.environ[BY_HAND] if BY_HAND in os.environ else chosen_by_hand(project, params)
    return digest(by_hand, *sorted(project.reports.glob("study-*.csv")))


def chosen_by_hand(project: Project, params: Params) -> str:
    # A run's own promotion must not count: it comes after this hash, and would date the next one.
    if not project.registration.exists():
        return ""
    registry = Registry.of(project, params.tracking)
    registration = json.loads(project.registration.read_text())
    now = registry.aliases().get(CHAMPION), registry.held()
    after_run, no_champion = (registration["champion"], registration["held"]), (None, False)
    return "" if now in (after_run, no_champion) else str(now)
