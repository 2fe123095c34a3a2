"""The live replay of every model, in two heats that can run side by side."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from citydesk.data.arrays import Array
from citydesk.data.log import Log
from citydesk.data.windows import Windows
from citydesk.errors import CitydeskError
from citydesk.evaluation import replay as live
from citydesk.evaluation.insights import insights
from citydesk.evaluation.leaderboard import BASELINE, segment_gain
from citydesk.evaluation.metrics import HEADLINE, per_question
from citydesk.evaluation.questions import describe_questions
from citydesk.experts.rules import SessionRules
from citydesk.experts.sasrec.expert import SASRec
from citydesk.experts.trending import HALF_LIVES, Trending
from citydesk.fusion.features import FeatureExtractor, Features
from citydesk.fusion.fusion import Fusion, SingleSignal
from citydesk.recommender.recommender import About, Recommender
from citydesk.stream.retrieval import Retriever
from citydesk.stream.stream import Stream

Entry = tuple[FeatureExtractor, Fusion]
LONGEST_LIST = 50  # that any metric looks at


@dataclass(frozen=True)
class Contest:
    log: Log
    rows: Array
    questions: pd.DataFrame
    about: About

    @classmethod
    def of(cls, log: Log, windows: Windows, most: int, seed: int, data_hash: str) -> "Contest":
        picked = {
            w: live.pick_questions(log, windows.span(w), most, seed) for w in ("validation", "test")
        }
        rows = np.concatenate(list(picked.values()))
        questions = describe_questions(log, rows)
        questions["window"] = np.repeat(list(picked), [len(part) for part in picked.values()])
        if questions.loc[questions["returning"], "window"].nunique() < len(picked):
            raise CitydeskError(
                "No returning reader clicks in the validation or the test window, so nothing can "
                "be measured. Use a longer log, with ids that stay the same for a reader."
            )
        about = About(fusion="", fitted_until=windows.validation, data_hash=data_hash)
        return cls(log, rows, questions, about)

    def asked_in(self, window: str) -> pd.DataFrame:
        """The window's questions from readers who had clicked before."""
        return self.questions[self.questions["returning"] & (self.questions["window"] == window)]

    def best(self, answers: Mapping[str, live.Answers], names: Iterable[str]) -> str:
        """Every choice between models is made here, on the validation window."""
        asked = self.asked_in("validation").index
        return max(
            names, key=lambda name: per_question(answers[name].ranks[asked], HEADLINE).mean()
        )

    def model(self, name: str, entry: Entry, stream: Stream) -> Recommender:
        extractor, fusion = entry
        about = self.about.model_copy(update={"fusion": name})
        return Recommender(
            extractor.only(fusion.signals), fusion, stream, self.log.context_columns, about
        )


@dataclass(frozen=True)
class Heat:
    answers: dict[str, live.Answers]
    models: dict[str, Recommender]  # with the state at the log's end
    insights: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for model in self.models.values():  # readers stay behind
            model.stream = Stream(model.catalogue, model.newest, model.stream.days)
            experts = [e.fresh() if e.holds_readers else e for e in model.extractor.experts]
            model.extractor = FeatureExtractor(model.extractor.retriever, experts)


def trending_entry(half_life: float) -> Entry:
    expert = Trending(half_life)
    retriever = Retriever(LONGEST_LIST, (half_life,), personal=False)
    return FeatureExtractor(retriever, [expert]), SingleSignal(expert.signals)


def live_heat(contest: Contest, extractor: FeatureExtractor, fusions: Mapping[str, Fusion]) -> Heat:
    """Our fusions, and trending at every half-life, of which the best is the baseline."""
    rivals = {f"{half_life:g}": trending_entry(half_life) for half_life in HALF_LIVES}
    entries = {name: (extractor, fusion) for name, fusion in fusions.items()}
    stream = Stream(contest.log.catalogue.unobserved())
    answers = live.replay(stream, contest.log, contest.rows, entries | rivals)
    ours, tuned = contest.best(answers, fusions), contest.best(answers, rivals)
    model = contest.model(ours, entries[ours], stream)
    trending = contest.model(BASELINE, rivals[tuned], stream)
    kept = {name: answers[name] for name in fusions}
    kept |= {BASELINE: answers[tuned], "most_read_today": answers["1440"]}
    found = insights(model, trending, contest.log) | {"trending_half_life_minutes": float(tuned)}
    return Heat(kept, {ours: model, BASELINE: trending}, found)


@dataclass(eq=False)
class HeldTo(Fusion):
    """The first signal, for just the articles on which the second has an opinion."""

    def score(self, features: Features) -> Array:
        general, own = features.columns(self.signals)
        return np.where(np.isnan(own), np.nan, general)


def paper_heat(contest: Contest, experts: FeatureExtractor, fusions: Mapping[str, Fusion]) -> Heat:
    """The papers' fusions, and each of their experts alone."""
    extractor, log = (
        FeatureExtractor(experts.retriever, [*experts.experts, SessionRules()]),
        contest.log,
    )
    alone = {
        s.removeprefix("rules:").replace(":", "_", 1): SingleSignal((s,)) for s in extractor.signals
    }
    general, *finer = [expert for expert in extractor.experts if isinstance(expert, SASRec)]
    held = {f"held to {e.segment.name}": HeldTo((*general.signals, *e.signals)) for e in finer}
    entries = {name: (extractor, fusion) for name, fusion in {**fusions, **alone, **held}.items()}
    stream = Stream(log.catalogue.unobserved())
    answers = live.replay(stream, log, contest.rows, entries)
    tested, gains = contest.asked_in("test"), []
    for segment in (expert.segment for expert in finer):
        own, rival = answers[f"sasrec_{segment.name}"], answers.pop(f"held to {segment.name}")
        if len(asked := tested[segment.mask(log.catalogue, tested["target"].to_numpy())]):
            gains.append(
                {"segment": segment.name, **segment._asdict(), **segment_gain(asked, own, rival)}
            )
    best = contest.best(answers, fusions)
    return Heat(
        answers, {best: contest.model(best, entries[best], stream)}, {"segment_experts": gains}
    )
