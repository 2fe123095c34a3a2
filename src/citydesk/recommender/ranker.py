"""A ranker: a candidate rule, the experts that score the candidates, and their fusion."""

from dataclasses import dataclass, replace

from citydesk.data.tables import NEVER
from citydesk.experts.expert import Expert
from citydesk.experts.newest import Newest
from citydesk.experts.related.expert import Related, RelatedSignal
from citydesk.experts.trending import Recency, Trending
from citydesk.fusion.blend import Blend, RelatedFirst
from citydesk.fusion.features import FeatureExtractor
from citydesk.fusion.fusion import Fusion, SingleSignal
from citydesk.settings import Settings
from citydesk.stream.retrieval import Retriever

TRENDING, MOST_READ, NEWEST = "trending", "most_read", "newest"
RELATED, STARTER = "related", "starter"
BASELINES = TRENDING, MOST_READ, NEWEST, RELATED, STARTER
USUAL_HALF_LIFE, ONE_DAY = 60.0, 1440.0  # in minutes; trending's, until a run has tuned it
STARTER_HALF_LIFE = 20.0  # the best on small sites
LONGEST_LIST = 50  # that any metric looks at


class About(Settings):
    fusion: str
    fitted_until: int = -NEVER  # no weight has seen a click from this time on
    data_hash: str = ""
    moves_repeats: bool = True  # whether a story that repeats a headline above it is moved down


@dataclass(frozen=True)
class Ranker:
    extractor: FeatureExtractor
    fusion: Fusion
    about: About

    @property
    def moves_repeats(self) -> bool:
        """One signal alone is a plain baseline."""
        return self.about.moves_repeats and not isinstance(self.fusion, SingleSignal)

    def fresh(self) -> Ranker:
        """The same weights, before any click."""
        return replace(self, extractor=self.extractor.fresh())


def trending(half_life: float, name: str = TRENDING) -> Ranker:
    return _baseline(name, Trending(half_life), (half_life,))


def starter(half_life: float = STARTER_HALF_LIFE) -> Ranker:
    """What serves until a trained model beats it."""
    return _blend(STARTER, Blend, half_life, Related(12, reads=3, depth=150))


def related(half_life: float = USUAL_HALF_LIFE) -> Ranker:
    expert = Related(LONGEST_LIST, reads=3, depth=400, reading_alone=True)
    return _blend(RELATED, RelatedFirst, half_life, expert)


def baselines(half_life: float = USUAL_HALF_LIFE) -> dict[str, Ranker]:
    """The rankers that need no training."""
    return {
        TRENDING: trending(half_life),
        MOST_READ: trending(ONE_DAY, MOST_READ),
        NEWEST: _baseline(NEWEST, Recency(), ()),
        RELATED: related(half_life),
        STARTER: starter(),
    }


def _baseline(name: str, expert: Expert, half_lives: tuple[float, ...]) -> Ranker:
    extractor = FeatureExtractor(Retriever(LONGEST_LIST, half_lives, personal=False), [expert])
    return Ranker(extractor, SingleSignal(expert.signals), About(fusion=name))


def _blend(name: str, kind: type[Blend], half_life: float, text: Related) -> Ranker:
    """Its only state is that of `trending` at this half-life, and of `most_read`."""
    counts, newest = {life: Trending(life) for life in (half_life, ONE_DAY)}, Newest()
    retriever = Retriever(LONGEST_LIST, (half_life,), personal=False)
    extractor = FeatureExtractor(retriever, [*counts.values(), text, newest])
    signals = *counts[half_life].signals, *counts[ONE_DAY].signals, *newest.signals
    fusion = kind((*signals, text.signals[RelatedSignal.RECENT_READS]))
    return Ranker(extractor, fusion, About(fusion=name))
