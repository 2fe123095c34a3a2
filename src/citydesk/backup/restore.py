"""Bringing back a whole project, or the store that one has lost."""

import json
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from citydesk.backup import archive, databases
from citydesk.backup.archive import Backup
from citydesk.backup.create import REGISTRY, SUMMARY, scratch_folder
from citydesk.cleanup.erasure import remove_erased_copies
from citydesk.errors import CitydeskError
from citydesk.files import private_draft, write_atomically
from citydesk.project.folder import Project
from citydesk.store import removals
from citydesk.store.errors import LostStoreError
from citydesk.store.project_store import ProjectStore
from citydesk.store.schema import file_of
from citydesk.store.snapshot import delete_snapshot
from citydesk.store.store import Store
from citydesk.tracking.store import TrackingStore

PIPELINE = "dvc.yaml"
BRIEF_LOCKS = ("removals", "backup", "token", "password")


def restore(
    file: Path, folder: Path, *, force: bool = False, store_only: bool = False
) -> Iterator[str]:
    """Says what it does as it goes."""
    with Backup.open(file) as backup:
        project = Project.find(folder) if store_only else Project(folder.resolve())
        _require_room(backup, project)
        with _idle(project):
            store_only = store_only or (not force and _wants_only_its_store(backup, project))
            if store_only and not backup.manifest.identity:
                raise CitydeskError(
                    f"{file} holds no store. Use a later backup, or --without-backup."
                )
            if not store_only:
                _write_files(backup, project)
                _inherit_record(backup, project)
                yield f"Restored {len(backup.manifest.files):,} files to {project.root}."
            yield from _restore_store(backup, Project(project.root), force, store_only)


def accept_store(project: Project) -> Iterator[str]:
    """Go on with what is left of a lost store, which may be nothing."""
    with _idle(project):
        if not _is_lost(project):
            raise CitydeskError("The store is not lost, so there is nothing to do.")
        yield from _make_do(project)


def _restore_store(
    backup: Backup, project: Project, force: bool, store_only: bool
) -> Iterator[str]:
    is_lost, file = _is_lost(project), file_of(project.store)
    if not backup.manifest.identity:
        yield from _make_do(project) if is_lost else ()
        return
    # A lost SQLite store is set aside, so nothing is overwritten.
    is_spare = file and (is_lost or not file.exists())
    if not (force or is_spare) and databases.holds_rows(project.store):
        if store_only or is_lost or not _has_outlived(backup, project):
            raise CitydeskError(
                "The store holds clicks or articles, and stays as it is. To replace them with the "
                "backup's, add --store-only --force."
            )
        yield "The store is newer than the backup, and stays as it is."
        return
    if not backup.matches(SUMMARY, project.reader_summary):
        _replay_whole_store(project)
    with scratch_folder(project) as scratch:
        backup.extract(archive.STORE, source := scratch / "store.db")
        Store(source, create=False).close()  # brings it up to date, or refuses it
        yield from _set_aside(file) if file else ()
        databases.import_store(source, project.store)
    yield "Restored the store."
    yield from _apply_record(project)


def _make_do(project: Project) -> Iterator[str]:
    _replay_whole_store(project)
    file = file_of(project.store)
    # SQLite would delete the log of an empty file.
    if file and not (file.exists() and file.stat().st_size and databases.is_intact(file)):
        yield from _set_aside(file)
    databases.add_missing_tables(project.store)
    has_rows = databases.holds_rows(project.store)
    yield "Going on with the store as it is." if has_rows else "Going on with an empty store."
    yield from _apply_record(project)


def _apply_record(project: Project) -> Iterator[str]:
    delete_snapshot(project.snapshot)
    with closing(ProjectStore(project, accept=True)) as store:
        kinds = [removal.kind for removal in store.carried_over if not removal.lifted]
    if kinds:
        counts = (f"{kind}s {kinds.count(kind):,}" for kind in ("withdrawal", "erasure"))
        yield f"Applied again what it lacked: {', '.join(counts)}."
    if "erasure" in kinds:
        remove_erased_copies(project)


def _set_aside(file: Path) -> Iterator[str]:
    if aside := databases.set_aside(file):
        yield f"The former store is now {aside}. It names readers, so delete it when you can."


def _replay_whole_store(project: Project) -> None:
    """The log's summary says which rows a model may skip, and it speaks of other rows."""
    with suppress(FileNotFoundError, ValueError):
        summary = json.loads(project.reader_summary.read_text())
        if summary.get("store", {}).pop("version", None):
            write_atomically(project.reader_summary, json.dumps(summary, indent=2))


def _is_lost(project: Project) -> bool:
    if not project.has_store:
        return False
    try:
        ProjectStore(project).close()
    except LostStoreError:
        return True
    file = file_of(project.store)
    return bool(file and not databases.is_intact(file))


def _has_outlived(backup: Backup, project: Project) -> bool:
    """As PostgreSQL does when only the project's machine is lost."""
    with closing(ProjectStore(project)) as store:
        same = store.identity == backup.manifest.identity
        return same and store.position().head >= backup.manifest.head


def _wants_only_its_store(backup: Backup, project: Project) -> bool:
    """Refuses if anything else would be overwritten."""
    present = [name for name in backup.manifest.files if (project.root / name).exists()]
    if not (changed := [name for name in present if not backup.matches(name, project.root / name)]):
        return len(present) == len(backup.manifest.files)
    is_project = Project.around(project.root) == project
    if is_project and _is_lost(project):
        has_record = removals.is_readable(project.removals)
        if not (has_record and backup.manifest.identity) or _knows(project, backup):
            return True
    raise CitydeskError(
        f"{project.root} has its own {', '.join(changed[:3])}{', ...' * (len(changed) > 3)}. Name "
        "an empty folder, or add --force to overwrite them, or --store-only to leave them."
    )


def _knows(project: Project, backup: Backup) -> bool:
    if not removals.is_readable(project.removals):
        return False
    with removals.opened(project.removals) as record:
        return backup.manifest.identity in record.heads()


def _inherit_record(backup: Backup, project: Project) -> None:
    """The project around the current folder knows what was withdrawn and erased since."""
    original = Project.around()
    if original and not project.removals.exists() and _knows(original, backup):
        with private_draft(project.removals) as draft:
            databases.copy_sqlite(original.removals, draft)


def _write_files(backup: Backup, project: Project) -> None:
    for suffix in databases.SIDE_FILES:
        (project.root / f"{REGISTRY}{suffix}").unlink(missing_ok=True)
    # The folder is no project until the last file is there.
    for name in sorted(backup.manifest.files, key=lambda name: name == PIPELINE):
        path = project.root / name
        for folder in reversed(path.parents):
            if not folder.is_dir():
                folder.mkdir(mode=0o700)
        backup.extract(archive.FILES + name, path)
    delete_snapshot(project.snapshot)
    project.tracking_identity.unlink(missing_ok=True)  # so that the next run registers again
    if REGISTRY in backup.manifest.files:
        registry = TrackingStore("", project.root / REGISTRY)
        registry.repair_paths()
        registry.link()


def _require_room(backup: Backup, project: Project) -> None:
    nearest = next(path for path in (project.root, *project.root.parents) if path.exists())
    if not nearest.is_dir():
        raise CitydeskError(f"{nearest} is a file. Name a folder to restore into.")
    if backup.size > shutil.disk_usage(nearest).free:
        raise CitydeskError(
            f"The backup unpacks to {backup.size / 1e6:,.0f} MB, more than is free at {nearest}. "
            "Make room, or name another folder."
        )


@contextmanager
def _idle(project: Project) -> Iterator[None]:
    """A service and a run each hold a lock for as long as they last."""
    with ExitStack() as held:
        for path in project.state.glob("*.lock"):
            if path.stem in BRIEF_LOCKS:
                continue
            try:
                held.enter_context(FileLock(path).acquire(timeout=0))
            except Timeout:
                who = "A run" if path.stem == "run" else "The service"
                raise CitydeskError(
                    f"{who} is running in {project.root}. Stop it, and restore again."
                ) from None
        yield
