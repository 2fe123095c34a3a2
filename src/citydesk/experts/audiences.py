"""What readers like this one are reading now."""

from dataclasses import dataclass

import numpy as np

from citydesk.compiled import compiled, inlined
from citydesk.data.arrays import Array
from citydesk.experts.pairs import (
    COUNTS,
    TOTAL,
    PairExpert,
    Pairs,
    claim,
    click_weight,
    decay,
    find,
)
from citydesk.experts.settings import REFERRER
from citydesk.experts.traits import (
    FAVOURITE,
    GAP,
    IN_VISIT,
    LAST_ARTICLE,
    LAST_CATEGORY,
    LAST_REFERRER,
    LOCAL_SHARE,
    READS,
    REFERRER_BEFORE,
    TRAITS,
    USUAL_REFERRER,
    fill_traits,
    mixed,
)
from citydesk.stream.events import Articles, EventBatch, Events
from citydesk.stream.histories import CLICK_DEPTH

# Readers who agree on all of a facet's traits are one audience.
FACETS = {
    "gap": (GAP,),
    "history_length": (READS,),
    "local_share": (LOCAL_SHARE,),
    "favourite_category": (FAVOURITE,),
    "last_category": (IN_VISIT, LAST_CATEGORY),
    "last_article": (IN_VISIT, LAST_ARTICLE, LAST_REFERRER),
}
REFERRER_FACETS = {
    "last_referrers": (IN_VISIT, LAST_REFERRER, REFERRER_BEFORE),
    "usual_referrer": (IN_VISIT, USUAL_REFERRER),
}
HALF_LIVES = (20.0, 240.0, 2880.0)  # an article fast and slow, then its category
CATEGORY = 2
PRIOR = 1.5  # expected clicks that pull a lift towards 1


@dataclass(eq=False)
class Audiences(PairExpert):
    """The lift of the article, and of its category, in each audience that the reader is part of."""

    context: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        self.start_counting(HALF_LIVES)
        self.facets = FACETS | (REFERRER_FACETS if REFERRER in self.context else {})
        for position, column in enumerate(self.context):
            if column != REFERRER:
                self.facets[f"same_{column}"] = (TRAITS + position,)
        # Row 0, with no trait, is everyone.
        self._uses = np.zeros((1 + len(self.facets), TRAITS + len(self.context)), bool)
        for uses, traits in zip(self._uses[1:], self.facets.values(), strict=True):
            uses[list(traits)] = True

    @property
    def signals(self) -> tuple[str, ...]:
        kinds = ("fast", "slow", "category")
        return tuple(f"audiences:{facet}_{kind}" for facet in self.facets for kind in kinds)

    def replay(self, batch: EventBatch, candidates: Array, out: Array) -> None:
        self.reserve((len(out) + 3) * len(batch.events.time))
        _replay(batch.events, batch.articles, self.pairs, self._uses, candidates, out)
        np.log(out, out=out)


@inlined
def _row(uses: Array, facet: int, traits: Array) -> int:
    row = facet
    for trait in range(len(traits)):
        if uses[facet, trait]:
            row = mixed(row, traits[trait])
    return row & 0x3FFFFFFF


@inlined
def _category_column(articles: Articles, article: int) -> int:
    """Below TOTAL: one column for each category and locality."""
    if article < 0:
        return TOTAL
    return -2 - 3 * (articles.category[article] + 1) - articles.locality[article]


@compiled
def _replay(
    events: Events, articles: Articles, pairs: Pairs, uses: Array, candidates: Array, out: Array
) -> None:
    counts, places = pairs.counts, candidates.shape[1]
    traits, scratch = np.empty(uses.shape[1], np.int64), np.empty(CLICK_DEPTH, np.int64)
    scale, share = np.empty(3, np.float32), np.empty((3, places), np.float32)
    slots = np.empty((2, places), np.int64)
    for event in range(len(events.time)):
        time, question, clicked = events.time[event], events.question[event], events.article[event]
        fill_traits(events, articles, event, scratch, traits)
        for channel in range(3):
            scale[channel] = (
                click_weight(pairs, channel, time) if clicked >= 0 else decay(pairs, channel, time)
            )
        for facet in range(len(uses)):
            row = _row(uses, facet, traits)
            if clicked >= 0:
                slot, whole = claim(pairs, row, clicked), claim(pairs, row, TOTAL)
                kind = claim(pairs, row, _category_column(articles, clicked))
                for channel in range(3):
                    counts[kind if channel == CATEGORY else slot, COUNTS + channel] += scale[
                        channel
                    ]
                    counts[whole, COUNTS + channel] += scale[channel]
                continue
            whole = find(pairs, row, TOTAL)
            for place, article in enumerate(candidates[question]):
                slots[0, place] = find(pairs, row, article)
                slots[1, place] = find(pairs, row, _category_column(articles, article))
            for channel in range(3):
                total = counts[whole, COUNTS + channel] * scale[channel]
                for place, slot in enumerate(slots[int(channel == CATEGORY)]):
                    seen = counts[slot, COUNTS + channel] * scale[channel]
                    if facet == 0:
                        share[channel, place] = seen / (total + 1e-3)
                    else:
                        lift = (seen + PRIOR) / (total * share[channel, place] + PRIOR)
                        out[3 * (facet - 1) + channel, question, place] = lift
