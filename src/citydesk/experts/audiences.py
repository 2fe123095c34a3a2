"""What readers like this one are reading now."""

from dataclasses import dataclass

import numpy as np

from citydesk.compiled import compiled, inlined
from citydesk.data.arrays import Array
from citydesk.data.context import REFERRER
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
from citydesk.experts.traits import TRAITS, Trait, fill_traits, mixed
from citydesk.stream.events import Articles, EventBatch, Events, in_order
from citydesk.stream.histories import CLICK_DEPTH

# Readers who agree on all of a facet's traits are one audience.
FACETS = {
    "gap": (Trait.GAP,),
    "history_length": (Trait.READS,),
    "local_share": (Trait.LOCAL_SHARE,),
    "favourite_category": (Trait.FAVOURITE,),
    "last_category": (Trait.IN_VISIT, Trait.LAST_CATEGORY),
    "last_article": (Trait.IN_VISIT, Trait.LAST_ARTICLE, Trait.LAST_REFERRER),
}
REFERRER_FACETS = {
    "last_referrers": (Trait.IN_VISIT, Trait.LAST_REFERRER, Trait.REFERRER_BEFORE),
    "usual_referrer": (Trait.IN_VISIT, Trait.USUAL_REFERRER),
}
HALF_LIVES = (20.0, 240.0, 2880.0)  # an article fast and slow, then its category
FAST, SLOW, CATEGORY, CHANNELS = range(4)
EVERYONE = 0  # the facet with no trait
PRIOR = 1.5  # expected clicks that pull a lift towards 1

State = tuple[Pairs, Array]  # the counts, and [facet, trait]: which traits each facet uses


@dataclass(eq=False)
class Audiences(PairExpert):
    """The lift of the article, and of its category, in each audience that the reader is part of."""

    context: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        self.start_counting(HALF_LIVES)
        self.facets: dict[str, tuple[int, ...]] = {
            **FACETS,
            **(REFERRER_FACETS if REFERRER in self.context else {}),
        }
        for position, column in enumerate(self.context):
            if column != REFERRER:
                self.facets[f"same_{column}"] = (TRAITS + position,)
        self._uses = np.zeros((1 + len(self.facets), TRAITS + len(self.context)), bool)
        for uses, traits in zip(self._uses[1:], self.facets.values(), strict=True):
            uses[list(traits)] = True

    @property
    def signals(self) -> tuple[str, ...]:
        kinds = ("fast", "slow", "category")
        return tuple(f"audiences:{facet}_{kind}" for facet in self.facets for kind in kinds)

    def replay(self, batch: EventBatch, candidates: Array, out: Array) -> None:
        self.reserve((len(out) + CHANNELS) * len(batch.events.time))
        _replay(batch.events, batch.articles, (self.pairs, self._uses), candidates, out)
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
def _observe(events: Events, articles: Articles, state: State, first: int, end: int) -> None:
    (pairs, uses), weight = state, np.empty(CHANNELS, np.float32)
    traits, scratch = np.empty(uses.shape[1], np.int64), np.empty(CLICK_DEPTH, np.int64)
    for event in range(first, end):
        fill_traits(events, articles, event, scratch, traits)
        for channel in range(CHANNELS):
            weight[channel] = click_weight(pairs, channel, events.time[event])
        for facet in range(len(uses)):
            row, article = _row(uses, facet, traits), events.article[event]
            own, whole = claim(pairs, row, article), claim(pairs, row, TOTAL)
            category = claim(pairs, row, _category_column(articles, article))
            for channel in range(CHANNELS):
                slot = category if channel == CATEGORY else own
                pairs.counts[slot, COUNTS + channel] += weight[channel]
                pairs.counts[whole, COUNTS + channel] += weight[channel]


@compiled
def _score(
    events: Events, articles: Articles, state: State, event: int, candidates: Array, out: Array
) -> None:
    (pairs, uses), fade = state, np.empty(CHANNELS, np.float32)
    traits, scratch = np.empty(uses.shape[1], np.int64), np.empty(CLICK_DEPTH, np.int64)
    share = np.empty((CHANNELS, len(candidates)), np.float32)
    slots = np.empty((CHANNELS, len(candidates)), np.int64)
    fill_traits(events, articles, event, scratch, traits)
    for channel in range(CHANNELS):
        fade[channel] = decay(pairs, channel, events.time[event])
    for facet in range(len(uses)):
        row = _row(uses, facet, traits)
        whole = find(pairs, row, TOTAL)
        for position, article in enumerate(candidates):
            slots[FAST, position] = slots[SLOW, position] = find(pairs, row, article)
            slots[CATEGORY, position] = find(pairs, row, _category_column(articles, article))
        for channel in range(CHANNELS):
            total = pairs.counts[whole, COUNTS + channel] * fade[channel]
            for position in range(len(candidates)):
                seen = pairs.counts[slots[channel, position], COUNTS + channel] * fade[channel]
                if facet == EVERYONE:
                    share[channel, position] = seen / (total + 1e-3)
                else:
                    lift = (seen + PRIOR) / (total * share[channel, position] + PRIOR)
                    out[CHANNELS * (facet - 1) + channel, position] = lift


@compiled
def _replay(events: Events, articles: Articles, state: State, listed: Array, out: Array) -> None:
    in_order(_observe, _score, events, articles, state, listed, out)
