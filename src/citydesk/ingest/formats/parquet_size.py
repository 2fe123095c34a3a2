"""How much a Parquet file holds once it is read. It stores a repeated value only once."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from citydesk.ingest.formats.limits import MAX_EXPANSION, check_expansion

_SHARED_PREFIXES = "DELTA_BYTE_ARRAY"
_SMALL_BATCH = 128


def check_unpacked_size(path: Path, roots: Sequence[str]) -> None:
    """Refuse the file before any of the top-level columns `roots` is expanded."""
    packed, unpacked = path.stat().st_size, 0
    for size in _sizes(path, roots):
        unpacked += size
        check_expansion(path.name, packed, unpacked)


def _sizes(path: Path, roots: Sequence[str]) -> Iterator[int]:
    metadata = pq.read_metadata(path)
    for group in range(metadata.num_row_groups):
        chunks = list(map(metadata.row_group(group).column, range(metadata.num_columns)))
        share = MAX_EXPANSION * sum(chunk.total_compressed_size for chunk in chunks) // 2
        for place, chunk in enumerate(chunks):
            name = chunk.path_in_schema
            if not any(f"{name}.".startswith(f"{root}.") for root in roots):
                continue
            yield max(chunk.total_uncompressed_size, chunk.num_values)
            if chunk.physical_type == "FIXED_LEN_BYTE_ARRAY":
                yield chunk.num_values * metadata.schema.column(place).length
            elif _SHARED_PREFIXES in chunk.encodings:
                with pq.ParquetFile(path, metadata=metadata) as file:
                    yield from (b.nbytes for b in file.iter_batches(_SMALL_BATCH, [group], [name]))
            elif chunk.physical_type == "BYTE_ARRAY" and "DICTIONARY" in "".join(chunk.encodings):
                with pq.ParquetFile(path, metadata=metadata, read_dictionary=[name]) as file:
                    yield from _repeated_sizes(file, group, chunk, share)


def _repeated_sizes(
    file: pq.ParquetFile, group: int, chunk: pq.ColumnChunkMetaData, share: int
) -> Iterator[int]:
    """The first rows bring the whole dictionary. If its values are short, nothing is counted."""
    columns = [chunk.path_in_schema]
    for batch in file.iter_batches(_SMALL_BATCH, [group], columns):
        lengths, _ = _dictionary_lengths(batch.column(0))
        if len(lengths) and pc.max(lengths).as_py() * chunk.num_values <= share:
            return
        break
    for batch in file.iter_batches(row_groups=[group], columns=columns):
        lengths, indices = _dictionary_lengths(batch.column(0))
        yield pc.sum(lengths.take(indices), min_count=0).as_py()


def _dictionary_lengths(values: pa.Array) -> tuple[pa.Array, pa.Array]:
    """The length of each distinct value in a column with one leaf, and which value comes where."""
    while pa.types.is_nested(values.type):
        values = values.field(0) if pa.types.is_struct(values.type) else values.values
    if not pa.types.is_dictionary(values.type):
        return pa.array([], pa.int32()), pa.array([], pa.int32())
    return pc.binary_length(values.dictionary), values.indices
