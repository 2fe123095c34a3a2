"""The protocol of a fusion, and the two that learn nothing."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import partial
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from citydesk.data.arrays import Array
from citydesk.fusion.examples import TrainingExamples
from citydesk.fusion.features import Features
from citydesk.stream.component import Component


class Training(NamedTuple):
    settings: Any = None  # the fusion's own section of params.yaml
    seed: int = 0
    device: str = "cpu"
    on_epoch: Callable[[float], None] = lambda loss: None


@dataclass(eq=False)
class Fusion(Component, ABC):
    signals: tuple[str, ...]  # those of the features that it reads
    ignores_further_candidates: ClassVar = False  # whether those past the usual sway no score

    @classmethod
    def fit(cls, examples: TrainingExamples, training: Training) -> Self:
        """One that learns overrides this."""
        return cls(examples.signals)

    def __reduce__(self) -> tuple[Any, ...]:
        # As arrays: tensors go between processes by a socket, which breaks when one of them ends.
        return partial(type(self), **{f.name: getattr(self, f.name) for f in fields(self)}), ()

    @abstractmethod
    def score(self, features: Features) -> Array:
        """[question, position], higher is better. NaN is a candidate that it cannot score."""

    def trust(self, features: Features) -> dict[str, Array]:
        """By question, the weight that it gives each expert, where that varies."""
        return {}


@dataclass(eq=False)
class SingleSignal(Fusion):
    """One signal as it is: a baseline."""

    def score(self, features: Features) -> Array:
        return features.columns(self.signals)[0]


@dataclass(eq=False)
class MeanRank(Fusion):
    """The mean of a candidate's ranks. An expert with no opinion gives it the last rank."""

    def score(self, features: Features) -> Array:
        listed = features.candidates >= 0
        last = listed.sum(1, keepdims=True)
        total = np.zeros(listed.shape, np.float32)
        for scores in features.columns(self.signals):
            known = listed & ~np.isnan(scores)
            total += np.where(known, _ranks(np.where(known, scores, -np.inf)), last)
        return -total / len(self.signals)


def _ranks(scores: Array) -> Array:
    """From 1, along each row. Equal scores share the worst of their ranks."""
    order = np.argsort(-scores, axis=1)
    ordered, size = np.take_along_axis(scores, order, 1), scores.shape[1]
    ends_run = np.append(ordered[:, 1:] != ordered[:, :-1], np.ones((len(scores), 1), bool), 1)
    worst = np.where(ends_run, np.arange(1, size + 1), size)
    ranks = np.empty_like(order)
    np.put_along_axis(ranks, order, np.minimum.accumulate(worst[:, ::-1], 1)[:, ::-1], 1)
    return ranks
