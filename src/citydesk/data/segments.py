"""Segments: the slices of the catalogue that get an expert each."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from citydesk.data.arrays import Array
from citydesk.data.catalogue import Catalogue
from citydesk.data.log import Log
from citydesk.data.settings import SegmentSettings
from citydesk.data.tables import LOCALITIES


class Segment(NamedTuple):
    """A filter on articles. None stands for all."""

    category: str | None = None
    locality: str | None = None

    @property
    def name(self) -> str:
        if self.category is None:
            return self.locality or "global"
        return f"{self.category}/{self.locality or 'all'}"

    def mask(self, catalogue: Catalogue, articles: Array | slice = slice(None)) -> Array:
        """Which of the articles belong."""
        category = catalogue.category[articles]
        inside = np.ones(category.shape, bool)
        if self.category is not None:
            inside &= (category == catalogue.categories.get(self.category)) & (category >= 0)
        if self.locality is not None:
            inside &= catalogue.locality[articles] == LOCALITIES.index(self.locality)
        return inside


GLOBAL = Segment()
LOCALITY_SEGMENTS = (Segment(None, "local"), Segment(None, "nonlocal"))


@dataclass(frozen=True)
class SegmentPlan:
    kept: dict[Segment, int]  # with its clicks; the global segment comes first
    dropped: dict[Segment, str]  # with the reason


def plan_segments(train: Log, settings: SegmentSettings) -> SegmentPlan:
    catalogue, train = train.catalogue, train.counted()
    clicks = np.bincount(train.article, minlength=len(catalogue))
    by_category = np.bincount(catalogue.category + 1, clicks)[1:]
    largest = np.argsort(-by_category, kind="stable")[: settings.categories]
    finer = [
        Segment(catalogue.categories.names[category], locality)
        for category in largest
        for locality in (None, "local", "nonlocal")
    ]
    plan = SegmentPlan({GLOBAL: len(train)}, {})
    seen = {(clicks > 0).tobytes(): GLOBAL}
    for segment in (*LOCALITY_SEGMENTS, *finer):
        read = segment.mask(catalogue) & (clicks > 0)
        count = int(clicks[read].sum())
        if count == 0:
            plan.dropped[segment] = "it has no clicks"
        elif count < settings.min_clicks:
            plan.dropped[segment] = f"it has {count} clicks, and needs {settings.min_clicks}"
        elif (twin := seen.setdefault(read.tobytes(), segment)) != segment:
            plan.dropped[segment] = f"it is identical to {twin.name}"
        else:
            plan.kept[segment] = count
    return plan
