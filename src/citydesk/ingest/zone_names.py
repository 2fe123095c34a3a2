"""The zone that is written after a time: an offset, an abbreviation or a place."""

import re
from datetime import UTC, datetime
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from citydesk.data.tables import HOUR, MINUTE, NEVER, SECOND

_OFFSET = re.compile(r"(?:utc?|gmt)? ?([+-])(\d\d?)(?::?([0-5]\d))?(?: ?[(\[].*| [a-z]+)?")
_HOURS = {
    **dict.fromkeys(("", "z", "ut", "utc", "gmt", "wet"), 0),
    **{"west": 1, "cet": 1, "cest": 2, "met": 1, "mest": 2, "mez": 1, "mesz": 2, "eet": 2},
    **{"eest": 3, "idt": 3, "msk": 3, "trt": 3, "wat": 1, "cat": 2, "sast": 2, "eat": 3},
    **{"pkt": 5, "npt": 5.75, "ict": 7, "wib": 7, "wita": 8, "wit": 9, "hkt": 8, "sgt": 8},
    **{"myt": 8, "pht": 8, "jst": 9, "kst": 9, "awst": 8, "acst": 9.5, "acdt": 10.5},
    **{"aest": 10, "aedt": 11, "nzst": 12, "nzdt": 13, "nst": -3.5, "ndt": -2.5, "adt": -3},
    **{"est": -5, "edt": -4, "mdt": -6, "pdt": -7, "akst": -9, "akdt": -8, "hst": -10},
    **{"brt": -3, "brst": -2, "art": -3, "uyt": -3, "clt": -4, "clst": -3, "cot": -5, "pet": -5},
}
# Names that several zones go by. The newsroom's own zone settles them.
SHARED_NAMES = {
    **{"ist": (5.5, 2, 1), "ast": (-4, 3), "gst": (4, -2), "amt": (-4, 4), "sst": (-11, 8)},
    **{"bst": (1, 6), "cst": (-6, 8, -5), "cdt": (-5, -4), "mst": (-7, 8), "pst": (-8, 8, 5)},
}
# Without that, these have their first meaning, as in RSS and in nearly every other source.
USUAL_MEANINGS = {"bst": "British", **dict.fromkeys(("cst", "cdt", "mst", "pst"), "North American")}
_PLACES = {
    "et": "America/New_York",
    "ct": "America/Chicago",
    "mt": "America/Denver",
    "pt": "America/Los_Angeles",
}


def parse_offset(text: str, home: str | None) -> int:
    """How far a zone in lower case is ahead of UTC, or NEVER. No zone is 0."""
    if (offset := home_offset(text, home)) is not None:
        return offset
    if text in _HOURS or text in USUAL_MEANINGS:
        return int((_HOURS[text] if text in _HOURS else SHARED_NAMES[text][0]) * HOUR)
    match = _OFFSET.fullmatch(text)
    if not match or int(match[2]) > 14:
        return NEVER
    return int(f"{match[1]}1") * (int(match[2]) * HOUR + int(match[3] or 0) * MINUTE)


def home_offset(name: str, home: str | None) -> int | None:
    """What an abbreviation means in the zone `home`, if that zone goes by it."""
    for month in (1, 7) if home else ():
        moment = datetime(datetime.now(UTC).year, month, 1, tzinfo=ZoneInfo(str(home)))
        offset = int((moment.replace(tzinfo=UTC) - moment).total_seconds()) * SECOND
        own = str(moment.tzname()).lower()  # "+06" where the database has no abbreviation
        if own == name or (not own.isalpha() and offset / HOUR in SHARED_NAMES.get(name, ())):
            return offset
    return None


def place_named(text: str) -> str | None:
    """The zone for 'europe/oslo' or 'et', whose offset depends on the date."""
    return _zones().get(text) if "/" in text else _PLACES.get(text)


def localize(wall: NDArray[np.int64], zone: str, summer: bool) -> NDArray[np.int64]:
    """A time in the hour that was skipped comes from a clock that had not been moved yet."""
    moments = pd.DatetimeIndex(wall.view("datetime64[us]")).tz_localize(
        zone, ambiguous=np.full(len(wall), summer), nonexistent=pd.Timedelta(HOUR, "us")
    )
    return moments.to_numpy("datetime64[us]").view(np.int64)


@cache
def _zones() -> dict[str, str]:
    return {zone.lower(): zone for zone in available_timezones()}
