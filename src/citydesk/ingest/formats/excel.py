"""Excel and OpenDocument workbooks."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from zipfile import is_zipfile

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook

from citydesk.errors import CitydeskError
from citydesk.ingest.formats.table import (
    HEADER_SEARCH_ROWS,
    ColumnBatch,
    EmptyFileError,
    SourceTable,
    cell_text,
    header_names,
    header_score,
)
from citydesk.ingest.formats.workbook_size import check_unpacked_size


class ExcelTable(SourceTable):
    """The header is the row with the most `known` names. Sheets that repeat it are read too."""

    format = "Excel"

    def __init__(self, path: Path, known: frozenset[str]) -> None:
        super().__init__(path)
        sheets = [_from_header(rows, known) for rows in _read_sheets(path) if rows]
        if not sheets:
            raise EmptyFileError(path)
        header = max((rows[0] for rows in sheets), key=lambda cells: header_score(cells, known))
        self.columns = header_names(header)
        self._rows = [row for rows in sheets if rows[0] == header for row in rows[1:]]

    def batches(self, columns: Sequence[str]) -> Iterator[ColumnBatch]:
        self.progress = 1.0
        places = {column: self.columns.index(column) for column in columns}
        yield {
            column: pa.array([row[place] for row in self._rows], pa.string())
            for column, place in places.items()
        }


def _read_sheets(path: Path) -> list[list[list[str]]]:
    if is_zipfile(path):
        check_unpacked_size(path)
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            sheets = [
                book.get_sheet_by_name(name, load_merged_cells=False).to_python()
                for name in book.sheet_names
            ]
    except CalamineError as error:
        raise CitydeskError(
            f"{path.name} cannot be read as a workbook ({error}). Save it again as .xlsx or CSV."
        ) from None
    return [[list(map(cell_text, row)) for row in rows] for rows in sheets]


def _from_header(rows: list[list[str]], known: frozenset[str]) -> list[list[str]]:
    head = rows[:HEADER_SEARCH_ROWS]
    header = max(head, key=lambda cells: (header_score(cells, known), sum(map(bool, cells))))
    return rows[head.index(header) :]
