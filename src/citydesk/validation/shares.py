"""What each window of a log is made of, and what is usual for that log."""

from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Self

import numpy as np
import pandas as pd

from citydesk.data.arrays import Array
from citydesk.data.tables import DAY, NEVER, factorize_text, microseconds
from citydesk.data.windows import WINDOWS, Windows

NONE, UNKNOWN = "(none)", "(unknown article)"
KINDS = ("category", "locality")
USUAL_DAYS = 28  # how much of the train window's end says what is usual
FEWEST_USUAL_DAYS = 3  # a younger site has nothing usual: its first day may have been a launch
LAST_READERS = 10
WEEK = 7 * DAY


def effective_count(codes: Array) -> float:
    """Kish's sample size: how many readers or articles, if each had as many clicks as the next."""
    clicks = np.unique(codes, return_counts=True)[1].astype(float)
    return float(clicks.sum() ** 2 / max(np.square(clicks).sum(), 1))


@dataclass(frozen=True)
class WindowedClicks:
    """Each click's time, reader and article, with that article's category and locality."""

    time: Array
    reader: Array
    article: Array
    kinds: pd.DataFrame
    windows: Windows

    @classmethod
    def of(cls, clicks: pd.DataFrame, articles: pd.DataFrame, windows: Windows) -> Self:
        codes, ids = factorize_text(clicks["article_id"])
        clicked = articles.set_index("article_id")[list(KINDS)].reindex(ids)
        kinds = clicked.replace("", NONE).fillna(UNKNOWN).astype("category")
        time, (reader, _) = microseconds(clicks["time"]), factorize_text(clicks["reader_id"])
        return cls(time, reader, codes, kinds.take(codes).reset_index(drop=True), windows)

    def rows(self, start: int, end: int) -> slice:
        return slice(*self.time.searchsorted([start, end]))

    def count(self, start: int, end: int) -> int:
        return len(self.time[self.rows(start, end)])

    def readers(self, start: int, end: int) -> float:
        """The size of the evidence. One reader's clicks are not independent of each other."""
        return effective_count(self.reader[self.rows(start, end)])

    def window(self, name: str) -> pd.DataFrame:
        return self.kinds.iloc[self.rows(*self.windows.span(name))]

    def shares(self, kind: str) -> pd.DataFrame:
        """A row for each category or locality, and a column for each window."""
        columns = {name: self.window(name)[kind].value_counts(normalize=True) for name in WINDOWS}
        return pd.DataFrame(columns).sort_values("train", ascending=False)

    def usual_shares(self, kind: str) -> pd.Series:
        """The share that each reached on three days out of four, late in the train window."""
        days = [self.kinds.iloc[self.rows(end - DAY, end)] for end in self._usual_days()]
        shares = [day[kind].value_counts(normalize=True) for day in days]
        return pd.DataFrame(shares).quantile(0.25) if days else pd.Series(dtype=float)

    def last_seen(self, kind: str, name: str, window: str) -> tuple[float, float]:
        """How a category or locality stood at its last click before a window.

        The rate at which its last few readers came, for each click of the site, and how many
        articles had carried it.
        """
        before = self.kinds[kind].iloc[self.rows(-NEVER, self.windows.span(window)[0])]
        (rows,) = np.nonzero((before == name).to_numpy())
        last = rows[~pd.Series(self.reader[rows]).duplicated(keep="last")][-LAST_READERS:]
        rate = (LAST_READERS - 1) / np.ptp(last) if len(last) == LAST_READERS else 0
        return float(rate), effective_count(self.article[rows])

    def last_days(self) -> pd.DataFrame:
        """Each day of validation and test, with its clicks, and a usual day's clicks and readers.

        Windows are sized by their clicks, so a window's total would hide a collapse.
        """
        end = int(self.time[-1 - len(self.time) // 1000]) + 1  # before any stray late clicks
        days = [
            (day, self.count(day - DAY, day), *self._usual_volume(day))
            for day in self._whole_days(end, self.windows.validation)
        ]
        return pd.DataFrame(days, columns=["end", "clicks", "usual", "readers"])

    def _usual_volume(self, end: int) -> tuple[int, float]:
        """What three days out of four reached, or less if this day of the week is a quiet one."""
        if not self._usual_days():
            return 0, 0
        latest = self.windows.fusion - (self.windows.fusion - end) % WEEK
        weekdays = self._whole_days(latest, self.windows.train, WEEK)
        usual = [day for days in (self._usual_days(), weekdays[:4]) for day in self._quiet(days)]
        volumes = [(self.count(e - DAY, e), self.readers(e - DAY, e)) for e in usual]
        return min(volumes)

    def _quiet(self, ends: list[int]) -> list[int]:
        """The day at the lower quartile, if there is any day."""
        return sorted(ends, key=lambda e: self.count(e - DAY, e))[len(ends) // 4 :][:1]

    @cached_property
    def pauses(self) -> list[tuple[int, int]]:
        """Over a day without any click, as between an export's end and the service's start."""
        (rows,) = np.nonzero(np.diff(self.time) > DAY)
        return [(int(self.time[row]), int(self.time[row + 1])) for row in rows]

    def _usual_days(self) -> list[int]:
        days = self._whole_days(self.windows.fusion, self.windows.train)
        return days if len(days) >= FEWEST_USUAL_DAYS else []

    def _whole_days(self, last: int, first: int, step: int = DAY) -> list[int]:
        """The ends of the latest days before `last` that touch no pause, back to `first`."""
        silences = [(-NEVER, self.windows.train), *self.pauses]
        ends = range(last, first, -step)
        whole = (e for e in ends if not any(a + 1 < e and e - DAY < b for a, b in silences))
        return list(islice(whole, USUAL_DAYS))
