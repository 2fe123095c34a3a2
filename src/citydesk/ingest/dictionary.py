"""A dictionary-encoded text column, so that each id is stored and converted once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

RowSelection = NDArray[np.bool_] | NDArray[np.integer]


class DictionaryColumn(NamedTuple):
    codes: NDArray[np.integer]
    names: pa.Array

    @staticmethod
    def encode(values: pa.Array) -> DictionaryColumn:
        if pa.types.is_dictionary(values.type):
            values = values.dictionary_decode()
        encoded = values.dictionary_encode(null_encoding="encode")
        names = encoded.dictionary
        return DictionaryColumn(_downcast(encoded.indices.to_numpy(), len(names)), names)

    @staticmethod
    def concat(parts: Sequence[DictionaryColumn]) -> DictionaryColumn:
        """One after the other, with one code for each distinct name."""
        filled = [part for part in parts if len(part.codes)]
        if not filled:
            return DictionaryColumn(np.zeros(0, np.uint8), pa.array([], pa.string()))
        chunks = pa.chunked_array([part.names for part in filled]).dictionary_encode().chunks
        names = chunks[-1].dictionary
        codes = [
            _downcast(chunk.indices.to_numpy(), len(names))[part.codes]
            for chunk, part in zip(chunks, filled, strict=True)
        ]
        return DictionaryColumn(np.concatenate(codes), names)

    def take(self, rows: RowSelection) -> DictionaryColumn:
        return DictionaryColumn(self.codes[rows], self.names)

    def with_names(self, names: Sequence[str]) -> DictionaryColumn:
        """Names that become equal get one code."""
        return DictionaryColumn.concat([DictionaryColumn(self.codes, pa.array(names, pa.string()))])

    def mask(self, flags: pa.Array | Sequence[bool]) -> NDArray[np.bool_]:
        """From a flag for each name to a flag for each row."""
        return np.asarray(flags, bool)[self.codes]

    def text(self, row: int) -> str:
        return self.names[int(self.codes[row])].as_py()

    def to_pandas(self) -> pd.Categorical:
        """With only the names in use, sorted, so that equal clicks give equal files."""
        used = np.zeros(len(self.names), bool)
        used[self.codes] = True
        order = pc.sort_indices(self.names).to_numpy()
        order = order[used[order]]
        codes = np.zeros(len(self.names), np.int32)
        codes[order] = np.arange(len(order))
        names = pd.Index(self.names.take(order), dtype="str")
        return pd.Categorical.from_codes(codes[self.codes], names)


def _downcast(codes: NDArray[np.integer], names: int) -> NDArray[np.integer]:
    return codes.astype(np.min_scalar_type(names), copy=False)
