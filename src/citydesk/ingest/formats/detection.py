"""A file's first bytes tell its format, because exports often have no extension."""

import codecs
from pathlib import Path
from zipfile import ZipFile, is_zipfile

from citydesk.errors import CitydeskError
from citydesk.ingest.formats.delimited import DelimitedTable
from citydesk.ingest.formats.excel import ExcelTable
from citydesk.ingest.formats.jsonlines import JsonTable
from citydesk.ingest.formats.limits import ZIP, refuse_if_compressed
from citydesk.ingest.formats.parquet import ParquetTable
from citydesk.ingest.formats.table import EmptyFileError, SourceTable, open_bytes

_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_WORKBOOK_PARTS = {"[Content_Types].xml", "mimetype"}  # Excel's and OpenDocument's


def open_table(path: Path, known: frozenset[str], encoding: str) -> SourceTable:
    """`known` holds the column names by which a header is found."""
    if _is_workbook(path):
        return ExcelTable(path, known)
    start = _start(path)
    if not start:
        raise EmptyFileError(path)
    if start.startswith(b"PAR1"):
        return ParquetTable(path)
    if start.startswith(b"<"):
        raise CitydeskError(
            f"{path.name} is a feed or a web page, not a table. "
            "Give a CSV, TSV, JSON Lines, Parquet or Excel file."
        )
    if start.startswith((b"{", b"[")):
        return JsonTable(path, encoding)
    return DelimitedTable(path, known, encoding)


def is_markup(path: Path) -> bool:
    return not _is_workbook(path) and _start(path).startswith(b"<")


def _start(path: Path) -> bytes:
    """The first characters, without the mark and the zeros that UTF-16 puts around them."""
    with open_bytes(path) as (stream, _):
        start = stream.read(4096)
    refuse_if_compressed(start, path.name)
    return start.lstrip(codecs.BOM_UTF8 + codecs.BOM_UTF16 + b"\0 \t\r\n")


def _is_workbook(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(4)
    if start != ZIP or not is_zipfile(path):
        return start == _OLD_EXCEL
    with ZipFile(path) as archive:
        return bool(_WORKBOOK_PARTS.intersection(archive.namelist()))
