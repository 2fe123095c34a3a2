"""One stream of readers and counts, and the named rankers over it."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import replace

import numpy as np

from citydesk.data.tables import DAY
from citydesk.errors import CitydeskError
from citydesk.experts.retrieving import RetrievingExpert
from citydesk.fusion.features import FeatureExtractor
from citydesk.recommender.ranker import Ranker
from citydesk.stream.component import Component
from citydesk.stream.events import EventBatch, NewDay
from citydesk.stream.stream import Consumer, Stream


class SharedState:
    """Rankers share each component that has no weights, and it is shown each click once."""

    def __init__(self, stream: Stream, rankers: Mapping[str, Ranker]) -> None:
        """The rankers must have seen the very clicks that the stream has."""
        self.stream = stream
        self.rankers: dict[str, Ranker] = {}
        self.consumers: list[Consumer] = []
        for name, ranker in rankers.items():
            self.rankers[name] = self._sharing(ranker)
        self._subscribe()

    @contextmanager
    def adding(self, name: str, ranker: Ranker) -> Iterator[Callable[[], None]]:
        """Add a ranker that has seen no click. Add or remove one at a time.

        The block must call what it is given, which plays the remembered reads to the components
        that no other ranker has. That may run in a thread, while this one observes and answers.
        """
        stream, ranker = self.stream, self._sharing(ranker)
        context = ranker.extractor.context
        if missing := set(context or ()) - set(stream.context):
            raise CitydeskError(
                f"The ranker '{name}' reads the context '{min(missing)}', which this model does "
                "not keep. Load that version by itself."
            )
        held = {one for other in self.rankers.values() for one in other.extractor.components}
        new = [one for one in ranker.extractor.components if one not in held and _has_state(one)]
        if new and not stream.has_log:
            raise CitydeskError(
                f"The ranker '{name}' needs counts that come from the log, which this model "
                "lacks. Use `citydesk run` in its project, or load that version by itself."
            )
        self._try(name, ranker)
        extractor = FeatureExtractor.of(new, context)
        with self._backfilling(extractor) if new else nullcontext(lambda: None) as run:
            yield run
        self.rankers[name] = ranker
        self._subscribe()

    def remove(self, name: str) -> None:
        del self.rankers[name]
        self._subscribe()

    @contextmanager
    def _backfilling(self, extractor: FeatureExtractor) -> Iterator[Callable[[], None]]:
        self.consumers.append(backfill := Backfill(self.stream, extractor))
        try:
            yield backfill.run
        finally:
            self.consumers.remove(backfill)
        backfill.finish()

    def _try(self, name: str, ranker: Ranker) -> None:
        """An own expert that has broken since it was registered would stop every click."""
        stream, nobody = self.stream, np.full(1, -1, np.int32)
        context = np.full((1, len(stream.context)), -1, np.int32)
        batch = stream.ask(nobody, np.array([max(stream.newest, 0) + 1]), context)
        try:
            ranker.fusion.score(ranker.extractor.replay(batch))
        except Exception as error:
            raise CitydeskError(
                f"The ranker '{name}' does not answer ({error!r}). Check own_experts.py."
            ) from error

    def _sharing(self, ranker: Ranker) -> Ranker:
        context = ranker.extractor.context
        alike = [r.extractor for r in self.rankers.values() if r.extractor.context == context]
        held = [one for extractor in alike for one in extractor.components if not one.weights]
        components = [
            next((one for one in held if not own.weights and one.describe() == own.describe()), own)
            for own in ranker.extractor.components
        ]
        return replace(ranker, extractor=FeatureExtractor.of(components, context))

    def _subscribe(self) -> None:
        self.consumers, seen = [], set[Component]()
        for extractor in (ranker.extractor for ranker in self.rankers.values()):
            observing = (c for c in extractor.components if not isinstance(c, RetrievingExpert))
            if own := [one for one in observing if one not in seen]:
                self.consumers.append(FeatureExtractor.of(own, extractor.context))
                seen.update(own)


class Backfill:
    """Plays a stream's past to new components, and keeps what the stream takes in meanwhile."""

    def __init__(self, stream: Stream, extractor: FeatureExtractor) -> None:
        self.holds_readers = extractor.holds_readers
        self._extractor, self._missed = extractor, list[EventBatch]()
        self._past, self._today = stream.histories.log(), stream.days[-1:]
        self._stream = Stream.before(self._past)

    def run(self) -> None:
        extractor, stream = self._extractor, self._stream
        extractor.replay(stream.restoring(self._past))  # for the experts that hold readers
        experts = [expert for expert in extractor.experts if not expert.holds_readers]
        if experts or extractor.retriever:
            stream.histories.reserve(self._past)  # growing in steps would fragment the heap
            stream.observe(
                self._past, [FeatureExtractor(extractor.retriever, experts, extractor.context)]
            )
        if stream.days[-1:] != self._today:  # today's only readers have been erased
            for expert in experts:
                expert.turn_day(NewDay(self._today[0] * DAY, np.zeros(0, bool)))

    def replay(self, batch: EventBatch) -> None:
        self._missed.append(batch)

    def finish(self) -> None:
        for batch in self._missed:
            self._extractor.replay(batch)


def _has_state(component: Component) -> bool:
    return bool(component.state()) or getattr(component, "holds_readers", False)
