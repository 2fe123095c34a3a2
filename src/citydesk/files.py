"""Looking for a file, and writing one in one step."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def exists(path: Path) -> bool:
    """`Path.exists` also says no where it may not look. This raises PermissionError there."""
    try:
        path.stat()
    except PermissionError:
        raise
    except OSError:
        return False
    return True


def write_atomically(path: Path, content: str | bytes) -> None:
    """A reader, or a run that was killed, sees the old file or the new one and never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with draft.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())  # or a power cut could leave the new name on an empty file
        with suppress(FileNotFoundError):
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def private_draft(path: Path) -> Iterator[Path]:
    """An empty file that only its owner can read. It replaces `path` if the block succeeds."""
    draft = path.with_name(f".{path.name}.draft")
    try:
        draft.unlink(missing_ok=True)  # of a writer that was killed
        draft.touch(mode=0o600, exist_ok=False)
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
