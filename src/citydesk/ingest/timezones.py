"""From the time on a newsroom's clock to UTC, through the hours when clocks change."""

import numpy as np
from numpy.typing import NDArray

from citydesk.data.tables import DAY, MINUTE, NEVER
from citydesk.ingest.times import ParsedTimes
from citydesk.ingest.zone_names import localize


def to_utc(times: ParsedTimes, zone: str | None) -> tuple[NDArray[np.int64], list[str]]:
    """The times, which must be in the file's order, and a note on each thing assumed."""
    local = times.is_naive & (times.values < NEVER)
    if not local.any() or zone == "UTC":
        return times.values, []
    if zone is None:
        return times.values, [
            "Times with no zone were read as UTC. If they are local, set data.timezone."
        ]
    wall = times.values[local]
    first, second = (localize(wall, zone, summer) for summer in (True, False))
    first, second = np.minimum(first, second), np.maximum(first, second)
    notes = []
    twice = np.flatnonzero(first != second)
    for day in np.unique(wall[twice] // DAY):
        rows = twice[wall[twice] // DAY == day]
        again = _second_pass(wall[rows])
        if again is None:
            notes.append(
                f"{len(rows):,} times fall in the hour that came twice on "
                f"{np.datetime64(int(day), 'D')}, and their order does not tell which. They were "
                "read as the first. Export times in UTC to settle it."
            )
        else:
            first[rows[again]] = second[rows[again]]
    values = times.values.copy()
    values[local] = first
    return values, notes


def _second_pass(wall: NDArray[np.int64]) -> NDArray[np.bool_] | None:
    """In a file sorted by time, either way, the clock jumps once within the repeated hour."""
    steps = np.diff(wall)
    for direction in (1, -1):
        jumps = np.flatnonzero(steps * direction < -MINUTE)
        if len(jumps) == 1 and (direction == 1 or len(wall) > 2):
            return (np.arange(len(wall)) > jumps[0]) == (direction == 1)
    return None
