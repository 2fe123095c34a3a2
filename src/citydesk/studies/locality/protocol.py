"""The 2022 paper's split: the last ten days are the test, or a twelfth of a shorter log."""

from typing import NamedTuple

import numpy as np

from citydesk.compute.settings import ComputeSettings
from citydesk.data.log import Log
from citydesk.data.tables import DAY
from citydesk.errors import CitydeskError
from citydesk.studies.locality.categories import StudiedCategory
from citydesk.studies.settings import LocalityStudySettings

MOST_TEST_DAYS, TEST_SHARE, FEWEST_DAYS = 10, 1 / 12, 3
FEWEST_QUESTIONS = 30


class LocalityDesign(NamedTuple):
    log: Log
    cut: int  # when the test starts
    categories: list[StudiedCategory]
    settings: LocalityStudySettings
    compute: ComputeSettings
    seed: int


def cut_days(log: Log) -> tuple[int, int]:
    """When the test starts, and how many full days it holds."""
    days, clicks = np.unique(log.time // DAY, return_counts=True)
    if len(days):  # a stump at the end of an export, or a few stray clicks, is not a day
        days = days[clicks >= np.median(clicks) / 3]
    if len(days) < FEWEST_DAYS:
        raise CitydeskError(
            f"The log covers {len(days)} full days, and the locality study needs {FEWEST_DAYS}. "
            "Export a longer log, or raise studies.locality.clicks."
        )
    held_out = int(np.clip(len(days) * TEST_SHARE, 1, MOST_TEST_DAYS))
    return int(days[-held_out]) * DAY, held_out
