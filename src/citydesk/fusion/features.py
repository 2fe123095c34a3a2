"""The experts' scores of each question's candidates: what a fusion is fitted on, and ranks by."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from citydesk.data.arrays import Array
from citydesk.errors import CitydeskError
from citydesk.experts.expert import Expert
from citydesk.experts.retrieving import RetrievingExpert, with_own_candidates
from citydesk.fusion.question_features import question_features
from citydesk.stream.component import Component
from citydesk.stream.events import EventBatch
from citydesk.stream.retrieval import EVERYTHING, Retriever

NO_CANDIDATES = np.empty((0, 0), np.int32)


@dataclass(frozen=True)
class Features:
    signals: tuple[str, ...]
    nullable: tuple[str, ...]  # the signals that may be NaN, for no opinion
    scores: Array  # [signal, question, position]
    candidates: Array  # [question, position], padded with -1
    question: Array  # [question, QuestionFeature]
    context: Array  # [question, context column]

    def __len__(self) -> int:
        return len(self.candidates)

    def columns(self, signals: tuple[str, ...]) -> Array:
        if signals == self.signals:
            return self.scores
        return self.scores[[self.signals.index(signal) for signal in signals]]

    def select(self, questions: Array | slice) -> Features:
        rows = self.candidates[questions], self.question[questions], self.context[questions]
        return Features(self.signals, self.nullable, self.scores[:, questions], *rows)

    @staticmethod
    def concatenate(parts: Sequence[Features]) -> Features:
        rows: dict[str, Any] = {
            name: np.concatenate([getattr(part, name) for part in parts], int(name == "scores"))
            for name in ("scores", "candidates", "question", "context")
        }
        return replace(parts[0], **rows)


class FeatureExtractor:
    """The one scoring path: training, evaluation and serving all get their features here."""

    def __init__(
        self,
        retriever: Retriever | None,
        experts: Sequence[Expert],
        context: tuple[str, ...] | None = None,  # the columns that it reads; by default, all
    ) -> None:
        self.retriever, self.experts, self.context = retriever, list(experts), context
        self.signals = tuple(signal for expert in experts for signal in expert.signals)
        if len(set(self.signals)) < len(self.signals):
            twice = max(self.signals, key=self.signals.count)
            raise CitydeskError(f"Two experts give the signal {twice}. Rename one of them.")
        self.nullable = tuple(s for expert in experts if expert.abstains for s in expert.signals)
        self.holds_readers = any(expert.holds_readers for expert in experts)
        self._retrieving = [expert for expert in experts if isinstance(expert, RetrievingExpert)]
        self._ends = np.cumsum([len(expert.signals) for expert in experts]).tolist()

    @property
    def components(self) -> list[Component]:
        return [self.retriever, *self.experts] if self.retriever else [*self.experts]

    @classmethod
    def of(
        cls, components: Sequence[Component], context: tuple[str, ...] | None
    ) -> FeatureExtractor:
        retriever = next((one for one in components if isinstance(one, Retriever)), None)
        return cls(retriever, [one for one in components if isinstance(one, Expert)], context)

    def fresh(self) -> FeatureExtractor:
        return self.of([component.fresh() for component in self.components], self.context)

    def only(self, signals: Sequence[str]) -> FeatureExtractor:
        """The experts behind these signals, with the state that they have."""
        needed = [expert for expert in self.experts if set(expert.signals) & set(signals)]
        return FeatureExtractor(self.retriever, needed, self.context)

    def replay(self, batch: EventBatch, allowed: Array | None = None, wanted: int = 0) -> Features:
        """Learn from the batch's clicks, and score what is retrieved for its questions."""
        if self.context is not None:
            batch = batch.with_context(self.context)
        return self.score(batch, self.retrieve(batch, allowed, wanted))

    def retrieve(self, batch: EventBatch, allowed: Array | None = None, wanted: int = 0) -> Array:
        if self.retriever is None or batch.restoring:
            return NO_CANDIDATES
        allowed = EVERYTHING if allowed is None else allowed
        found, size = self.retriever.replay(batch, allowed, wanted), self.retriever.size
        if self._retrieving and len(found):
            return with_own_candidates(found, size, self._retrieving, batch, allowed, wanted)
        return found

    def score(self, batch: EventBatch, candidates: Array) -> Features:
        """The same, with candidates from elsewhere."""
        if len(candidates) != len(batch.asked):
            raise ValueError("Every question needs a row of candidates.")
        scores = np.empty((len(self.signals), *candidates.shape), np.float32)
        for expert, start, end in zip(self.experts, [0, *self._ends], self._ends, strict=False):
            if batch.new_day:
                expert.turn_day(batch.new_day)
            if batch.replacing and expert.holds_readers:
                expert.__dict__ = expert.fresh().__dict__  # in place, since rankers share it
            if expert.holds_readers or not batch.restoring:
                expert.replay(batch, candidates, scores[start:end])
        own = question_features(batch), batch.events.context[batch.asked]
        return Features(self.signals, self.nullable, scores, candidates, *own)
