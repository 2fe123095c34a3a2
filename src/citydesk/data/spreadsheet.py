"""CSV files that people open in a spreadsheet, where text must not become a formula."""

import re
from pathlib import Path

import pandas as pd

from citydesk.files import write_atomically

# Text that already starts with '= gets one more apostrophe, so that reading back is exact.
_FORMULA = r"'*(?:[\t\r]|\s*[=+\-@])"
_UNPROTECTED = re.compile(f"^(?={_FORMULA})")
_PROTECTED = re.compile(f"^'(?={_FORMULA})")


def protect(value: object) -> object:
    return _UNPROTECTED.sub("'", value) if isinstance(value, str) else value


def unprotect(text: str) -> str:
    return _PROTECTED.sub("", text)


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """Excel needs a byte-order mark to show 'ø'."""
    cells = frame.astype(object).map(protect).rename(columns=protect)
    text = cells.to_csv(index=False, lineterminator="\r\n")
    write_atomically(path, text.encode("utf-8" if text.isascii() else "utf-8-sig"))
