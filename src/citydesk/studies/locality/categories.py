"""The categories and subcategories that the study looks at, and the model that each gets."""

from typing import NamedTuple
from urllib.parse import urlsplit

import numpy as np
import pandas as pd

from citydesk.data.arrays import Array
from citydesk.data.catalogue import Catalogue
from citydesk.data.log import Log
from citydesk.data.segments import Segment
from citydesk.data.settings import SegmentSettings
from citydesk.errors import CitydeskError

LOCAL = Segment(None, "local")


class StudiedCategory(NamedTuple):
    """A category's local news, or the whole category where it is of one locality."""

    segment: Segment
    kind: str  # "mixed", "wholly local" or "not local"
    subcategories: dict[str, Array]  # the most read, each as a mask of articles


def plan_categories(
    train: Log, settings: SegmentSettings, subcategories: int
) -> tuple[list[StudiedCategory], list[str]]:
    """The largest categories, and notes on those that are too small."""
    catalogue, fewest = train.catalogue, settings.min_clicks
    clicks = np.bincount(train.article, minlength=len(catalogue))
    local_clicks = clicks * LOCAL.mask(catalogue)
    if local_clicks.sum() < fewest:
        raise CitydeskError(
            f"Local articles have {local_clicks.sum()} training clicks, and the locality study "
            f"needs {fewest}. Fill in the articles' locality, or set labels.home in params.yaml."
        )
    folders, planned, notes = _subcategories(catalogue), [], []
    totals = np.bincount(catalogue.category + 1, clicks)[1:].astype(int)
    for code in np.argsort(-totals, kind="stable")[: settings.categories]:
        name, inside = catalogue.categories.names[code], catalogue.category == code
        total, local = totals[code], local_clicks[inside].sum()
        if total < fewest:
            notes.append(f"{name} is left out: it has {total} training clicks, and needs {fewest}.")
            continue
        if 0 < local < fewest:
            notes.append(
                f"{name} counts as not local: it has {local} local clicks, of {fewest} needed."
            )
        kind = "wholly local" if local == total else "mixed" if local >= fewest else "not local"
        named = inside & (folders != "")
        largest = pd.Series(clicks[named]).groupby(folders[named]).sum().nlargest(subcategories)
        masks = {folder: inside & (folders == folder) for folder in largest.index}
        segment = Segment(name, "local" if kind == "mixed" else None)
        planned.append(StudiedCategory(segment, kind, masks))
    return planned, notes


def _subcategories(catalogue: Catalogue) -> Array:
    """The first folder of each URL, as in the paper, or else the article's own subcategory."""
    named = zip(catalogue.text["url"], catalogue.text["subcategory"], strict=True)
    return np.array([_first_folder(url) or subcategory for url, subcategory in named], object)


def _first_folder(url: str) -> str:
    try:
        folder, _, rest = urlsplit(url).path.strip("/").partition("/")
    except ValueError:
        return ""
    return folder if rest and not folder.isdecimal() else ""  # /2018/12/... is a date
