"""Hashes of texts and files, so that results go stale when either changes."""

import hashlib
from pathlib import Path


def digest(*parts: str | Path) -> str:
    """A short hash of texts, of files, and of everything in folders."""
    total = hashlib.sha256()
    for part in parts:
        if isinstance(part, str):
            total.update(hashlib.sha256(part.encode()).digest())
        elif part.is_dir():
            files = sorted(file for file in part.rglob("*") if file.is_file())
            named = (each for file in files for each in (file.relative_to(part).as_posix(), file))
            total.update(digest(*named).encode())
        else:
            with part.open("rb") as content:
                total.update(hashlib.file_digest(content, "sha256").digest())
    return total.hexdigest()[:16]
