"""From one request's scored candidates to its list, under its filters and the editors' rules."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np

from citydesk.data.arrays import Array
from citydesk.data.catalogue import Catalogue
from citydesk.editorial.editorial import Editorial
from citydesk.experts.related.headlines import Repeats
from citydesk.fusion.features import FeatureExtractor
from citydesk.fusion.ranking import Ranking, ranking
from citydesk.recommender.ranker import Ranker
from citydesk.recommender.request import Request
from citydesk.stream.events import EventBatch
from citydesk.stream.offers import unread_on_offer

FEWEST_CANDIDATES = 30  # of a narrow request, so that ranking has a choice

Score = Callable[[Array], Array]


@dataclass
class Listing:
    """Where the usual candidates do not fill the list, it retrieves more."""

    request: Request
    at: int
    catalogue: Catalogue
    ranker: Ranker
    editorial: Editorial
    allowed: Array | None  # what passes the request's filters
    repeats: Repeats | None
    ask: Callable[[], EventBatch]  # gives the request's question alone
    _retrieved: list[tuple[Array | None, int, Array]] = field(default_factory=list)

    def further_candidates(self, usual: Array) -> Array:
        """Those that it is going to need, found by a trial with all scores equal.

        Scoring costs far more than retrieval, and about the same for few candidates as for many.
        """
        if not self.editorial.has_rules and (
            self.allowed is None
            or np.count_nonzero(self.allowed[usual] & (usual >= 0)) >= self._fewest(self.request.k)
        ):
            return usual[:0]
        further = set[int]()

        def score(candidates: Array) -> Array:
            further.update(candidates[len(usual) :].tolist())
            return np.zeros(len(candidates), np.float32)

        self._arrange(usual, score, None)
        return np.array(sorted(further), usual.dtype)

    def finish(self, usual: int, candidates: Array, scores: Array) -> Ranking:
        """From the scores of the usual number of candidates, and of any further ones."""

        def score(wanted: Array) -> Array:
            if len(wanted) == usual:
                return scores[:usual]
            further = candidates[usual:][candidates[usual:] >= 0]
            places = further.searchsorted(wanted[usual:])
            if (places < len(further)).all() and (further[places] == wanted[usual:]).all():
                return np.concatenate([scores[:usual], scores[usual + places]])
            features = self._extractor.score(self._question, wanted[None])
            return self.ranker.fusion.score(features)[0]

        articles, own = self._arrange(candidates[:usual], score, self.repeats)
        return articles[: self.request.k].copy(), own[: self.request.k].copy()

    def _arrange(self, usual: Array, score: Score, repeats: Repeats | None) -> Ranking:
        ranked = partial(self._ranked, ranking(usual, score(usual), usual >= 0), score)
        offered = partial(self._offered, usual, score)
        capped = self.request.category is None
        return self.editorial.arrange(
            self.catalogue, self.at, self.request.k, ranked, offered, capped, repeats
        )

    def _offered(self, usual: Array, score: Score, articles: list[int]) -> Ranking:
        """Of articles that are not in the pool."""
        wanted = [one for one in articles if self.allowed is None or self.allowed[one]]
        if wanted and len(found := unread_on_offer(self._question, np.array(wanted, np.int32))):
            scores = score(np.concatenate([usual, found]))[len(usual) :]
            return ranking(found, scores, found >= 0)
        return usual[:0], np.empty(0)

    def _ranked(self, pool: Ranking, score: Score, mask: Array | None, n: int) -> Ranking:
        """At least n articles within the mask and the request's filters, while they exist."""
        allowed = self.allowed
        if mask is not None:
            allowed = mask if allowed is None else allowed & mask
        if allowed is not None:
            passed, n = allowed[pool[0]], self._fewest(n)
            pool = pool[0][passed], pool[1][passed]
            if len(pool[0]) < n:
                n = min(n, int(np.count_nonzero(allowed)))
        if len(pool[0]) >= n:
            return pool
        candidates = self._retrieve(allowed, n)
        listed = candidates >= 0 if allowed is None else (candidates >= 0) & allowed[candidates]
        return ranking(candidates, score(candidates), listed)

    def _fewest(self, n: int) -> int:
        """The candidates that a narrow request for n articles must have."""
        return max(n, FEWEST_CANDIDATES, len(list(self.request.among or ())))

    def _retrieve(self, allowed: Array | None, n: int) -> Array:
        for mask, wanted, candidates in self._retrieved:
            if wanted == n and np.array_equal(mask, allowed):  # type: ignore[arg-type]
                return candidates
        candidates = self._extractor.retrieve(self._question, allowed, n)[0]
        self._retrieved.append((allowed, n, candidates))
        return candidates

    @property
    def _extractor(self) -> FeatureExtractor:
        return self.ranker.extractor

    @cached_property
    def _question(self) -> EventBatch:
        return self.ask()
