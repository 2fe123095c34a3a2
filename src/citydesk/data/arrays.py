"""Arrays that grow as articles and readers arrive."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Arrays = dict[str, Array]


def grown(array: Array, length: int, fill: float) -> Array:
    """The same array if it has `length` rows already, else a copy with room to spare."""
    if len(array) >= length:
        return array
    shape = max(length, len(array) * 5 // 4), *array.shape[1:]
    # The system gives memory to zeros only once they are written.
    larger = np.zeros(shape, array.dtype) if fill == 0 else np.full(shape, fill, array.dtype)
    larger[: len(array)] = array
    return larger
