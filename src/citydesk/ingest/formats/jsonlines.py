"""JSON Lines of any size, and small JSON files that hold one list of records."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from citydesk.errors import CitydeskError
from citydesk.ingest.formats import limits
from citydesk.ingest.formats.nested import PAGE_PARAMETER, PARAMETERS, FieldPath, pick
from citydesk.ingest.formats.table import ColumnBatch, EmptyFileError, TextTable

MAX_DOCUMENT_LENGTH = 100_000_000
_SAMPLE_LENGTH = 2**21
_BATCH_LENGTH = 2**24

# DuckDB's descriptions of the fields. Asking for text keeps every digit of an id.
_TEXT = "VARCHAR"
_PARAMETERS = [{"key": _TEXT, "value": {"string_value": _TEXT}}]
_QUERY = "SELECT TRY(from_json(line, $shape)) FROM lines"
_OFFLINE: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "enable_external_access": False,
}


class JsonTable(TextTable):
    format = "JSON Lines"

    def __init__(self, path: Path, encoding: str) -> None:
        super().__init__(path, encoding)
        self._document: list[str] | None = None
        self._shapes: dict[FieldPath, object] = {}
        with self.text() as text:
            head = text.read(_SAMPLE_LENGTH).lstrip("\ufeff \t\r\n")
            if not head:
                raise EmptyFileError(path)
            lines = _split_lines(head + text.readline(limits.MAX_ROW_LENGTH))
            if not _is_record(lines[0][:_SAMPLE_LENGTH]):
                self.format = "JSON"
                self._document = self._split(self._whole_text())
        self._learn_columns(self._document or lines)
        if self._document == []:
            raise EmptyFileError(path)

    def find_more_columns(self) -> None:
        length = 0
        for lines in self._lines() if self._document is None else ():
            self._learn_columns(lines)
            if (length := length + sum(map(len, lines))) > MAX_DOCUMENT_LENGTH:
                break
        self.progress = 0.0

    def add_columns_of(self, other: JsonTable) -> None:
        """If this file has mostly the same fields, those that it lacks are null in it."""
        if 2 * len(self._shapes.keys() & other._shapes.keys()) >= len(self._shapes) > 0:
            self._shapes = other._shapes | self._shapes
            self._learn_columns([])

    def _learn_columns(self, lines: Iterable[str]) -> None:
        for record in _records(lines):
            for field, shape in _field_shapes(record):
                self._shapes[field] = shape or self._shapes.get(field)
        # A record that is null in one line is a column only if no line fills it.
        parents = {field[:depth] for field in self._shapes for depth in range(len(field))}
        leaves = [field for field in self._shapes if field not in parents]
        # To DuckDB, "User" and "user" are one name.
        distinct = {".".join(field).lower(): field for field in reversed(leaves)}
        self._paths = {".".join(field): field for field in reversed(distinct.values())}
        self.columns = list(self._paths)

    def _whole_text(self) -> str:
        with self.text() as text:
            document = text.read(MAX_DOCUMENT_LENGTH + 1)
            self.note_progress(len(document))
        if len(document) > MAX_DOCUMENT_LENGTH:
            raise CitydeskError(
                f"{self.path.name} is longer than the limit of {MAX_DOCUMENT_LENGTH:,} characters "
                "for one JSON document. Write one record on each line."
            )
        return document.lstrip("\ufeff \t\r\n")

    def _split(self, document: str) -> list[str]:
        try:
            content = json.loads(document)
        except ValueError as error:
            raise CitydeskError(
                f"{self.path.name} is not valid JSON: {error}. Write one record on each line."
            ) from None
        _check_depth(content)
        if isinstance(content, dict):  # {"articles": [...]}
            content = max(
                (v for v in content.values() if isinstance(v, list)), key=len, default=[content]
            )
        return list(map(json.dumps, content))

    def batches(self, columns: Sequence[str]) -> Iterator[ColumnBatch]:
        paths = {column: self._paths[column] for column in columns}
        shape = json.dumps(self._shape(paths.values()))
        with duckdb.connect(config=_OFFLINE) as database:
            for lines in self._lines():
                database.register("lines", pa.table({"line": pa.array(lines, pa.string())}))
                result = database.sql(_QUERY, params={"shape": shape}).to_arrow_table()
                records = result.column(0).combine_chunks()
                if records.null_count:
                    self.count_damage(
                        lines[records.is_null().index(True).as_py()], records.null_count
                    )
                    records = records.drop_null()
                yield {name: pick(records.field(p[0]), p[1:]) for name, p in paths.items()}

    def _lines(self) -> Iterator[list[str]]:
        if self._document is not None:
            self.progress = 1.0
            yield self._document
            return
        with self.text() as text:
            unpacked = 0
            while block := text.read(_BATCH_LENGTH):
                block += text.readline(limits.MAX_ROW_LENGTH + 1)
                lines = _split_lines(block.removeprefix("\ufeff"))
                if max(map(len, lines), default=0) > limits.MAX_ROW_LENGTH:
                    raise limits.long_row_error(self.path.name)
                self.note_progress(unpacked := unpacked + len(block))
                yield [line for line in lines if not line.isspace()]

    def _shape(self, paths: Iterable[FieldPath]) -> dict[str, Any]:
        shape: dict[str, Any] = {}
        for path in paths:
            if path == (PARAMETERS, PAGE_PARAMETER):
                shape[PARAMETERS] = _PARAMETERS
                continue
            record = shape
            for name in path[:-1]:
                record = record.setdefault(name, {})
            record[path[-1]] = self._shapes[path] or _TEXT
        return shape


def _split_lines(text: str) -> list[str]:
    """Not `splitlines`: JSON's strings may hold Unicode's other line breaks."""
    return list(filter(None, text.replace("\r", "\n").split("\n")))


def _records(lines: Iterable[str]) -> Iterator[dict[str, Any]]:
    for line in (line for line in lines if "{" in line):
        with suppress(ValueError):
            if isinstance(record := json.loads(line), dict):
                if line.count("{") + line.count("[") > limits.MAX_DEPTH:
                    _check_depth(record)
                yield record


def _check_depth(value: object, depth: int = 1) -> None:
    """Raises what `json` itself raises further down."""
    if isinstance(value, dict | list):
        if depth > limits.MAX_DEPTH:
            raise RecursionError
        for inner in value.values() if isinstance(value, dict) else value:
            _check_depth(inner, depth + 1)


def _is_record(line: str) -> bool:
    """One row of a table, and not a whole table such as {"articles": [{...}, ...]}."""
    record = next(_records([line]), None)
    if record is None:
        return False
    lists = [v for v in record.values() if isinstance(v, list) and v and isinstance(v[0], dict)]
    return not lists or len(record) > 2 or PARAMETERS in record


def _field_shapes(record: dict[str, Any]) -> Iterator[tuple[FieldPath, object]]:
    for name, value in record.items():
        if name == PARAMETERS and isinstance(value, list):
            yield (PARAMETERS, PAGE_PARAMETER), _TEXT
        elif isinstance(value, dict):
            yield from (((name, *path), shape) for path, shape in _field_shapes(value))
        elif name:
            yield (name,), [_TEXT] if isinstance(value, list) else None if value is None else _TEXT
