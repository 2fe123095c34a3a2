"""Compression for arrays in a safetensors file, which has none of its own."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.lib.format import read_array, write_array
from numpy.typing import NDArray

SUFFIX = ".npy.zst"


def compressed(arrays: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """An array that shrinks by a fifth becomes the bytes of NAME.npy.zst. Weights seldom do."""
    stored: dict[str, NDArray[Any]] = {}
    for name, array in arrays.items():
        sink = pa.BufferOutputStream()
        with pa.CompressedOutputStream(sink, "zstd") as stream:
            write_array(stream, array, allow_pickle=False)
        packed = np.frombuffer(sink.getvalue(), np.uint8)
        stored |= {name + SUFFIX: packed} if packed.nbytes < 0.8 * array.nbytes else {name: array}
    return stored


def decompressed(stored: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    return {
        name.removesuffix(SUFFIX): _unpacked(array) if name.endswith(SUFFIX) else array
        for name, array in stored.items()
    }


def _unpacked(packed: NDArray[np.uint8]) -> NDArray[Any]:
    return read_array(pa.input_stream(pa.py_buffer(packed), "zstd"), allow_pickle=False)
