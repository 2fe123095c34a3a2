"""The tests on readers that the report opens with."""

from contextlib import closing

from citydesk.evaluation.ab.result import Result
from citydesk.project.folder import Project
from citydesk.store.ab_tests import read_result, read_tests
from citydesk.store.errors import StoreError
from citydesk.store.project_store import ProjectStore


def live_results(project: Project) -> list[Result] | None:
    """The running ones and the last to stop, of those with readers. None if the store is down."""
    if not project.has_store:
        return []
    try:
        with closing(ProjectStore(project)) as store:
            results = [read_result(store, test.name) for test in read_tests(store)]
    except StoreError:
        return None
    results = sorted((r for r in results if any(r.sizes)), key=lambda r: r.test.stopped or 0)
    return [r for r in results if not r.test.stopped] + [r for r in results if r.test.stopped][-1:]
