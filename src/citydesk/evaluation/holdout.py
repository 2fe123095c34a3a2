"""The replay of every model on the validation and the test window, as two jobs."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from citydesk.data.arrays import Array
from citydesk.data.errors import TooFewClicksError
from citydesk.data.log import Log
from citydesk.data.windows import Windows
from citydesk.evaluation.insights import insights
from citydesk.evaluation.leaderboard import segment_gain
from citydesk.evaluation.metrics import over_both_moments
from citydesk.evaluation.promotion import Comparison
from citydesk.evaluation.questions import LIVE, describe_questions
from citydesk.evaluation.replay import AT_CLICK, Answers, at_both_moments, pick_questions, replay
from citydesk.experts.rules import SessionRules
from citydesk.experts.sasrec.expert import SASRec
from citydesk.experts.trending import HALF_LIVES
from citydesk.fusion.features import FeatureExtractor, Features
from citydesk.fusion.fusion import Fusion, SingleSignal
from citydesk.recommender.ranker import (
    MOST_READ,
    ONE_DAY,
    STARTER,
    TRENDING,
    About,
    Ranker,
    starter,
    trending,
)
from citydesk.stream.stream import Stream


@dataclass(frozen=True)
class Holdout:
    log: Log
    rows: Array
    pages: Array
    questions: pd.DataFrame
    about: About

    @classmethod
    def of(cls, log: Log, windows: Windows, most: int, seed: int, data_hash: str) -> Holdout:
        spans = {window: windows.span(window) for window in ("validation", "test")}
        picked = [
            at_both_moments(log, pick_questions(log, span, most, seed), span[0])
            for span in spans.values()
        ]
        rows, pages = map(np.concatenate, zip(*picked, strict=True))
        questions = describe_questions(log, rows, pages)
        questions["window"] = np.repeat(list(spans), [len(own) for own, _ in picked])
        if questions.loc[questions["returning"], "window"].nunique() < len(picked):
            raise TooFewClicksError(
                "No returning reader clicks in the validation or the test window, so nothing can "
                "be measured. Use a longer log, with ids that stay the same for a reader."
                + " Clicks in a box do not count here."
                * bool(log.from_box.any())
            )
        about = About(fusion="", fitted_until=windows.validation, data_hash=data_hash)
        return cls(log, rows, pages, questions, about)

    def replay(self, stream: Stream, rankers: Mapping[str, Ranker]) -> dict[str, Answers]:
        return replay(stream, self.log, self.rows, rankers, self.pages)

    def asked_in(self, window: str) -> pd.DataFrame:
        """The window's questions from readers who had clicked before."""
        return self.questions[self.questions["returning"] & (self.questions["window"] == window)]

    def best(self, answers: Mapping[str, Answers], names: Iterable[str]) -> str:
        """Every choice between models is made here, on the validation window."""
        asked = self.asked_in("validation").index
        at_page_load = self.pages[asked] != AT_CLICK
        return max(
            names, key=lambda n: over_both_moments(answers[n].ranks[asked], at_page_load).mean()
        )

    def compare(self, first: Answers, second: Answers) -> Comparison:
        asked = self.asked_in("validation").index
        readers, at_page_load = self.log.reader[self.rows[asked]], self.pages[asked] != AT_CLICK
        return Comparison.of(first.ranks[asked], second.ranks[asked], readers, at_page_load)

    def rankers(
        self, extractor: FeatureExtractor, fusions: Mapping[str, Fusion]
    ) -> dict[str, Ranker]:
        return {
            name: Ranker(extractor, fusion, self.about.model_copy(update={"fusion": name}))
            for name, fusion in fusions.items()
        }


@dataclass(frozen=True)
class ReplayResults:
    answers: dict[str, Answers]
    rankers: dict[str, Ranker]  # those that may be bundled, with the state at the log's end
    stream: Stream
    insights: dict[str, Any]


def beside_trending(
    holdout: Holdout, extractor: FeatureExtractor, fusions: Mapping[str, Fusion]
) -> ReplayResults:
    """The fusions, the starter, and trending at every half-life. The best is the baseline."""
    ours, stream = holdout.rankers(extractor.fresh(), fusions), Stream.before(holdout.log)
    theirs = {str(half_life): trending(half_life) for half_life in HALF_LIVES}
    untrained = starter()
    answers = holdout.replay(stream, ours | theirs | {STARTER: untrained})
    best, tuned, day = holdout.best(answers, ours), holdout.best(answers, theirs), str(ONE_DAY)
    found = insights(stream, ours[best], theirs[tuned], holdout.log)
    kept = {best: _without_readers(ours[best])}
    for name, own in ((TRENDING, theirs[tuned]), (MOST_READ, theirs[day]), (STARTER, untrained)):
        kept |= holdout.rankers(own.extractor, {name: own.fusion})
    return ReplayResults(
        {name: answers[name] for name in (*ours, STARTER)}
        | {TRENDING: answers[tuned], "most_read_today": answers[day]},
        kept,
        stream.without_readers(),
        found | {"trending_half_life_minutes": float(tuned)},
    )


@dataclass(eq=False)
class WithinSegment(SingleSignal):
    """The first signal, for just the articles on which the second has an opinion."""

    def score(self, features: Features) -> Array:
        general, own = features.columns(self.signals)
        return np.where(np.isnan(own), np.nan, general)


def beside_experts(
    holdout: Holdout, extractor: FeatureExtractor, fusions: Mapping[str, Fusion]
) -> ReplayResults:
    """The papers' fusions, and each of their experts alone."""
    # A pass of their own, so that their table is never in memory beside the sessions of SKNN.
    rules = _replay_rules(holdout, extractor)
    log, stream, extractor = holdout.log, Stream.before(holdout.log), extractor.fresh()
    general, *finer = [expert for expert in extractor.experts if isinstance(expert, SASRec)]
    others = _each_alone(extractor)
    for own in finer:
        others[f"within {own.segment.name}"] = WithinSegment((*general.signals, *own.signals))
    rankers = holdout.rankers(extractor, {**fusions, **others})
    answers = holdout.replay(stream, rankers) | rules
    tested, gains = holdout.asked_in("test").query(f"protocol == '{LIVE}'"), []
    for segment in (expert.segment for expert in finer):
        both = answers[f"sasrec_{segment.name}"], answers.pop(f"within {segment.name}")
        if len(asked := tested[segment.mask(log.catalogue, tested["target"].to_numpy())]):
            gains.append({"segment": segment.name} | segment._asdict() | segment_gain(asked, *both))
    best = holdout.best(answers, fusions)
    kept = {best: _without_readers(rankers[best])}
    return ReplayResults(answers, kept, stream.without_readers(), {"segment_experts": gains})


def _replay_rules(holdout: Holdout, extractor: FeatureExtractor) -> dict[str, Answers]:
    """The session rules, on the extractor's candidates."""
    rules = FeatureExtractor(extractor.retriever, [SessionRules()], extractor.context).fresh()
    rankers = holdout.rankers(rules, _each_alone(rules))
    return holdout.replay(Stream.before(holdout.log), rankers)


def _each_alone(extractor: FeatureExtractor) -> dict[str, Fusion]:
    return {
        signal.removeprefix("rules:").replace(":", "_", 1): SingleSignal((signal,))
        for signal in extractor.signals
    }


def replay_job(holdout: Holdout, job: tuple[Any, ...]) -> ReplayResults:
    """For a worker: one of the two functions above, with its other arguments."""
    return job[0](holdout, *job[1:])


def _without_readers(ranker: Ranker) -> Ranker:
    """And with only the experts that its fusion reads."""
    needed = ranker.extractor.only(ranker.fusion.signals)
    experts = [expert.fresh() if expert.holds_readers else expert for expert in needed.experts]
    return replace(ranker, extractor=FeatureExtractor(needed.retriever, experts, needed.context))
