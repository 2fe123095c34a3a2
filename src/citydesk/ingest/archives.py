"""The files in which a project keeps what its article source has said."""

from pathlib import Path

import pandas as pd

from citydesk.errors import CitydeskError
from citydesk.files import write_atomically

ARCHIVE_FOLDER = "feeds"
VERSION = 1


def read_archive(path: Path, content: str) -> pd.DataFrame:
    """`content` says what it holds, for an error message."""
    try:
        archive = pd.read_parquet(path)
    except ValueError, OSError:
        archive = pd.DataFrame()
    if archive.attrs.pop("version", None) != VERSION:
        raise CitydeskError(
            f"{path}, {content}, is damaged or from a newer citydesk. "
            "Restore it, upgrade, or delete it to start again."
        )
    return archive


def write_archive(rows: pd.DataFrame, path: Path) -> None:
    rows.attrs = {"version": VERSION}
    write_atomically(path, rows.to_parquet(index=False))
