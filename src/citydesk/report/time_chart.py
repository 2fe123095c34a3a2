"""Where figures by day lie in a chart. The macro in time_chart.html draws it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import NamedTuple

MOST_STEPS = 4  # between the lowest value and the highest


class Point(NamedTuple):
    day: date
    value: float
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class TimeChart:
    """Positions are in percent, so that the chart takes any width and its text keeps its size."""

    points: Sequence[Point]  # in order
    first: date
    last: date
    is_count: bool = False  # or else a fraction

    @cached_property
    def ticks(self) -> list[float]:
        """Round values, with zero among them."""
        low, high = self._extent()
        least = max((high - low) / MOST_STEPS, 1 if self.is_count else 0.001)
        unit = 10 ** math.floor(math.log10(least))
        step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= least)
        bottom, top = math.floor(low / step), math.ceil(high / step)
        return [step * number for number in range(bottom, max(top, bottom + 1) + 1)]

    def _extent(self) -> tuple[float, float]:
        """The first intervals may be so wide that they would flatten the last, and are cut off."""
        values = [0, *(one for point in self.points for one in point[1:] if one is not None)]
        _, _, low, high = self.points[-1]
        ceiling = math.inf if low is None or high is None else max(2 * high - low, 0)
        return min(values), min(max(values), ceiling)

    def label(self, tick: float) -> str:
        text = f"{tick:,.0f}" if self.is_count else f"{round(tick * 100, 6):,g}%"
        is_gain = tick > 0 and self.points[-1].low is not None
        return "+" * is_gain + text.replace("-", "−")

    @property
    def day_width(self) -> float:
        return 100 / ((self.last - self.first).days + 1)

    def x(self, day: date) -> float:
        """Of the day's middle."""
        return ((day - self.first).days + 0.5) * self.day_width

    def y(self, value: float) -> float:
        """From the top."""
        return max(100 * (self.ticks[-1] - value) / (self.ticks[-1] - self.ticks[0]), 0)
