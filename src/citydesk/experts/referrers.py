"""What is being clicked by way of the referrers that the reader is likely to come by next."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from citydesk.compiled import compiled, inlined
from citydesk.data.arrays import Array, grown
from citydesk.experts.expert import Expert
from citydesk.stream.events import VISIT_GAP, Articles, EventBatch, Events, in_order
from citydesk.stream.histories import CLICK_DEPTH

HALF_LIVES = (24, 96, 384)  # in clicks
RATES, LIVES = np.log(2) / np.array(HALF_LIVES), len(HALF_LIVES)
# How the next referrer is foreseen: as the last, by what follows the last, by the reader's habit.
GUESSES = ("last", "next", "usual")
LAST, NEXT, USUAL = range(len(GUESSES))
SLOTS, FREE = 12, -2  # the first referrers to come get a slot each, and the rest share the last
SITE = 0  # the row of all clicks; each article's row is its code plus one
PRIOR = 0.5  # expected clicks that pull a lift towards 1


class Counts(NamedTuple):
    referrers: Array  # by slot
    clicks: Array  # [row, half-life, slot]
    as_of: Array  # by row: the site's count of clicks at its last change
    follows: Array  # [whether in the same visit, the last read's slot or none, slot]


@dataclass(eq=False)
class Referrers(Expert):
    """The article's lift among each referrer's clicks, averaged over the likely referrers.

    A front page, a portal and a search each offer stories of their own. All who came by one of
    them tell what it offers now, where an audience of like readers is too small to.
    """

    signals = tuple(f"audiences:{by}_referrer_{n}_clicks" for by in GUESSES for n in HALF_LIVES)
    state_arrays = Counts._fields

    def __post_init__(self) -> None:
        self.referrers, self.follows = (
            np.full(SLOTS, FREE, np.int32),
            np.zeros((2, SLOTS + 1, SLOTS)),
        )
        self.clicks, self.as_of = np.zeros((1, LIVES, SLOTS), np.float32), np.zeros(1)

    def replay(self, batch: EventBatch, candidates: Array, out: Array) -> None:
        self.clicks = grown(self.clicks, len(batch.catalogue) + 1, 0)
        self.as_of = grown(self.as_of, len(self.clicks), 0)
        counts = Counts(*[getattr(self, name) for name in self.state_arrays])
        _replay(batch.events, batch.articles, counts, candidates, out)
        np.log(out, out=out)


@inlined
def _slot(counts: Counts, referrer: int) -> int:
    slot = 0
    while (
        slot < SLOTS - 1 and counts.referrers[slot] != referrer and counts.referrers[slot] != FREE
    ):
        slot += 1
    return slot


@inlined
def _last_read(events: Events, counts: Counts, event: int) -> tuple[int, int]:
    """Whether it is of the same visit, and its referrer's slot."""
    first = events.start[event]
    if first == events.start[event + 1]:
        return 0, SLOTS
    in_visit = events.time[event] - events.past_time[first] <= VISIT_GAP
    return int(in_visit), _slot(counts, events.past_referrer[first])


@inlined
def _fade(counts: Counts, row: int, life: int) -> float:
    return np.exp(np.float32(-min((counts.as_of[SITE] - counts.as_of[row]) * RATES[life], 40.0)))


@compiled
def _observe(events: Events, _: Articles, counts: Counts, first: int, end: int) -> None:
    for event in range(first, end):
        slot, now = _slot(counts, events.referrer[event]), counts.as_of[SITE] + 1
        counts.referrers[slot] = events.referrer[event]
        in_visit, last = _last_read(events, counts, event)
        counts.follows[in_visit, last, slot] += 1
        for row in (SITE, events.article[event] + 1):
            for life, rate in enumerate(RATES):
                fade = np.exp(-(now - counts.as_of[row]) * rate)
                for other in range(SLOTS):
                    faded = counts.clicks[row, life, other] * fade
                    counts.clicks[row, life, other] = faded if faded > 1e-12 else 0
                counts.clicks[row, life, slot] += 1
            counts.as_of[row] = now


@compiled
def _chances(events: Events, counts: Counts, event: int) -> Array:
    """[guess, slot]"""
    chances, (in_visit, last) = (
        np.zeros((len(GUESSES), SLOTS), np.float32),
        _last_read(events, counts, event),
    )
    follows = counts.follows[in_visit, last] + 0.01
    chances[NEXT] = chances[USUAL] = chances[LAST] = follows / follows.sum()
    if last < SLOTS:
        chances[LAST] = 0
        chances[LAST, last] = 1
    first = events.start[event]
    end = min(events.start[event + 1], first + CLICK_DEPTH)
    for past in range(first, end):
        went_on = (
            past + 1 < end and events.past_time[past] - events.past_time[past + 1] <= VISIT_GAP
        )
        alike = 0.5 if went_on == in_visit else 0.1
        chances[USUAL, _slot(counts, events.past_referrer[past])] += alike
    chances[USUAL] /= chances[USUAL].sum()
    return chances


@compiled
def _score(
    events: Events, _: Articles, counts: Counts, event: int, candidates: Array, out: Array
) -> None:
    chances, prior = _chances(events, counts, event), np.float32(PRIOR)
    for life in range(LIVES):
        site = counts.clicks[SITE, life] / (counts.clicks[SITE, life].sum() + np.float32(1e-9))
        for position, article in enumerate(candidates):
            row, total = article + 1, np.float32(0)
            fade = _fade(counts, row, life)
            for slot in range(SLOTS):
                total += counts.clicks[row, life, slot] * fade
            by_last = by_next = by_usual = np.float32(0)
            for slot in range(SLOTS):
                lift = (counts.clicks[row, life, slot] * fade + prior) / (
                    total * site[slot] + prior
                )
                by_last += chances[LAST, slot] * lift
                by_next += chances[NEXT, slot] * lift
                by_usual += chances[USUAL, slot] * lift
            for guess, lift in enumerate((by_last, by_next, by_usual)):
                out[guess * LIVES + life, position] = lift


@compiled
def _replay(events: Events, articles: Articles, counts: Counts, listed: Array, out: Array) -> None:
    in_order(_observe, _score, events, articles, counts, listed, out)
