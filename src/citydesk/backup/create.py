"""Taking a backup, while the service and a run go on."""

import os
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from fnmatch import fnmatchcase
from pathlib import Path
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from filelock import FileLock

from citydesk.backup import archive
from citydesk.backup.archive import BackupManifest, is_backup, is_safe
from citydesk.backup.databases import copy_sqlite, export_store
from citydesk.errors import CitydeskError
from citydesk.files import exists, private_draft
from citydesk.project.folder import Project
from citydesk.store.project_store import ProjectStore
from citydesk.store.schema import file_of
from citydesk.store.store import Store
from citydesk.tracking.store import TrackingStore

REGISTRY, SUMMARY = "mlruns/mlflow.db", ".citydesk/ingest.json"
# What a run or a start makes again, what is at work, and the databases, which are copied apart.
LEFT_OUT = (
    ".git", "*/.git", "__pycache__", "*/__pycache__", ".dvc/cache", ".dvc/tmp", "dvc_plots",
    "artifacts", "reports", "run.log", "mlflow.db", f"{REGISTRY}*", "mlruns/draft-*",
    "mlruns/*.lock", ".citydesk/*.lock", ".citydesk/.*", ".citydesk/snapshot*",
    ".citydesk/store*", ".citydesk/removals*", ".citydesk/backup-draft", ".citydesk/sample.txt",
    ".citydesk/automatic-files.txt", ".citydesk/retraining.log*",
)  # fmt: skip
OWN_FOLDERS = (".citydesk", "mlruns", "feeds", "labelling")  # these may be links to another disk


def back_up(project: Project, file: Path) -> list[str]:
    """Gives what the user might expect in it, and will not find."""
    if file.exists() and not (file.is_file() and (not file.stat().st_size or is_backup(file))):
        raise CitydeskError(f"{file} exists and is not a backup. Give another name.")
    if not file.parent.is_dir():
        raise CitydeskError(f"There is no folder {file.parent}. Make it, or give another name.")
    left_out = list(_elsewhere(project))
    with (
        scratch_folder(project) as scratch,
        private_draft(file) as draft,
        ZipFile(draft, "w", ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as zipped,
    ):
        zipped.writestr(archive.MARK, archive.FORMAT)
        manifest = BackupManifest(files=[])

        def add(source: Path, name: str) -> None:
            with suppress(FileNotFoundError):  # a run has just removed it
                zipped.write(source, archive.FILES + name)
                manifest.files.append(name)

        # Each part before those that it refers to: the log's summary names a number in the store,
        # and the registry names models' files.
        add(project.reader_summary, SUMMARY)
        if project.has_store:
            ProjectStore(project).close()  # a lost store must not replace a sound backup
            export_store(project.store, store := scratch / "store.db")
            with closing(Store(store, create=False)) as copy:
                manifest.identity, manifest.head = copy.identity, copy.position().head
            zipped.write(store, archive.STORE)
        if exists(registry := project.root / REGISTRY):
            copy_sqlite(registry, scratch / registry.name)
            add(scratch / registry.name, REGISTRY)
        for name, path in _files(project, left_out):
            if name != SUMMARY and path.resolve() not in (file.resolve(), draft.resolve()):
                add(path, name)
        zipped.writestr(archive.MANIFEST, manifest.model_dump_json())
        _spare_fuller_backup(file, zipped.namelist())
    return left_out


@contextmanager
def scratch_folder(project: Project) -> Iterator[Path]:
    """Private, on the project's own disk, and for one backup or restore at a time."""
    project.state.mkdir(mode=0o700, exist_ok=True)
    folder = project.state / "backup-draft"
    with FileLock(project.state / "backup.lock"):
        shutil.rmtree(folder, ignore_errors=True)  # of one that was killed
        folder.mkdir(mode=0o700)
        try:
            yield folder
        finally:
            shutil.rmtree(folder)


def _spare_fuller_backup(file: Path, members: list[str]) -> None:
    """A nightly backup must not replace the only copy of what has just been lost."""
    parts = {archive.STORE: "store", archive.FILES + REGISTRY: "registry"}
    with suppress(BadZipFile, FileNotFoundError), ZipFile(file) as earlier:
        for member in (parts.keys() & earlier.namelist()) - set(members):
            raise CitydeskError(
                f"{file} holds a {parts[member]}, and this project has none. Use "
                "`citydesk restore` if it is lost, or else give another name."
            )


def _files(project: Project, left_out: list[str]) -> Iterator[tuple[str, Path]]:
    store = file_of(project.store)

    def walk(folder: Path, prefix: str) -> Iterator[tuple[str, Path]]:
        for path in sorted(folder.iterdir()):
            name = prefix + path.name
            is_store = store and path.parent == store.parent and path.name.startswith(store.name)
            if is_store or (not prefix.startswith("artifacts/") and _is_left_out(name)):
                continue
            with suppress(FileNotFoundError):
                if not (name.isprintable() and is_safe(name)):
                    left_out.append(f"{name!a}, for its name")
                elif exists(path) and not os.access(path, os.R_OK) and not _is_own(name):
                    left_out.append(f"{name}, which may not be read")
                elif path.is_file() and not is_backup(path):
                    yield name, path
                elif path.is_dir() and path.is_symlink() and name not in OWN_FOLDERS:
                    left_out.append(f"{name}, a link to a folder")
                elif path.is_dir() and not (path / "pyvenv.cfg").exists():
                    yield from walk(path, f"{name}/")

    yield from walk(project.root, "")
    chain = project.labels / "chain"  # the service labels new stories with it
    with suppress(FileNotFoundError):
        yield from walk(chain, f"{chain.relative_to(project.root).as_posix()}/")


def _is_left_out(name: str) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in LEFT_OUT)


def _is_own(name: str) -> bool:
    return name.partition("/")[0] in (*OWN_FOLDERS, "params.yaml", "editorial.yaml", "dvc.yaml")


def _elsewhere(project: Project) -> Iterator[str]:
    tracking = TrackingStore.of(project, project.params.tracking)
    if not tracking.database:
        yield f"the runs and models at {tracking}"
    data = project.params.data
    for source in filter(None, (data.clicks, data.ebnerd, None if data.address else data.articles)):
        path = Path(os.path.normpath(project.root / Path(source).expanduser()))
        if not path.is_relative_to(project.root):
            yield f"{source}, which lies outside the project"
