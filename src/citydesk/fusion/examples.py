"""What a fusion learns from: sheets whose candidates hold the article that was clicked."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import torch

from citydesk.data.arrays import Array
from citydesk.errors import CitydeskError
from citydesk.fusion.features import Features

FEWEST_QUESTIONS = 10


def solvable(features: Features, targets: Array) -> tuple[Features, Array]:
    """The questions whose target was retrieved, and its place in each."""
    questions, places = np.nonzero(features.candidates == targets[:, None])
    return features.select(questions), places


def require_enough(questions: int) -> None:
    if questions < FEWEST_QUESTIONS:
        raise CitydeskError(
            f"Only {questions} clicks in the fusion window can teach a fusion, and it needs "
            f"{FEWEST_QUESTIONS}. Use a longer log."
        )


def joined(lessons: Iterable[tuple[Features, Array]]) -> tuple[Features, Array]:
    """Many sheets with their targets -> one features of the solvable questions, with the places."""
    parts = [solvable(features, targets) for features, targets in lessons]
    require_enough(sum(len(places) for _, places in parts))
    sheets, places = zip(*parts, strict=True)
    rows = {
        name: np.concatenate(
            [getattr(features, name) for features in sheets], axis=int(name == "scores")
        )
        for name in ("scores", "candidates", "moment", "context")
    }
    return replace(sheets[0], **rows), np.concatenate(places)


def spread(values: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Each column's mean, and what scales it to unit variance. NaN is left out."""
    mean = values.nanmean(0).nan_to_num()
    deviation = (values - mean).square().nanmean(0).nan_to_num().sqrt()
    return mean, torch.where(deviation > 1e-4, 1 / deviation, 0)
