"""Dates as people write them. A column has few distinct ones, so plain Python does."""

import re
from collections.abc import Callable
from datetime import date

from citydesk.data.tables import DAY, NEVER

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
    r"|^[^\W\d]+\.?,(?= ?\d\d? [a-z])"  # a weekday in any language
)
_YEAR_FIRST = re.compile(r"(\d{4})\D{1,2}(\d\d?)\D{1,2}(\d\d?)\D?|(\d{4})(\d\d)(\d\d)")
_YEAR_LAST = re.compile(r"(\d\d?)[/.-] ?(\d\d?)(?:[/.-] ?(\d{4})|[/.](\d\d))\.?")


def parse_date(text: str, day_first: Callable[[str], bool]) -> int:
    """The start of a date in lower case, or NEVER. `day_first` is asked about 03/04/2026."""
    year, month, day = _date_parts(_FILLER.sub("", text).strip(" ,"), day_first)
    if year < 100:
        year += 2000 if year < 70 else 1900
    try:
        return (date(year, month, day) - date(1970, 1, 1)).days * DAY
    except ValueError, OverflowError:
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
