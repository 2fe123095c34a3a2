"""Parquet, a batch at a time, reading only the columns that are used."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from citydesk.ingest.formats.nested import field_paths, pick
from citydesk.ingest.formats.parquet_size import check_unpacked_size
from citydesk.ingest.formats.table import ColumnBatch, EmptyFileError, SourceTable


class ParquetTable(SourceTable):
    format = "Parquet"
    batch_rows = 2**18

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        with pq.ParquetFile(path) as file:
            self.rows = file.metadata.num_rows
            # pandas stores an index that has no name as the column __index_level_0__.
            fields = [field for field in file.schema_arrow if not field.name.startswith("__index")]
        if not fields:
            raise EmptyFileError(path)
        self._paths = {".".join(p): p for field in fields for p in field_paths(field)}
        self.columns = list(self._paths)

    def batches(self, columns: Sequence[str]) -> Iterator[ColumnBatch]:
        paths = {column: self._paths[column] for column in columns}
        roots = list(dict.fromkeys(path[0] for path in paths.values()))
        check_unpacked_size(self.path, roots)
        with pq.ParquetFile(self.path, pre_buffer=False) as file:
            for batch in file.iter_batches(self.batch_rows, columns=roots):
                self.progress += len(batch) / file.metadata.num_rows
                yield {
                    name: plain_array(pick(batch[path[0]], path[1:]))
                    for name, path in paths.items()
                }


def plain_array(values: pa.Array) -> pa.Array:
    """Arrow cannot filter or encode every type that it can read."""
    if isinstance(values, pa.ExtensionArray):  # such as a UUID
        return pa.array([v if v is None else str(v) for v in values.to_pylist()], pa.string())
    is_odd = pa.types.is_string_view(values.type) or pa.types.is_null(values.type)
    return values.cast(pa.string()) if is_odd else values
