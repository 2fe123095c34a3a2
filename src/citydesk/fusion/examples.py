"""What a fusion learns from: features whose candidates hold the article that was clicked."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import torch

from citydesk.data.arrays import Array
from citydesk.data.errors import TooFewClicksError
from citydesk.fusion.features import Features

FEWEST_QUESTIONS = 10


@dataclass(frozen=True)
class TrainingExamples:
    signals: tuple[str, ...]
    questions: int  # there are no more than these
    # Features with their targets, for at most so many questions. A call may replay a whole log.
    sample: Callable[[int], Iterable[tuple[Features, Array]]]

    @classmethod
    def of(cls, batches: list[tuple[Features, Array]]) -> TrainingExamples:
        """These very questions, however many a fusion asks for."""
        questions = sum(len(features) for features, _ in batches)
        return cls(batches[0][0].signals, questions, lambda _: batches)

    def retrieved(self, most: int) -> Iterator[tuple[Features, Array]]:
        """The sample's questions whose target was retrieved, and its position in each."""
        count = 0
        for features, targets in self.sample(most):
            questions, positions = np.nonzero(features.candidates == targets[:, None])
            count += len(questions)
            yield features.select(questions), positions
        if count < FEWEST_QUESTIONS:
            raise TooFewClicksError(
                f"Only {count} clicks in the fusion window can teach a fusion, and it needs "
                f"{FEWEST_QUESTIONS}. Use a longer log."
            )


def mean_and_scale(values: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Each column's mean, and what scales it to unit variance. NaN is left out."""
    mean = values.nanmean(0).nan_to_num()
    deviation = (values - mean).square().nanmean(0).nan_to_num().sqrt()
    return mean, torch.where(deviation > 1e-4, 1 / deviation, 0)
