"""JSON Lines of any size, and small JSON files that hold one list of records."""

import io
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from citydesk.errors import CitydeskError
from citydesk.ingest.formats.nested import PAGE_PARAMETER, PARAMETERS, FieldPath, pick
from citydesk.ingest.formats.table import ColumnBatch, TextTable, too_long_error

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
        with self.text() as text:
            head = text.read(_SAMPLE_LENGTH).lstrip("\ufeff \t\r\n")
            lines = list(io.StringIO(head, newline=""))
            if not _is_record(lines[0]):
                self.format = "JSON"
                self._document = self._split(head + text.read(MAX_DOCUMENT_LENGTH))
        self._shapes: dict[FieldPath, object] = {}
        for record in _records(self._document or lines):
            for field, shape in _field_shapes(record):
                self._shapes[field] = shape or self._shapes.get(field)
        # A record that is null in one line is a column only if no line fills it.
        parents = {field[:depth] for field in self._shapes for depth in range(len(field))}
        leaves = [field for field in self._shapes if field not in parents]
        # To DuckDB, "User" and "user" are one name.
        distinct = {".".join(field).lower(): field for field in reversed(leaves)}
        self._paths = {".".join(field): field for field in reversed(distinct.values())}
        self.columns = list(self._paths)

    def _split(self, document: str) -> list[str]:
        if len(document) > MAX_DOCUMENT_LENGTH:
            raise too_long_error(self.path, MAX_DOCUMENT_LENGTH)
        try:
            content = json.loads(document)
        except (ValueError, RecursionError) as error:
            raise CitydeskError(
                f"{self.path.name} is not valid JSON: {error}. Write one record on each line."
            ) from None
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
            while lines := text.readlines(_BATCH_LENGTH):
                self.note_progress()
                lines[0] = lines[0].removeprefix("\ufeff")
                yield [line for line in lines if line.strip()]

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


def _records(lines: Iterable[str]) -> Iterator[dict[str, Any]]:
    for line in lines:
        with suppress(ValueError, RecursionError):
            if isinstance(record := json.loads(line), dict):
                yield record


def _is_record(line: str) -> bool:
    """One row of a table, and not a whole table such as {"articles": [{...}, ...]}."""
    record = next(_records([line]), None)
    if record is None:
        return False
    lists = [v for v in record.values() if isinstance(v, list) and v and isinstance(v[0], dict)]
    return not lists or len(record) > 2


def _field_shapes(record: dict[str, Any]) -> Iterator[tuple[FieldPath, object]]:
    for name, value in record.items():
        if name == PARAMETERS and isinstance(value, list):
            yield (PARAMETERS, PAGE_PARAMETER), _TEXT
        elif isinstance(value, dict):
            yield from (((name, *path), shape) for path, shape in _field_shapes(value))
        elif name:
            yield (name,), [_TEXT] if isinstance(value, list) else None if value is None else _TEXT
