"""Remove the project's copies of the log that hold an erased reader."""

import json
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd
import pyarrow

from citydesk.cleanup.cache import CacheCleanup, locked_cache
from citydesk.cleanup.references import listings, object_name, object_path
from citydesk.data.click_file import read_clicks, write_clicks
from citydesk.errors import CitydeskError
from citydesk.files import private_draft
from citydesk.project.dvc_cache import DvcCache
from citydesk.project.folder import Project
from citydesk.store.merging import without_erased
from citydesk.store.project_store import ProjectStore
from citydesk.store.store import Store


@dataclass
class ErasedCopies:
    removed: list[Path] = field(default_factory=list)  # or written anew without those readers
    kept: dict[Path, str] = field(default_factory=dict)  # and why


def remove_erased_copies(project: Project, *, automatic_only: bool = False) -> ErasedCopies:
    """For every erasure in the store. Call it under the lock of a run.

    It does not see the newsroom's exports, backups, or a DVC remote.
    """
    copies = ErasedCopies()
    for draft in project.state.glob(f".{project.reader_log.name}.*"):  # of a killed run
        draft.unlink()
    if not project.has_store:
        return copies
    with closing(ProjectStore(project)) as store:
        if not (erased := store.erasures()):
            return copies

        def holds_erased(log: Path) -> bool:
            try:
                readers = pd.read_parquet(log, columns=["reader_id"])["reader_id"]
            except pyarrow.ArrowException, OSError:
                return log.exists()  # a damaged copy may
            return bool(store.identify(erased, readers.astype("category").cat.categories))

        if holds_erased(project.reader_log):
            _rewrite(project.reader_log, erased, store)
            copies.removed.append(project.reader_log)
        if holds_erased(project.clicks):
            project.clicks.unlink()  # the next run makes it again
            copies.removed.append(project.clicks)
        try:
            with locked_cache(project) as cleanup:
                logs = set(cached_logs(cleanup.cache))
                if automatic_only:
                    logs &= cleanup.automatic
                for log in filter(holds_erased, logs):
                    if reason := _reason_to_keep(cleanup, log, automatic_only):
                        copies.kept[log] = reason
                    else:
                        log.unlink()
                        copies.removed.append(log)
        except CitydeskError as error:
            copies.kept[DvcCache.of(project).folder] = str(error)
    return copies


def _rewrite(log: Path, erased: set[str], store: Store) -> None:
    """The champion knows its readers from this copy, so the others stay."""
    try:
        clicks = without_erased(read_clicks(log), erased, store)
    except pyarrow.ArrowException, OSError:
        log.unlink()
    else:
        with private_draft(log) as draft:
            write_clicks(clicks, draft)


def cached_logs(cache: DvcCache) -> Iterator[Path]:
    for listing in listings(cache):
        files = {file["relpath"]: file.get("md5") for file in json.loads(listing.read_bytes())}
        if "ingest.json" in files and (log := files.get("clicks.parquet")):
            yield object_path(cache, log)


def _reason_to_keep(cleanup: CacheCleanup, log: Path, automatic_only: bool) -> str | None:
    name, cache = object_name(log), cleanup.cache
    is_private = cache.host == cleanup.project and not cache.other_projects(cleanup.project)
    reasons = {
        "A committed dvc.lock names it.": name in cleanup.committed,
        "The cache is shared with other users.": cache.shared,
        "Another project that uses this cache names it.": name in cleanup.of_other_projects,
        "It may be another project's.": not is_private and log not in cleanup.automatic,
        "A run by hand made it too.": automatic_only and name in cleanup.of_other_runs,
    }
    return next((reason for reason, applies in reasons.items() if applies), None)
