"""A project's click table on disk, in a form that takes little memory to read."""

from collections.abc import Collection
from pathlib import Path
from typing import BinaryIO

import pandas as pd
import pyarrow as pa
from pyarrow.parquet import ParquetFile

from citydesk.data.log import HISTORY_ONLY, counted


def write_clicks(clicks: pd.DataFrame, path: Path | BinaryIO) -> None:
    """As one row group, since each would repeat the ids of all readers."""
    clicks.to_parquet(
        path,
        index=False,
        row_group_size=max(len(clicks), 1),
        use_dictionary=list(clicks.columns.drop("time")),
        dictionary_pagesize_limit=2**30,
        column_encoding={"time": "DELTA_BINARY_PACKED"},
    )


def read_clicks(path: Path, columns: Collection[str] | None = None) -> pd.DataFrame:
    """A column at a time: Arrow's buffers are several times the size of the frame."""
    read = {}
    with ParquetFile(path, pre_buffer=False) as file:
        index = (file.schema_arrow.pandas_metadata or {}).get("index_columns", ())
        for name in (name for name in file.schema_arrow.names if name not in index):
            if columns is None or name in columns:
                read[name] = file.read([name], use_threads=False).to_pandas()[name]
                pa.default_memory_pool().release_unused()
    return pd.DataFrame(read, copy=False)


def read_counted(path: Path, columns: Collection[str] | None = None) -> pd.DataFrame:
    return counted(read_clicks(path, columns and [*columns, HISTORY_ONLY]))
