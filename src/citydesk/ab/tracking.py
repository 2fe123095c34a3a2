"""Keeps MLflow up to date with the tests in the store."""

from filelock import FileLock

from citydesk.data.tables import HOUR, now
from citydesk.project.folder import Project
from citydesk.store.ab_tests import read_result, read_tests
from citydesk.store.list_totals import read_totals
from citydesk.store.store import Store
from citydesk.tracking.ab_runs import log_test, tag_versions
from citydesk.tracking.registry import Registry


def track(project: Project, store: Store, name: str) -> None:
    """Writes only what MLflow lacks, so it may be called at any time."""
    registry = Registry.of(project, project.params.tracking)
    with FileLock(project.state / "ab-tracking.lock"):  # the service and a command may both be here
        if registry.store.missing:  # the next run must still see that what it published is gone
            project.tracking_identity.unlink(missing_ok=True)
        result = read_result(store, name)
        experiment = project.params.tracking.experiment
        run_id = log_test(registry.store, experiment, result, today=store.day_of(now()))
        tag_versions(registry, result, run_id, read_totals(store, ["version", "arm"], test=name))


class Tracker:
    """For the service: tracks a test as it starts and stops, at a new verdict, and hourly."""

    def __init__(self, project: Project, store: Store) -> None:
        self._project, self._store = project, store
        self._tracked: dict[str, object] = {}

    def keep_current(self) -> None:
        for test in reversed(read_tests(self._store)):
            state = test.stopped or (now() // HOUR, read_result(self._store, test.name).verdict)
            if self._tracked.get(test.name) != state:
                track(self._project, self._store, test.name)
                self._tracked[test.name] = state
