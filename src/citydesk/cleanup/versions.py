"""Remove the files of the versions that old automatic runs registered. Their figures stay."""

import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from typing import Any

from citydesk.data.tables import DAY, NEVER, now
from citydesk.editorial.editorial import EditorialFile
from citydesk.files import write_atomically
from citydesk.project.folder import Project
from citydesk.store.ab_tests import read_tests
from citydesk.store.editorial_changes import read_changes
from citydesk.store.project_store import ProjectStore
from citydesk.tracking.registry import CHAMPION, REMOVED, Registry, Version
from citydesk.tracking.runs import AUTOMATIC

NEWEST_VERSIONS = 6  # a run registers two
FORMER_CHAMPIONS = 5
TIME_TO_PROMOTE = 30 * DAY  # after a test has stopped
FIGURES = ("leaderboard.csv", "slices.csv", "leaderboard-page-load.csv", "slices-page-load.csv")
DONE = "true"


def project_id(project: Project) -> str:
    """It tells this project's automatic runs from another's, on a shared MLflow server."""
    if not project.id_file.exists() or not project.id_file.read_text():
        write_atomically(project.id_file, uuid.uuid4().hex)
    return project.id_file.read_text()


def needed_versions(versions: list[Version]) -> set[str]:
    """By what the registry says of them."""
    aliased = [version.number for version in versions if version.aliases]
    promoted = [version.number for version in versions if "champion_since" in version.tags]
    newest = [version.number for version in versions[-NEWEST_VERSIONS:]]
    return {*aliased, *newest, *promoted[-FORMER_CHAMPIONS - 1 :], *_rollbacks(versions)}


def rankers_in_use(project: Project) -> set[str]:
    """All that a box, a test or the undoing of a promotion may ask for."""
    boxes = EditorialFile(project.editorial, project.editorial_copy).rules.all_boxes
    names = [box.ranker for box in boxes.values()]
    if project.has_store:
        with closing(ProjectStore(project)) as store:
            tests, changes = read_tests(store), read_changes(store)
        recent = (test for test in tests if (test.stopped or NEVER) > now() - TIME_TO_PROMOTE)
        names += [arm for test in recent for arm in test.arms]
        chosen = [change.value for change in changes if not change.undone]
        names += [value.get(key) or "" for value in chosen for key in ("ranker", "former")]
    return {name.lstrip("0") for name in names}


def _rollbacks(versions: list[Version]) -> Iterator[str]:
    """Where one rollback after another would lead."""
    replaced = {version.number: version.tags.get("replaced") for version in versions}
    number = next((version.number for version in versions if CHAMPION in version.aliases), None)
    for _ in range(FORMER_CHAMPIONS):
        if number := replaced.get(number or ""):
            yield number


def remove_old_versions(
    registry: Registry, owner: str, named: set[str], in_use: Iterable[str] = ()
) -> list[str]:
    """Return their numbers. `owner` is a project's id, and `named` the hashes in its lock files."""
    versions = registry.versions()
    needed = needed_versions(versions).union(in_use)
    present = [version for version in versions if version.tags.get(REMOVED) != DONE]
    old = [
        version
        for version in present
        if version.tags.get(AUTOMATIC) == owner
        and version.number not in needed
        and version.tags.get("manifest_md5") not in named
    ]
    removed: list[str] = []
    for version in old:
        with registry.store.connect() as client:
            registry.store.repair_paths()  # a copied project must not delete the original's files
            if not _remove_model(registry, client, version):
                continue
            removed.append(version.number)
            left = (other for other in present if other.number not in removed)
            if all(other.tags.get("key") != version.tags.get("key") for other in left):
                _remove_run_files(registry, client, version)
            # Last, so that the next run finishes what a killed one began.
            client.set_model_version_tag(registry.name, version.number, REMOVED, DONE)
    return removed


def _remove_model(registry: Registry, client: Any, version: Version) -> bool:
    location = client.get_model_version_download_uri(registry.name, version.number)
    siblings = client.search_model_versions(f"run_id = '{version.run_id}'")
    locations = [client.get_model_version_download_uri(v.name, v.version) for v in siblings]
    if locations.count(location) > 1:  # someone has registered the same files again
        return False
    client.set_model_version_tag(registry.name, version.number, REMOVED, "begun")
    if version.number in registry.aliases().values():  # it got one in the meantime
        client.delete_model_version_tag(registry.name, version.number, REMOVED)
        return False
    if registry.store.database:
        with suppress(FileNotFoundError):
            shutil.rmtree(registry.store.folder_at(location).parent)
    else:
        _artifacts(registry, location).delete_artifacts()
    return True


def _remove_run_files(registry: Registry, client: Any, version: Version) -> None:
    """The report, the plots and so on, of the pipeline run that a version came from."""
    experiments = [experiment.experiment_id for experiment in client.search_experiments()]
    same = " AND ".join(f"tags.{tag} = '{version.tags.get(tag)}'" for tag in ("key", AUTOMATIC))
    for run in client.search_runs(experiments, same):
        artifacts = _artifacts(registry, run.info.artifact_uri)
        for file in artifacts.list_artifacts():
            if file.path not in FIGURES:
                artifacts.delete_artifacts(file.path)


def _artifacts(registry: Registry, location: str) -> Any:
    """MLflow's client cannot delete files. This is how `mlflow gc` does it."""
    from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

    return get_artifact_repository(location, tracking_uri=registry.store.uri)
