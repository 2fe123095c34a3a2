"""A column of times in any usual spelling, as microseconds."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from citydesk.data.tables import DAY, HOUR, MINUTE, NEVER, SECOND
from citydesk.errors import CitydeskError
from citydesk.ingest import zone_names
from citydesk.ingest.dates import parse_date, shows_day_first
from citydesk.ingest.formats.table import Origin, shorten, text_array
from citydesk.ingest.settings import SourceSettings

UNREADABLE = NEVER + 1

# Epochs from 1980 to 2100 have another number of digits in each unit, so none is a guess.
EARLIEST, LATEST = 3652 * DAY, 47482 * DAY
_MISSING = pa.array(["", "null", "\\n", "na", "n/a", "nan", "nat", "none", "-", "0"])
_NO_DATE = "0000-00-00"  # MySQL's
_EPOCH = r"^(\d{9,19}(\.\d+)?|\d\.\d{8,}e\+?\d\d?)$"
_SERIAL = r"^[3-6]\d{4}(\.\d+)?$"  # a spreadsheet's days, from 1982 to 2091
_SERIAL_OF_1970 = 25569
_COMPACT = {
    r"^((?:19|20)\d{6})[t _]?(\d\d)(\d\d)(\d\d)(z|[+-]\d+)?$": r"\1 \2:\3:\4\5",
    r"^((?:19|20)\d{6})[t _]?(\d\d)(\d\d)(z|[+-]\d+)?$": r"\1 \2:\3\4",
}
_WRITTEN = (
    r"^(?P<date>.*?)(?:(?: at | - |[t ,:_]+)(?P<hour>\d\d?)[:.h](?P<minute>[0-5]\d)"
    r"(?:[:.](?P<second>[0-5]\d|60)(?:[.,](?P<fraction>\d{1,6})\d*)?)?"
    r"(?: ?(?P<half>[ap])\.?m\.?)?(?: ?(?P<zone>[a-z+-].*?))?(?P<year> \d{4})?)?$"
)


class ParsedTimes(NamedTuple):
    values: NDArray[np.int64]  # NEVER where missing, UNREADABLE where not understood
    is_naive: NDArray[np.bool_]  # written with no zone


class TimeParser:
    """Reads one time column. `all_times` gives the whole of it again, to settle 03/04/2026."""

    def __init__(
        self, settings: SourceSettings, all_times: Callable[[], Iterable[pa.Array]]
    ) -> None:
        self._skip_unreadable = settings.skip_unreadable_times
        self._is_day_first = None if settings.dates is None else settings.dates == "day_first"
        self._timezone = settings.timezone
        self._all_times = all_times
        self.notes: list[str] = []

    def parse(self, values: pa.Array, origin: Origin, earliest: int = EARLIEST) -> ParsedTimes:
        self._origin = origin
        if pa.types.is_timestamp(values.type):
            times = _from_timestamps(values)
        else:
            times = self._parse_text(pc.utf8_trim_whitespace(text_array(values, origin.path)))
        unreadable = (times.values != NEVER) & ((times.values < earliest) | (times.values > LATEST))
        if unreadable.any() and not self._skip_unreadable:
            value = text_array(values.filter(unreadable)[:1], origin.path)[0].as_py()
            raise CitydeskError(
                f"{origin.locate(value)}: {shorten(value)!r} cannot be read as a time "
                f"({unreadable.sum():,} such).\nWrite it like 2026-03-04T09:30:00Z, "
                "or set data.skip_unreadable_times to true."
            )
        return ParsedTimes(np.where(unreadable, UNREADABLE, times.values), times.is_naive)

    def _parse_text(self, text: pa.Array) -> ParsedTimes:
        # Most logs are ISO or epoch throughout, which Arrow reads many times faster.
        iso = pc.replace_substring(text, " UTC", "Z") if _ends_in_utc(text) else text
        for kind in (pa.timestamp("us", "UTC"), pa.timestamp("us"), pa.int64()):
            with suppress(pa.ArrowInvalid):
                iso[:1].cast(kind)
                cast = iso.cast(kind)
                is_epoch = kind == pa.int64()
                times = _from_epochs(cast.to_numpy()) if is_epoch else _from_timestamps(cast)
                if (times.values != UNREADABLE).all():
                    return times
        distinct = pc.utf8_lower(text).dictionary_encode()
        times, rows = self._parse_any_text(distinct.dictionary), distinct.indices.to_numpy()
        return ParsedTimes(times.values[rows], times.is_naive[rows])

    def _parse_any_text(self, text: pa.Array) -> ParsedTimes:
        for compact, written in _COMPACT.items():
            text = pc.replace_substring_regex(text, compact, written)
        values, is_naive = self._parse_written(text)
        is_epoch = np.asarray(pc.match_substring_regex(text, _EPOCH))
        values[is_epoch] = _from_epochs(text.filter(is_epoch).cast(pa.float64()).to_numpy()).values
        is_serial = np.asarray(pc.match_substring_regex(text, _SERIAL))
        if is_serial.any():
            days = text.filter(is_serial).cast(pa.float64()).to_numpy() - _SERIAL_OF_1970
            values[is_serial] = np.round(days * DAY / 1000).astype(np.int64) * 1000
            self.notes.append("Times such as 46085.5 were read as a spreadsheet's count of days.")
        values[np.asarray(pc.or_(pc.is_in(text, _MISSING), pc.starts_with(text, _NO_DATE)))] = NEVER
        return ParsedTimes(values, is_naive & ~is_epoch)

    def _parse_written(self, text: pa.Array) -> ParsedTimes:
        parts = _split(text)
        dates = pc.binary_join_element_wise(parts.field("date"), parts.field("year"), "")
        days = _map_distinct(dates, lambda date: parse_date(date, self._day_first))
        hour, minute, second = (_number(parts.field(p)) for p in ("hour", "minute", "second"))
        halves = _map_distinct(parts.field("half"), {"": -1, "a": 0, "p": 12}.__getitem__)
        valid = (days != NEVER) & (hour <= np.where(halves < 0, 24, 12))
        hour = np.where(halves < 0, hour, hour % 12 + halves)
        fraction = _number(pc.utf8_rpad(parts.field("fraction"), 6, "0"))
        wall = days + hour * HOUR + minute * MINUTE + second * SECOND + fraction
        offsets = self._offsets(parts.field("zone"), np.where(valid, wall, 0))
        is_naive = np.asarray(pc.equal(parts.field("zone"), ""))
        valid &= offsets != NEVER
        return ParsedTimes(np.where(valid, wall - offsets, UNREADABLE), is_naive)

    def _offsets(self, zones: pa.Array, wall: NDArray[np.int64]) -> NDArray[np.int64]:
        offsets = _map_distinct(zones, lambda zone: zone_names.parse_offset(zone, self._timezone))
        for zone in zones.unique().to_pylist():
            if place := zone_names.place_named(zone):
                rows = np.asarray(pc.equal(zones, zone))
                offsets[rows] = wall[rows] - zone_names.localize(wall[rows], place, summer=True)
            elif zone in zone_names.SHARED_NAMES:
                self._check_shared_name(zone)
        return offsets

    def _check_shared_name(self, zone: str) -> None:
        if zone_names.home_offset(zone, self._timezone) is not None:
            return
        problem = f"{zone.upper()} is the name of several time zones"
        remedy = "Set data.timezone to the one that is meant, or write times with their offset."
        if meaning := zone_names.USUAL_MEANINGS.get(zone):
            self.notes.append(f"{problem}, and was read as the {meaning} one. {remedy}")
        elif self._skip_unreadable:
            self.notes.append(f"{problem}, so such times were not read. {remedy}")
        else:
            raise CitydeskError(f"{self._origin.locate(zone.upper())}: {problem}.\n{remedy}")

    def _day_first(self, example: str) -> bool:
        if self._is_day_first is None:
            self._is_day_first = self._find_order(example)
        return self._is_day_first

    def _find_order(self, example: str) -> bool:
        for values in self._all_times():
            text = pc.utf8_lower(pc.utf8_trim_whitespace(text_array(values, self._origin.path)))
            for date in _split(text.unique()).field("date").unique().to_pylist():
                if (day_first := shows_day_first(date)) is not None:
                    order = "day" if day_first else "month"
                    self.notes.append(f"Dates were read {order} first, as {date} shows.")
                    return day_first
        raise CitydeskError(
            f"{self._origin.locate(example)}: {example} can be read day first or month first, and "
            "no other date settles it.\nSet data.dates to day_first or month_first."
        )


def _ends_in_utc(text: pa.Array) -> bool:
    return len(text) > 0 and text[0].as_py().endswith(" UTC")


def _split(text: pa.Array) -> pa.StructArray:
    # Spreadsheets put narrow and unbreakable spaces into times.
    return pc.extract_regex(pc.replace_substring_regex(text, r"[\s\pZ]+", " "), _WRITTEN)


def _from_timestamps(values: pa.Array) -> ParsedTimes:
    micro = values.cast(pa.timestamp("us", values.type.tz), safe=False).cast(pa.int64())
    is_naive = np.full(len(values), values.type.tz is None)
    return ParsedTimes(pc.fill_null(micro, NEVER).to_numpy(), is_naive)


def _from_epochs(numbers: NDArray[np.number]) -> ParsedTimes:
    values = np.full(len(numbers), UNREADABLE)
    for times, over in ((SECOND, 1), (1000, 1), (1, 1), (1, 1000)):
        fits = (numbers >= EARLIEST * over // times) & (numbers <= LATEST * over // times)
        scaled = numbers[fits] * times
        values[fits] = np.round(scaled).astype(np.int64) // over
    return ParsedTimes(values, np.zeros(len(numbers), bool))


def _map_distinct(text: pa.Array, convert: Callable[[str], int]) -> NDArray[np.int64]:
    distinct = text.dictionary_encode()
    converted = [convert(value) for value in distinct.dictionary.to_pylist()]
    return np.array(converted, np.int64)[distinct.indices.to_numpy()]


def _number(digits: pa.Array) -> NDArray[np.int64]:
    return pc.utf8_lpad(digits, 1, "0").cast(pa.int64()).to_numpy()
