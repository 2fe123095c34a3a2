"""A data frame, as a table like any file's."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from citydesk.errors import CitydeskError
from citydesk.ingest.formats.parquet import plain_array
from citydesk.ingest.formats.table import ColumnBatch, SourceTable, cell_text, header_names


def as_frame(table: Any, name: str) -> pd.DataFrame:
    """From whatever pandas takes, or Polars or Arrow. A named index counts among the columns."""
    if not isinstance(table, pd.DataFrame):
        try:
            table = table.to_pandas() if hasattr(table, "to_pandas") else pd.DataFrame(table)
        except TypeError, ValueError:
            kind = type(table).__name__
            raise CitydeskError(f"The {name} are no table ({kind}). Give a data frame.") from None
    levels = [level for level in table.index.names if level is not None and level not in table]
    return table.reset_index(levels) if levels else table


class FrameTable(SourceTable):
    format = "data frame"

    def __init__(self, frame: pd.DataFrame, name: str) -> None:
        super().__init__(Path(name))
        self._frame, self.rows = frame, len(frame)
        self.columns = header_names([str(column) for column in frame.columns])

    def batches(self, columns: Sequence[str]) -> Iterator[ColumnBatch]:
        yield {name: _array(self._frame.iloc[:, self.columns.index(name)]) for name in columns}

    def write(self, path: Path) -> None:
        # With dictionaries, long repeated URLs could pass for a file that unpacks without end.
        pq.write_table(pa.table(next(self.batches(self.columns))), path, use_dictionary=False)


def _array(column: pd.Series) -> pa.Array:
    try:
        values = pa.array(column, from_pandas=True)
    except pa.ArrowException, TypeError, OverflowError:  # such as 7 and "a7" in one column
        return pa.array(map(cell_text, column.tolist()), pa.string())
    values = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
    return plain_array(
        values.dictionary_decode() if pa.types.is_dictionary(values.type) else values
    )
