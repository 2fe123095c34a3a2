"""Cut a log by time into train, fusion, validation and test."""

import numpy as np
import pandas as pd

from citydesk.data.arrays import Array
from citydesk.data.errors import TooFewClicksError
from citydesk.data.log import counted
from citydesk.data.settings import WindowSettings
from citydesk.data.tables import DAY, microseconds
from citydesk.settings import Settings

WINDOWS = ("train", "fusion", "validation", "test")
FEWEST_CLICKS = 300
# The most of a log's clicks that a window takes, so that a short log keeps some for training.
FUSION_SHARE, HOLDOUT_SHARE = 0.3, 0.1
QUIET_SHARE = 0.05  # of a usual day's clicks; a day with fewer is nearly empty


class Windows(Settings):
    """When each window starts, and when the last one ends."""

    train: int
    fusion: int
    validation: int
    test: int
    end: int

    def span(self, window: str) -> tuple[int, int]:
        edges = (self.train, self.fusion, self.validation, self.test, self.end)
        position = WINDOWS.index(window)
        return edges[position], edges[position + 1]


def cut_windows(clicks: pd.DataFrame, settings: WindowSettings) -> Windows:
    time = np.sort(microseconds(counted(clicks)["time"]))
    clock = _clock(time)
    if len(time) < FEWEST_CLICKS:
        raise _too_short(time)
    edges = [int(time[-1]) + 1]
    holdout = (settings.holdout_clicks, settings.holdout_days, HOLDOUT_SHARE)
    fusion = (settings.fusion_clicks, settings.fusion_days, FUSION_SHARE)
    for wanted, days, share in (holdout, holdout, fusion):
        earlier = clock[: time.searchsorted(edges[0])]
        edges.insert(0, int(time[_start(earlier, wanted, days, int(share * len(time)))]))
        if edges[0] == time[0]:
            raise _too_short(time)
    names = (*WINDOWS, "end")
    return Windows(**dict(zip(names, [int(time[0]), *edges], strict=True)))


def _too_short(time: Array) -> TooFewClicksError:
    return TooFewClicksError(
        f"The log is too short to split: {len(time):,} clicks at {len(np.unique(time)):,} "
        f"times. It needs at least {FEWEST_CLICKS}, spread over time; two weeks is better."
    )


def _clock(time: Array) -> Array:
    """Each click's time on a clock that stands still on empty and nearly empty days.

    So a stray date, a pause in the log or a thin tail does not use up a window's days.
    """
    if not len(time):
        return time
    day = time // DAY
    _, clicks = np.unique(day, return_counts=True)
    that_day = clicks.repeat(clicks)
    busy = that_day >= QUIET_SHARE * np.median(that_day)
    busy_day = np.unique(day[busy]).searchsorted(day[busy])
    return (busy_day * DAY + time[busy] % DAY)[(busy.cumsum() - 1).clip(0)]


def _start(time: Array, wanted: int, days: float, most: int) -> int:
    """The first row of a window that ends with these clicks, and holds a whole day if it can."""
    end = time[-1 - len(time) // 1000]  # a few late clicks do not use up its days

    def clicks_within(length: float) -> int:
        return len(time) - int(time.searchsorted(end - int(length)))

    clicks = min(max(wanted, clicks_within(DAY)), clicks_within(days * DAY), most)
    return max(len(time) - max(clicks, int(FEWEST_CLICKS * HOLDOUT_SHARE)), 0)
