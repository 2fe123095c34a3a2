"""A model's gain over a baseline, how sure it is, and the words for both."""

import math
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, Self

from citydesk.evaluation.leaderboard import BASELINE, MOST_READ_TODAY, RATIO_COLUMNS
from citydesk.report.words import change, counted, model_name, percent

Significance = Literal["better", "worse", "unclear"]
SIGNS = {"better": "▲", "worse": "▼", "unclear": "≈"}
MIN_CLICKS = 30  # below this, a bootstrap's interval is too narrow to be believed


class Gain(NamedTuple):
    """A score over a baseline's, with its paired 95% interval. Infinite where that scores 0."""

    ratio: float
    low: float
    high: float
    clicks: int
    baseline: str = BASELINE

    @classmethod
    def of(cls, row: Mapping[str, Any], baseline: str = BASELINE) -> Self:
        """MLflow keeps no infinite metric, so one that is missing was infinite."""
        ratio, low, high = (row.get(name, math.inf) for name in RATIO_COLUMNS[baseline][1:])
        return cls(ratio, low, high, int(row["questions"]), baseline)

    @property
    def verdict(self) -> Significance:
        if self.has_few_clicks or self.low <= 1 <= self.high:
            return "unclear"
        return "better" if self.low > 1 else "worse"

    @property
    def has_few_clicks(self) -> bool:
        return self.clicks < MIN_CLICKS

    @property
    def marked(self) -> str:
        if self.has_few_clicks:
            return "too few"
        size = change(self.ratio) if math.isfinite(self.ratio) else "ahead"
        return f"{size} {SIGNS[self.verdict]}"

    @property
    def interval(self) -> str:
        if self.has_few_clicks or math.isinf(self.low):
            return ""
        end = "or more" if math.isinf(self.high) else f"to {change(self.high)}"
        return f"{change(self.low)} {end}"

    def __str__(self) -> str:
        """Follows "scores"."""
        name = f"“{model_name(self.baseline)}”"
        if math.isinf(self.ratio):
            size = f"above zero where {name} scores nothing"
        elif self.ratio == 1:
            size = f"the same as {name}"
        else:
            direction = "higher" if self.ratio > 1 else "lower"
            size = f"{percent(abs(self.ratio - 1))} {direction} than {name}"
        if self.has_few_clicks:
            return f"{size} (on only {counted(self.clicks, 'click')})"
        return size + " (which could be chance)" * (self.verdict == "unclear" and self.ratio != 1)


type Gains = dict[str, Gain]  # by baseline, most read first


def gains_of(model: str, rows: Mapping[str, Mapping[str, Any] | None]) -> dict[str, Gains]:
    """For each group of clicks that has a row. Older runs measured no gain over most read."""
    found = {
        group: {
            baseline: Gain.of(row, baseline)
            for baseline in (MOST_READ_TODAY, BASELINE)
            if baseline != model and RATIO_COLUMNS[baseline][0] in row
        }
        for group, row in rows.items()
        if row
    }
    return {group: gains for group, gains in found.items() if gains}
