"""CSV and TSV, as programs and people save them."""

import codecs
import csv
import io
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from citydesk.data.spreadsheet import unprotect
from citydesk.errors import CitydeskError
from citydesk.ingest.formats.table import (
    HEADER_SEARCH_ROWS,
    MAX_FIELD_LENGTH,
    ColumnBatch,
    TextTable,
    empty_file_error,
    explain_read_errors,
    header_names,
    header_score,
    open_bytes,
    plain_name,
    too_long_error,
)

_DELIMITERS = {",": "CSV", ";": "CSV with semicolons", "\t": "TSV", "|": "CSV with bars"}
_HEAD_LENGTH = 2 * MAX_FIELD_LENGTH
_BLOCK_BYTES = 8 * 2**20

# Snowplow's enriched events are 131 tab-separated fields with no header.
_SNOWPLOW_WIDTH = 131
_SNOWPLOW_FIELDS = {
    3: "collector_tstamp",
    5: "event",
    15: "domain_userid",
    19: "geo_region",
    29: "page_url",
    35: "page_urlpath",
    101: "dvce_type",
    124: "derived_tstamp",
    126: "event_name",
}

csv.field_size_limit(max(csv.field_size_limit(), _HEAD_LENGTH))


class DelimitedTable(TextTable):
    """The header is the line with the most `known` names, and it settles the separator."""

    def __init__(self, path: Path, known: frozenset[str], encoding: str) -> None:
        super().__init__(path, encoding)
        with self.text() as text:
            head = text.read(_HEAD_LENGTH).removeprefix("\ufeff")
        if not head.strip():
            raise empty_file_error(path)
        if "\0" in head[:200]:
            raise UnicodeError("UTF-16 without a byte-order mark, or no text at all")
        lines = list(io.StringIO(head, newline=""))
        if max(map(len, lines)) == _HEAD_LENGTH:
            raise too_long_error(path, MAX_FIELD_LENGTH)
        place, self._delimiter, cells = _find_header(lines[:HEADER_SEARCH_ROWS], known)
        self._skipped = place + 1
        if not header_score(cells, known) and lines[0].count("\t") == _SNOWPLOW_WIDTH - 1:
            cells = [_SNOWPLOW_FIELDS.get(field, "") for field in range(_SNOWPLOW_WIDTH)]
            self._skipped, self._delimiter = 0, "\t"
        self.format = _DELIMITERS[self._delimiter]
        self.columns = header_names(cells)
        body = lines[self._skipped :]
        self._has_rows = any(map(str.strip, body))
        self._quote = '"' if self._uses_quotes(body, whole=len(head) < _HEAD_LENGTH - 1) else None

    def _uses_quotes(self, lines: list[str], whole: bool) -> bool:
        """A quote that is never closed would swallow the rows after it."""
        rows = csv.reader(lines, delimiter=self._delimiter, strict=True)
        good = 0
        try:
            for _ in rows:
                good = rows.line_num
        except csv.Error:
            if not whole and rows.line_num == len(lines):
                return True  # our sample ends inside a field
            if self._delimiter == "\t":
                return False  # most programs write TSV with no quoting at all
            raise CitydeskError(
                f"{self.path.name}, line {self._skipped + good + 1} has a quote that is not closed "
                'at the end of its field. Inside a quoted field, write " as "".'
            ) from None
        return True

    def read(self, columns: Sequence[str]) -> pd.DataFrame:
        return super().read(columns).map(unprotect).astype("str")

    def batches(self, columns: Sequence[str]) -> Iterator[ColumnBatch]:
        if not self._has_rows:
            return
        ragged: deque[tuple[int, str]] = deque()

        def set_aside(row: arrow_csv.InvalidRow) -> str:
            ragged.append((row.number - self._skipped - 1, row.text))
            return "skip"

        done = 0
        with open_bytes(self.path) as (stream, self._file):
            for batch in self._open(stream, columns, set_aside):
                self.note_progress()
                among = []  # the parser reads ahead, so some belong to a later batch
                while ragged and ragged[0][0] - done <= len(batch):
                    row, line = ragged.popleft()
                    among.append((max(row - done, 0), line))
                    done += 1
                done += len(batch)
                yield self._with_repaired(dict(zip(columns, batch.columns, strict=True)), among)
        if ragged:
            nothing = dict.fromkeys(columns, pa.array([], pa.string()))
            yield self._with_repaired(nothing, [(0, line) for _, line in ragged])

    def _open(
        self, stream: pa.NativeFile, columns: Sequence[str], set_aside: object
    ) -> arrow_csv.CSVStreamingReader:
        is_utf8 = codecs.lookup(self.encoding).name.startswith("utf-8")
        return arrow_csv.open_csv(
            stream,
            arrow_csv.ReadOptions(
                column_names=self.columns,
                skip_rows=self._skipped,
                block_size=_BLOCK_BYTES,
                encoding="utf8" if is_utf8 else self.encoding,
                use_threads=False,
            ),
            arrow_csv.ParseOptions(
                delimiter=self._delimiter,
                quote_char=self._quote or False,
                newlines_in_values=bool(self._quote),
                invalid_row_handler=set_aside,
            ),
            arrow_csv.ConvertOptions(
                include_columns=columns, column_types=dict.fromkeys(columns, pa.string())
            ),
        )

    def _with_repaired(self, batch: ColumnBatch, ragged: list[tuple[int, str]]) -> ColumnBatch:
        """Put each ragged line that can be repaired back before the row of that number."""
        repaired = [(before, cells) for before, line in ragged if (cells := self._repair(line))]
        if not repaired:
            return batch
        rows = len(next(iter(batch.values())))
        places = [before for before, _ in repaired]
        order = np.insert(np.arange(rows), places, rows + np.arange(len(repaired)))

        def merged(column: str) -> pa.Array:
            place = self.columns.index(column)
            added = pa.array([cells[place] for _, cells in repaired])
            return pa.concat_arrays([batch[column], added]).take(order)

        return {column: merged(column) for column in batch}

    def _repair(self, line: str) -> list[str] | None:
        """A row that differs from the header only in empty cells at its end is a good row."""
        if len(line) > _HEAD_LENGTH:
            raise too_long_error(self.path, MAX_FIELD_LENGTH)
        cells = next(csv.reader([line], delimiter=self._delimiter, quotechar=self._quote))
        width = len(self.columns)
        if any(map(str.strip, cells[width:])):
            self.count_damage(line)
            return None
        return cells + [""] * (width - len(cells))


def read_csv(path: Path) -> pd.DataFrame:
    """A file of ours with every cell as text, even after a spreadsheet saved it its own way."""
    with explain_read_errors(path, "utf-8", setting=None):
        table = DelimitedTable(path, known=frozenset({"articleid"}), encoding="utf-8")
        cells = table.read(table.columns)
    return cells[(cells != "").any(axis=1)].reset_index(drop=True).rename(columns=plain_name)


def _find_header(lines: list[str], known: frozenset[str]) -> tuple[int, str, list[str]]:
    candidates = [
        (place, delimiter, next(csv.reader([line], delimiter=delimiter)))
        for place, line in enumerate(lines)
        for delimiter in _DELIMITERS
    ]
    best = max(candidates, key=lambda row: header_score(row[2], known))
    if header_score(best[2], known):
        return best
    return max(candidates, key=lambda row: sum(map(bool, row[2])))
