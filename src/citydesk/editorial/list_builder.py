"""A list being filled under the editors' pins and caps."""

from collections import Counter
from collections.abc import Callable, Iterable

import numpy as np

from citydesk.data.arrays import Array
from citydesk.data.catalogue import Catalogue
from citydesk.experts.related.headlines import Repeats
from citydesk.fusion.ranking import Ranking

# The best articles within a mask that the request allows: n of them or more, while they exist.
Ranked = Callable[[Array | None, int], Ranking]
# Those of the given articles that the request allows and the reader may be shown.
Offered = Callable[[list[int]], Ranking]
# Which of the given articles (or of all, for a full slice) pass a test.
Predicate = Callable[[Array | slice], Array]


class ListBuilder:
    """A list being filled: from the model's first pool, and by asking again when that runs out."""

    def __init__(
        self, catalogue: Catalogue, ranked: Ranked, pool: Ranking, caps: Array | None,
        repeats: Repeats | None,
    ) -> None:  # fmt: skip
        self._catalogue = catalogue
        self._ranked = ranked
        self._pool = pool
        self._caps = caps
        self._repeats = repeats
        self._moved: dict[int, float] = {}  # the repeats that were passed over
        self._scores: dict[int, float] = {}
        self._taken: Counter[int] = Counter()

    def pin(self, places: dict[int, int], k: int, offered: Offered) -> dict[int, int]:
        """Take those pinned articles that this reader may be shown."""
        if not places:
            return {}
        scores = dict(_pairs(self._pool))
        if missing := [article for article in places if article not in scores]:
            scores |= _pairs(offered(missing))
        wanted = sorted(filter(scores.__contains__, places), key=places.__getitem__)
        by_place = {places[article]: article for article in reversed(wanted)}  # the first wins
        for article in wanted:
            free = (place for place in range(places[article], k + 1) if place not in by_place)
            if by_place[places[article]] != article and (place := next(free, None)):
                by_place[place] = article
        for _, article in (shown := sorted(by_place.items())):
            self._take(article, scores[article])
        return {article: place for place, article in shown}

    def fill(self, size: int, passes: Predicate) -> None:
        """Take the best articles that pass the test until the list has this size."""
        self._fill_with_others(size, passes)
        for article, score in self._moved.items():
            if len(self._scores) < size and self._has_room(article) and passes(np.array([article])):
                self._take(article, score)

    def _fill_with_others(self, size: int, passes: Predicate) -> None:
        articles, scores = self._pool
        passed = passes(articles)
        self._take_from((articles[passed], scores[passed]), size)
        while len(self._scores) < size:
            mask = passes(slice(None))
            mask[[*self._scores, *self._moved]] = False
            for category in filter(self._is_full, self._taken):
                mask &= self._catalogue.category != category
            if not mask.any() or not self._take_from(self._ranked(mask, size), size):
                return

    def in_order(self, pins: dict[int, int]) -> Ranking:
        pooled = set(self._pool[0].tolist())
        rest = (article for article in self._scores if article not in pins)
        order = sorted(
            rest,
            key=lambda article: (
                article in self._moved,
                article not in pooled,
                -self._scores[article],
            ),
        )
        for article, place in pins.items():
            order.insert(place - 1, article)
        articles, scores = self._pool
        own_scores = [self._scores[article] for article in order]
        return np.array(order, articles.dtype), np.array(own_scores, scores.dtype)

    def _take_from(self, ranking: Ranking, size: int) -> bool:
        before = len(self._scores)
        for article, score in _pairs(ranking):
            if len(self._scores) >= size:
                break
            if not self._has_room(article):
                continue
            if self._repeats and self._repeats.is_repeat(article, self._scores):
                self._moved[article] = score
            else:
                self._take(article, score)
        return len(self._scores) > before

    def _has_room(self, article: int) -> bool:
        return article not in self._scores and not self._is_full(self._catalogue.category[article])

    def _take(self, article: int, score: float) -> None:
        self._scores[article] = score
        self._taken[self._catalogue.category[article]] += 1

    def _is_full(self, category: int) -> bool:
        # Articles with no category have nothing in common, so no cap holds them.
        if self._caps is None or category < 0:
            return False
        return self._taken[category] >= self._caps[category]


def _pairs(ranking: Ranking) -> Iterable[tuple[int, float]]:
    return zip(ranking[0].tolist(), ranking[1].tolist(), strict=True)
