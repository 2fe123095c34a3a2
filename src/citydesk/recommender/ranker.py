"""A ranker: a candidate rule, the experts that score the candidates, and their fusion."""

from dataclasses import dataclass, replace

from citydesk.data.tables import NEVER
from citydesk.experts.expert import Expert
from citydesk.experts.trending import Recency, Trending
from citydesk.fusion.features import FeatureExtractor
from citydesk.fusion.fusion import Fusion, SingleSignal
from citydesk.settings import Settings
from citydesk.stream.retrieval import Retriever

BASELINES = TRENDING, MOST_READ, NEWEST = "trending", "most_read", "newest"
USUAL_HALF_LIFE, ONE_DAY = 60.0, 1440.0  # in minutes; trending's, until a run has tuned it
LONGEST_LIST = 50  # that any metric looks at


class About(Settings):
    fusion: str
    fitted_until: int = -NEVER  # no weight has seen a click from this time on
    data_hash: str = ""


@dataclass(frozen=True)
class Ranker:
    extractor: FeatureExtractor
    fusion: Fusion
    about: About

    def fresh(self) -> "Ranker":
        """The same weights, before any click."""
        return replace(self, extractor=self.extractor.fresh())


def trending(half_life: float, name: str = TRENDING) -> Ranker:
    return _baseline(name, Trending(half_life), (half_life,))


def baselines(half_life: float = USUAL_HALF_LIFE) -> dict[str, Ranker]:
    """The rankers that need no training."""
    return {
        TRENDING: trending(half_life),
        MOST_READ: trending(ONE_DAY, MOST_READ),
        NEWEST: _baseline(NEWEST, Recency(), ()),
    }


def _baseline(name: str, expert: Expert, half_lives: tuple[float, ...]) -> Ranker:
    extractor = FeatureExtractor(Retriever(LONGEST_LIST, half_lives, personal=False), [expert])
    return Ranker(extractor, SingleSignal(expert.signals), About(fusion=name))
