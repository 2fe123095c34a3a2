"""A extractor of experts, and the features of scores that they fill in."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from citydesk.data.arrays import Array
from citydesk.errors import CitydeskError
from citydesk.experts.expert import Expert
from citydesk.experts.taste import describe_moments
from citydesk.stream.events import EventBatch
from citydesk.stream.retrieval import EVERYTHING, Retriever
from citydesk.stream.stream import Stream

NO_CANDIDATES = np.empty((0, 0), np.int32)


@dataclass(frozen=True)
class Features:
    signals: tuple[str, ...]
    opinions: tuple[str, ...]  # the signals that may be NaN
    scores: Array  # [signal, question, place]
    candidates: Array  # [question, place], with -1 in empty places
    moment: Array  # [question, taste.MOMENT]
    context: Array  # [question, context column]

    def __len__(self) -> int:
        return len(self.candidates)

    def columns(self, signals: tuple[str, ...]) -> Array:
        if signals == self.signals:
            return self.scores
        return self.scores[[self.signals.index(signal) for signal in signals]]

    def select(self, questions: Array | slice) -> "Features":
        return replace(
            self,
            scores=self.scores[:, questions],
            candidates=self.candidates[questions],
            moment=self.moment[questions],
            context=self.context[questions],
        )


class FeatureExtractor:
    """The one scoring path: training, evaluation and serving all get their sheets here."""

    def __init__(self, retriever: Retriever | None, experts: Sequence[Expert]) -> None:
        self.retriever = retriever
        self.experts = list(experts)
        self.signals = tuple(signal for expert in experts for signal in expert.signals)
        if len(set(self.signals)) < len(self.signals):
            twice = max(self.signals, key=self.signals.count)
            raise CitydeskError(f"Two experts give the signal {twice}. Rename one of them.")
        self.opinions = tuple(s for expert in experts if expert.abstains for s in expert.signals)
        self._ends = np.cumsum([len(expert.signals) for expert in experts]).tolist()

    def fresh(self) -> "FeatureExtractor":
        retriever = self.retriever and self.retriever.fresh()
        return FeatureExtractor(retriever, [expert.fresh() for expert in self.experts])

    def only(self, signals: Sequence[str]) -> "FeatureExtractor":
        """The experts behind these signals, with the state that they have."""
        needed = [expert for expert in self.experts if set(expert.signals) & set(signals)]
        return FeatureExtractor(self.retriever, needed)

    def replay(self, batch: EventBatch, allowed: Array = EVERYTHING, wanted: int = 0) -> Features:
        """Learn from the batch's clicks, and score what is retrieved for its questions."""
        if self.retriever is None or batch.restoring:
            return self.score(batch, NO_CANDIDATES)
        return self.score(batch, self.retriever.replay(batch, allowed, wanted))

    def score(self, batch: EventBatch, candidates: Array) -> Features:
        """The same, with candidates from elsewhere."""
        if len(candidates) != len(batch.asked):
            raise ValueError("Every question needs a row of candidates.")
        scores = np.empty((len(self.signals), *candidates.shape), np.float32)
        for expert, start, end in zip(self.experts, [0, *self._ends], self._ends, strict=False):
            if batch.new_day:
                expert.turn_day(batch.new_day)
            if expert.holds_readers or not batch.restoring:
                expert.replay(batch, candidates, scores[start:end])
        context = batch.events.context[batch.asked]
        moment = describe_moments(batch)
        return Features(self.signals, self.opinions, scores, candidates, moment, context)

    def reread(self, stream: Stream) -> None:
        """Rebuild what is made of readers, after some of their reads were dropped."""
        if any(expert.holds_readers for expert in self.experts):
            self.experts = [e.fresh() if e.holds_readers else e for e in self.experts]
            self.replay(stream.remembered())
