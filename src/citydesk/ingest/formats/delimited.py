"""CSV and TSV, as programs and people save them."""

import codecs
import csv
import io
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from citydesk.data.spreadsheet import unprotect
from citydesk.errors import CitydeskError
from citydesk.ingest.formats.limits import MAX_ROW_LENGTH, long_row_error
from citydesk.ingest.formats.quotes import StrayQuoteError, end_of_rows
from citydesk.ingest.formats.table import (
    HEADER_SEARCH_ROWS,
    MAX_FIELD_LENGTH,
    ColumnBatch,
    EmptyFileError,
    TextTable,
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


class DelimitedTable(TextTable):
    """The header is the line with the most `known` names, and it settles the separator."""

    def __init__(self, path: Path, known: frozenset[str], encoding: str) -> None:
        super().__init__(path, encoding)
        with self.text() as text:
            head = text.read(_HEAD_LENGTH).removeprefix("\ufeff")
        if not head.strip():
            raise EmptyFileError(path)
        if "\0" in head[:200]:
            raise UnicodeError("UTF-16 without a byte-order mark, or no text at all")
        lines = list(io.StringIO(head, newline=""))
        if max(map(len, lines)) == _HEAD_LENGTH:
            raise too_long_error(path, MAX_FIELD_LENGTH)
        top = lines[:HEADER_SEARCH_ROWS]
        event = _headerless_snowplow_event(top)
        if event:
            place, self._delimiter = -1, "\t"
            cells = [_SNOWPLOW_FIELDS.get(n, "") for n in range(event.count("\t") + 1)]
        else:
            place, self._delimiter, cells = _find_header(top, known)
        self._is_quoted = not event or event.startswith('"')  # Snowplow itself quotes nothing
        self._header_bytes = len("".join(lines[: place + 1]).encode())
        self.format = _DELIMITERS[self._delimiter]
        self.columns = header_names(cells)

    def read(self, columns: Sequence[str]) -> pd.DataFrame:
        return super().read(columns).map(unprotect).astype("str")

    def batches(self, columns: Sequence[str]) -> Iterator[ColumnBatch]:
        for block in self._blocks():
            if block and not block.isspace():
                yield self._parse(block, columns)

    def _blocks(self) -> Iterator[bytes]:
        """Whole rows in UTF-8."""
        with open_bytes(self.path) as (stream, self._file):
            if not codecs.lookup(self.encoding).name.startswith("utf-8"):
                stream = pa.transcoding_input_stream(stream, self.encoding, "utf8")
            head = stream.read(self._header_bytes + len(codecs.BOM_UTF8))
            rest, unpacked = head.removeprefix(codecs.BOM_UTF8)[self._header_bytes :], 0
            while more := stream.read(_BLOCK_BYTES):
                unpacked += len(more)
                rows, rest = self._split(rest + more, is_last=False)
                self.note_progress(unpacked)
                yield rows
        yield self._split(rest + b"\n", is_last=True)[0]

    def _split(self, text: bytes, is_last: bool) -> tuple[bytes, bytes]:
        """The whole rows, and the start of the next."""
        lines = text[: text.rfind(b"\n") + 1 or text.rfind(b"\r") + 1]
        if len(text) - len(lines) > MAX_ROW_LENGTH:
            raise long_row_error(self.path.name)
        end = len(lines)
        try:
            if self._is_quoted:
                end = end_of_rows(lines, self._delimiter, len(self.columns))
            if len(lines) - end > (0 if is_last else MAX_ROW_LENGTH):
                raise StrayQuoteError(lines[end:])
        except StrayQuoteError as stray:
            if self._delimiter != "\t":
                raise CitydeskError(
                    f"{self.locate(stray.line)} has a quote that is not closed at the end of its "
                    f"field, within the limit of {MAX_ROW_LENGTH:,} characters. "
                    'Inside a quoted field, write " as "".'
                ) from None
            self._is_quoted, end = False, len(lines)  # most programs write TSV with no quoting
        return lines[:end], text[end:]

    def _parse(self, block: bytes, columns: Sequence[str]) -> ColumnBatch:
        ragged: list[tuple[int, str]] = []

        def set_aside(row: arrow_csv.InvalidRow) -> str:
            ragged.append((row.number - 1 - len(ragged), row.text))
            return "skip"

        table = arrow_csv.read_csv(
            pa.BufferReader(block),
            arrow_csv.ReadOptions(
                column_names=self.columns, block_size=len(block) + 1, use_threads=False
            ),
            arrow_csv.ParseOptions(
                delimiter=self._delimiter,
                quote_char=self._is_quoted and '"',
                invalid_row_handler=set_aside,
            ),
            arrow_csv.ConvertOptions(
                include_columns=columns, column_types=dict.fromkeys(columns, pa.string())
            ),
        )
        return self._with_repaired({c: table[c].combine_chunks() for c in columns}, ragged)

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
        quote = '"' if self._is_quoted else None
        cells = next(csv.reader([line], delimiter=self._delimiter, quotechar=quote))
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


def _headerless_snowplow_event(lines: list[str]) -> str:
    """The first full line, if it has a time where a header would have a name."""
    for line in lines:
        fields = line.split("\t")
        if len(fields) >= _SNOWPLOW_WIDTH and fields[3]:
            return line if sum(map(str.isdigit, fields[3])) > 4 else ""
    return ""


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
