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


@dataclass(frozen=True)
class WindowedClicks:
    """The time of each click, with the category and the locality of its article."""

    time: Array
    kinds: pd.DataFrame
    windows: Windows

    @classmethod
    def of(cls, clicks: pd.DataFrame, articles: pd.DataFrame, windows: Windows) -> Self:
        codes, ids = factorize_text(clicks["article_id"])
        clicked = articles.set_index("article_id")[list(KINDS)].reindex(ids)
        kinds = clicked.replace("", NONE).fillna(UNKNOWN).astype("category")
        return cls(microseconds(clicks["time"]), kinds.take(codes).reset_index(drop=True), windows)

    def rows(self, start: int, end: int) -> slice:
        return slice(*self.time.searchsorted([start, end]))

    def count(self, start: int, end: int) -> int:
        return len(self.time[self.rows(start, end)])

    def window(self, name: str) -> pd.DataFrame:
        return self.kinds.iloc[self.rows(*self.windows.span(name))]

    def shares(self, kind: str) -> pd.DataFrame:
        """A row for each category or locality, and a column for each window."""
        columns = {name: self.window(name)[kind].value_counts(normalize=True) for name in WINDOWS}
        return pd.DataFrame(columns).sort_values("train", ascending=False)

    def usual_shares(self, kind: str) -> pd.Series:
        """The share that each reached on three days out of four, late in the train window."""
        days = [self.kinds.iloc[self.rows(end - DAY, end)] for end in self._usual_days()]
        shares = [day[kind].value_counts(normalize=True) for day in days or [self.window("train")]]
        return pd.DataFrame(shares).quantile(0.25)

    def last_days(self) -> pd.DataFrame:
        """Each day of validation and test, with its clicks and those of a usual day.

        Windows are sized by their clicks, so a window's total would hide a collapse.
        """
        end = int(self.time[-1 - len(self.time) // 1000]) + 1  # before any stray late clicks
        ends = self._whole_days(end, self.windows.validation)
        days = pd.DataFrame({"end": ends, "clicks": [self.count(e - DAY, e) for e in ends]})
        usual = [self.count(e - DAY, e) for e in self._usual_days()]
        return days.assign(usual=np.median(usual or [0]))

    @cached_property
    def pauses(self) -> list[tuple[int, int]]:
        """Over a day without any click, as between an export's end and the service's start."""
        (rows,) = np.nonzero(np.diff(self.time) > DAY)
        return [(int(self.time[row]), int(self.time[row + 1])) for row in rows]

    def _usual_days(self) -> list[int]:
        return self._whole_days(self.windows.fusion, self.windows.train)

    def _whole_days(self, last: int, first: int) -> list[int]:
        """The ends of the latest days before `last` that touch no pause, back to `first`."""
        silences = [(-NEVER, self.windows.train), *self.pauses]
        ends = range(last, first, -DAY)
        whole = (e for e in ends if not any(a + 1 < e and e - DAY < b for a, b in silences))
        return list(islice(whole, USUAL_DAYS))
