"""The backup file: a ZIP archive of a mark, the project's files, the store, and a manifest."""

import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Self
from zipfile import BadZipFile, ZipFile

from pydantic import BaseModel

from citydesk.errors import CitydeskError
from citydesk.files import private_draft

MARK, FILES, STORE, MANIFEST = "citydesk-backup", "project/", "store.db", "manifest.json"
FORMAT = "1"  # the mark's content
NAME_OFFSET = 30  # of a ZIP file's first member
CHUNK = 2**20
# A flipped bit may also claim another method, encryption, or an offset outside the file.
_DAMAGE = (BadZipFile, zlib.error, EOFError, KeyError, ValueError, RuntimeError, OSError)


class BackupManifest(BaseModel):
    files: list[str]  # relative to the project's root
    identity: str | None = None  # of the store, if there was one
    head: int = 0


def is_backup(file: Path) -> bool:
    with file.open("rb") as opened:
        return opened.read(NAME_OFFSET + len(MARK))[NAME_OFFSET:] == MARK.encode()


def is_safe(name: str) -> bool:
    """Whether a path stays inside a project on any system, and out of git's own files."""
    parts = name.replace("\\", "/").lower().split("/")
    return not (PureWindowsPath(name).drive or {"", ".", "..", ".git"}.intersection(parts))


@dataclass(frozen=True)
class Backup:
    archive: ZipFile
    manifest: BackupManifest

    @classmethod
    @contextmanager
    def open(cls, file: Path) -> Iterator[Self]:
        """Reads it through first, so that a damaged one changes nothing."""
        if not is_backup(file):
            raise CitydeskError(f"{file} is not a backup. Give one that `citydesk backup` wrote.")
        damaged = CitydeskError(f"{file} is damaged, so nothing was restored. Use another backup.")
        try:
            with ZipFile(file) as archive:
                is_known = archive.read(MARK).decode() == FORMAT
                manifest = _checked_manifest(archive) if is_known else None
        except _DAMAGE:
            raise damaged from None
        if not manifest:
            raise CitydeskError(f"A newer citydesk wrote {file}. Install that one to restore it.")
        if unsafe := [name for name in manifest.files if not is_safe(name)]:
            raise CitydeskError(
                f"{file} holds {unsafe[0]!r:.80}, which is no file of a project, so nothing was "
                "restored. Use a backup that `citydesk backup` wrote."
            )
        with ZipFile(file) as archive:
            yield cls(archive, manifest)

    @property
    def size(self) -> int:
        return sum(member.file_size for member in self.archive.infolist())

    def matches(self, name: str, file: Path) -> bool:
        """Whether the project's file of this name is in the backup as it is on disk."""
        if name not in self.manifest.files or not file.is_file():
            return False
        with self.archive.open(FILES + name) as kept, file.open("rb") as present:
            while (chunk := kept.read(CHUNK)) == present.read(CHUNK):
                if not chunk:
                    return True
        return False

    def extract(self, member: str, file: Path) -> None:
        """For its owner alone, unless it replaces a file that others could read."""
        is_program = self.archive.getinfo(member).external_attr >> 16 & 0o100
        with private_draft(file) as draft, self.archive.open(member) as kept:
            with draft.open("wb") as target:
                shutil.copyfileobj(kept, target, CHUNK)
            if file.exists():
                shutil.copymode(file, draft)
            elif is_program:
                draft.chmod(0o700)


def _checked_manifest(archive: ZipFile) -> BackupManifest:
    manifest = BackupManifest.model_validate_json(archive.read(MANIFEST))
    members = [FILES + name for name in manifest.files] + [STORE] * bool(manifest.identity)
    if sorted(archive.namelist()) != sorted([MARK, MANIFEST, *members]) or archive.testzip():
        raise BadZipFile
    return manifest
