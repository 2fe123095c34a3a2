"""The one protocol of everything that scores candidate articles."""

from abc import ABC, abstractmethod
from typing import ClassVar

from citydesk.data.arrays import Array
from citydesk.stream.component import Component
from citydesk.stream.events import EventBatch, NewDay


class Expert(Component, ABC):
    abstains: ClassVar[bool] = False  # it may answer NaN, for "no opinion"
    holds_readers: ClassVar[bool] = False  # its state is made of histories, and is never saved

    @property
    @abstractmethod
    def signals(self) -> tuple[str, ...]:
        """The names of its scores, each as family:detail."""

    @abstractmethod
    def replay(self, batch: EventBatch, candidates: Array, out: Array) -> None:
        """Go through the events in order: learn from each click, and answer each question.

        `candidates` is [question, position], padded with -1, whose scores are ignored.
        `out` is [signal, question, position]. `observe` sends no question; `recommend`, no click.
        """

    def turn_day(self, day: NewDay) -> None:
        """Let go of what has faded, and of the articles that have just retired."""
