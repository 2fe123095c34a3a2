"""The hours at which the newspaper is written and read. Its town keeps UTC."""

import numpy as np
from numpy.typing import NDArray

from citydesk.data.tables import DAY, HOUR

HOURLY_TRAFFIC = (2, 1, 1, 1, 1, 3, 6, 9, 10, 9, 8, 8, 9, 8, 7, 7, 8, 8, 8, 9, 9, 8, 6, 4)


def warp_to_busy_hours(days: NDArray[np.float64]) -> NDArray[np.int64]:
    """Evenly spread moments, counted in days, as times that crowd the busy hours. Order is kept."""
    elapsed = np.cumsum([0, *HOURLY_TRAFFIC]) / sum(HOURLY_TRAFFIC)
    whole, part = np.divmod(days, 1)
    return (whole * DAY + np.interp(part, elapsed, np.arange(25)) * HOUR).astype(np.int64)


def running_total(gaps: NDArray, starts: NDArray[np.bool_]) -> NDArray:
    """The sum of the gaps since the latest start, which itself is at zero."""
    total = np.cumsum(gaps)
    return total - total[starts][np.cumsum(starts) - 1]
