"""Showing and erasing one reader, in the store and in the project's files."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import pyarrow.compute as pc

from citydesk.cleanup.erasure import ErasedCopies, cached_logs, remove_erased_copies
from citydesk.errors import CitydeskError
from citydesk.files import exists
from citydesk.ingest.formats.table import explain_read_errors
from citydesk.ingest.log_batch import LogBatch
from citydesk.ingest.log_parts import LogParts
from citydesk.ingest.paths import find_files
from citydesk.ingest.summary import ClickSummary
from citydesk.project.dvc_cache import DvcCache
from citydesk.project.folder import Project
from citydesk.store.project_store import ProjectStore
from citydesk.store.readers import clicks_of, is_erased, lists_of, reads_in
from citydesk.store.rows import Writes
from citydesk.store.snapshot import delete_snapshot


def reader_data(project: Project, reader_id: str) -> dict[str, Any]:
    """Each read is listed once, however many copies of the log hold it."""
    erased, clicks, lists = False, [], []
    if project.has_store:
        with closing(ProjectStore(project)) as store:
            erased, clicks = is_erased(store, reader_id), clicks_of(store, reader_id)
            lists = lists_of(store, reader_id)
    reads: dict[tuple[Any, str], dict[str, Any]] = {}
    files = dict(other_files(project, reader_id))
    logs = *cached_logs(DvcCache.of(project)), project.clicks, project.reader_log
    for log in filter(exists, logs):
        try:
            if found := reads_in(log, reader_id):
                reads |= {(read["time"], read["article_id"]): read for read in found}
                files[log] = "A copy of the log."
        except CitydeskError:
            files[log] = "A copy of the log that cannot be read."
    return {
        "reader_id": reader_id,
        "erased": erased,
        "clicks": clicks,
        "lists": lists,
        "reads": [reads[key] for key in sorted(reads)],
        "files": {str(file): what for file, what in files.items()},
    }


def erase_from_store(project: Project, reader_id: str) -> int:
    """Gives the number of clicks that went. A running service follows by itself."""
    with closing(ProjectStore(project)) as store:
        store.write(writes := Writes(erased=[reader_id]))
    delete_snapshot(project.snapshot)
    return writes.erased_clicks


def erase_from_files(project: Project, reader_id: str) -> ErasedCopies:
    """After `erase_from_store`, and under the lock of a run."""
    copies = remove_erased_copies(project)
    if _names(project.sample, reader_id):  # as 0.1.0 wrote it
        project.sample.unlink()
        copies.removed.append(project.sample)
    copies.kept |= other_files(project, reader_id)
    return copies


def other_files(project: Project, reader_id: str) -> Iterator[tuple[Path, str]]:
    """What is the user's to edit or delete."""
    data = project.params.data
    if data.clicks:
        yield from _exports(project, data.clicks, reader_id)
    if data.ebnerd:
        yield project.workspace / data.ebnerd, "Your download, which was not searched."
    for file in (project.workspace / "run.log", project.sample):
        if _names(file, reader_id):
            yield file, "It names the reader."
    for file in (*project.state.glob("store.db.replaced-*"), *project.state.glob("backup-draft/*")):
        yield file, "A copy of the store, which was not searched."


def _exports(project: Project, source: str, reader_id: str) -> Iterator[tuple[Path, str]]:
    """Every row counts, also one that is no page view."""
    settings = project.params.data
    try:
        files = find_files(source, project.workspace)
    except CitydeskError:
        yield project.workspace / source, "Your export, which was not found."
        return
    parts = LogParts(files, settings)
    for file in files:
        try:
            with explain_read_errors(file, settings.encoding, None):
                if _holds(parts, file, reader_id):
                    yield file, "Your export, which names the reader."
        except CitydeskError:
            yield file, "Your export, which cannot be read."


def _holds(parts: LogParts, file: Path, reader_id: str) -> bool:
    if not (part := parts.open(file)):
        return False
    table, layout = part
    columns = dict.fromkeys((*layout.roles["reader_id"], *layout.roles.get("url", ())))
    batches = (LogBatch(b, table, layout, ClickSummary()) for b in table.batches(list(columns)))
    return any(pc.any(pc.equal(b.column("reader_id").names, reader_id)).as_py() for b in batches)


def _names(file: Path, reader_id: str) -> bool:
    if not file.is_file():
        return False
    with file.open(encoding="utf-8", errors="replace") as lines:
        return any(f"Reader {reader_id} last read" in line for line in lines)
