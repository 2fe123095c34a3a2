"""How much an .xlsx or .ods file holds once it is read."""

import re
from pathlib import Path
from zipfile import ZipFile

from citydesk.errors import CitydeskError
from citydesk.ingest.formats.limits import check_expansion, refuse_if_unreadable

MAX_CELLS = 50_000_000

_SHARED_STRING = re.compile(rb"<(?:\w+:)?si[\s/>]")
_STRING_CELL = re.compile(rb't="s"[^<>]*+><(?:\w+:)?v>(\d{1,9})<')
_FILLED_CELL = re.compile(rb' r="([A-Z]{1,7})(\d{1,9})"[^<>]*+(?<!/)>')


def check_unpacked_size(path: Path) -> None:
    """A string is stored once however many cells hold it, and empty cells are not stored."""
    packed = path.stat().st_size
    with ZipFile(path) as archive:
        refuse_if_unreadable(archive, path.name)
        unpacked = sum(member.file_size for member in archive.infolist())
        check_expansion(path.name, packed, unpacked)
        lengths: list[int] = []
        for member in sorted(archive.infolist(), key=lambda m: "sharedStrings" not in m.filename):
            with archive.open(member) as file:
                content = file.read(member.file_size + 1)  # fails if the size was not true
            if "sharedStrings" in member.filename:
                lengths = list(map(len, _SHARED_STRING.split(content)[1:]))
            elif "worksheets/" in member.filename:
                _check_cells(content, path)
                used = (int(cell[1]) for cell in _STRING_CELL.finditer(content))
                unpacked += sum(lengths[string] for string in used if string < len(lengths))
                check_expansion(path.name, packed, unpacked)


def _check_cells(sheet: bytes, path: Path) -> None:
    letters, last_row = set(), b"0"
    for cell in _FILLED_CELL.finditer(sheet):
        letters.add(cell[1])
        last_row = cell[2]
    width = max(map(_column_number, letters), default=0)
    if width * int(last_row) > MAX_CELLS:
        raise CitydeskError(
            f"{path.name} has a sheet that spans more than the limit of {MAX_CELLS:,} cells. "
            "Clear the cells that lie far from its table, or save it as CSV."
        )


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(letters[::-1]))
