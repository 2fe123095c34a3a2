"""Dates and zones as people write them. A column has few distinct ones, so plain Python does."""

import re
from collections.abc import Callable
from datetime import date

from citydesk.data.tables import DAY, HOUR, MINUTE, NEVER

_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    spelling: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for spelling in (name, name[:3], name[:4])
}
_FILLER = re.compile(
    r"\b(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|at|of)\b|(?<=\d)(?:st|nd|rd|th)\b"
)
_YEAR_FIRST = re.compile(r"(\d{4})\D{1,2}(\d\d?)\D{1,2}(\d\d?)\D?|(\d{4})(\d\d)(\d\d)")
_YEAR_LAST = re.compile(r"(\d\d?)[/.-] ?(\d\d?)(?:[/.-] ?(\d{4})|[/.](\d\d))\.?")
_OFFSET = re.compile(r"(?:utc|gmt)? ?([+-])(\d\d?)(?::?([0-5]\d))?(?: ?[(\[].*| [a-z]+)?")
_ZONE_HOURS = {
    **dict.fromkeys(("z", "ut", "utc", "gmt", "wet"), 0),
    **{"west": 1, "bst": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3},
    **{"est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7},
}


def parse_date(text: str, day_first: Callable[[str], bool]) -> int:
    """The start of a date in lower case, or NEVER. `day_first` is asked about 03/04/2026."""
    year, month, day = _date_parts(_FILLER.sub("", text).strip(" ,"), day_first)
    if year < 100:
        year += 2000 if year < 70 else 1900
    try:
        return (date(year, month, day) - date(1970, 1, 1)).days * DAY
    except (ValueError, OverflowError):
        return NEVER


def _date_parts(text: str, day_first: Callable[[str], bool]) -> list[int]:
    """Year, month and day. Zeros where the text is no date."""
    numbers = [int(digits) for digits in re.findall(r"\d{1,9}", text)]
    words = re.findall(r"[a-z]+", text)
    if len(words) == 1 and words[0] in _MONTHS and len(numbers) == 2:
        year, day = numbers if numbers[0] > 31 else reversed(numbers)
        return [year, _MONTHS[words[0]], day]
    if match := _YEAR_FIRST.fullmatch(text):
        return [int(part) for part in match.groups() if part]
    if _YEAR_LAST.fullmatch(text):
        first, second, year = numbers
        return (
            [year, second, first] if first == second or day_first(text) else [year, first, second]
        )
    return [0, 0, 0]


def shows_day_first(text: str) -> bool | None:
    """True for 25/03/2026, False for 03/25/2026, and None where a date does not tell."""
    match = _YEAR_LAST.fullmatch(_FILLER.sub("", text).strip(" ,"))
    if not match or (int(match[1]) > 12) == (int(match[2]) > 12):
        return None
    return int(match[1]) > 12


def parse_offset(text: str) -> int:
    """How far a zone in lower case is ahead of UTC, or NEVER. No zone is 0."""
    if not text or text in _ZONE_HOURS:
        return _ZONE_HOURS.get(text, 0) * HOUR
    match = _OFFSET.fullmatch(text)
    if not match or int(match[2]) > 14:
        return NEVER
    return int(f"{match[1]}1") * (int(match[2]) * HOUR + int(match[3] or 0) * MINUTE)
