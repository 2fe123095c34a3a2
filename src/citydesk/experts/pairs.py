"""Decaying counts of pairs, in a hash table that holds only the pairs that occur."""

from collections.abc import Sequence
from dataclasses import fields
from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np

from citydesk.compiled import compiled, inlined
from citydesk.data.arrays import Array
from citydesk.data.tables import MINUTE
from citydesk.experts.expert import Expert
from citydesk.stream.component import Arrays
from citydesk.stream.events import NewDay

TOTAL = -1  # the column that sums a row
FADED = 0.1  # a pair is dropped once none of its counts reaches this
KEY, COUNTS = 0, 2  # where a slot has its key, and where its counts start
USED, DAY_START = range(2)  # of the header
FULLEST, AFTER_REFILL = 0.7, 0.5  # shares of the slots that are in use


class Pairs(NamedTuple):
    """Counts are kept as of the day's start, so adding to one decays nothing.

    That fits a float32 for half-lives of 15 minutes and more.
    """

    keys: Array  # [slot, KEY]; 0 marks an empty slot
    counts: Array  # the same memory as float32: [slot, COUNTS + channel]
    half_lives: Array  # by channel
    header: Array


class PairExpert(Expert):
    """An expert whose state is one such table. Columns from 0 up are articles."""

    rows_are_articles: ClassVar[bool] = False

    def start_counting(self, half_lives: Sequence[float]) -> None:
        """One channel for each half-life, in minutes."""
        keys = np.zeros((1, 1 + (len(half_lives) + 1) // 2), np.int64)
        lives = np.array(half_lives, float) * MINUTE
        self.pairs = Pairs(keys, keys.view(np.float32), lives, np.zeros(2, np.int64))
        self._refill(keys[:0], 0)

    def reserve(self, more: int) -> None:
        if self.pairs.header[USED] + more > FULLEST * len(self.pairs.keys):
            self._refill(self._used(), more)

    def turn_day(self, day: NewDay) -> None:
        kept = self._fade(day)
        if np.count_nonzero(kept) < self.pairs.header[USED]:
            self._refill(self.pairs.keys.compress(kept, axis=0), 0)

    def _fade(self, day: NewDay) -> Array:
        """Bring the counts to the day's start, and return which slots to keep."""
        pairs, keys = self.pairs, self.pairs.keys[:, KEY]
        counts = pairs.counts[:, COUNTS : COUNTS + len(pairs.half_lives)]
        counts *= np.exp2((pairs.header[DAY_START] - day.start) / pairs.half_lives)
        kept = np.zeros(len(keys), bool)
        for channel in counts.T:
            kept |= channel >= FADED
        if day.retired.any():
            column = keys.astype(np.int32)
            kept &= ~day.retired[np.maximum(column, 0)] | (column < 0)
            if self.rows_are_articles:
                row = (keys >> 32) - 1
                kept &= ~day.retired[np.maximum(row, 0)] | (row < 0)
        pairs.header[DAY_START] = day.start
        return kept

    def state(self) -> Arrays:
        return {"slots": self._used(), "header": self.pairs.header}

    def restore(self, state: Arrays) -> None:
        self.pairs.header[:] = state["header"]
        self._refill(state["slots"], 0)

    def __reduce__(self) -> tuple[Any, ...]:
        # A plain copy would part the counts from the keys whose memory they share.
        # It names the class itself, which a spawned worker has yet to import.
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return partial(type(self), **values), (), self.state()

    __setstate__ = restore

    def _used(self) -> Array:
        return self.pairs.keys.compress(self.pairs.keys[:, KEY] != 0, axis=0)

    def _refill(self, used: Array, more: int) -> None:
        slots = int((len(used) + more + 1000) / AFTER_REFILL)
        keys = np.zeros((slots, used.shape[1]), np.int64)
        self.pairs = self.pairs._replace(keys=keys, counts=keys.view(np.float32))
        self.pairs.header[USED] = len(used)
        _insert_all(keys, used)


@inlined
def _key(row: int, column: int) -> int:
    return (np.int64(row) + 1) << 32 | np.int64(column) & 0xFFFFFFFF  # type: ignore[return-value]


@inlined
def _probe(keys: Array, key: int) -> int:
    # Scaled to the table, which can then have any size, and is refilled from front to back.
    slot = ((key ^ key >> 29) * 0x2545F4914F6CDD1D >> 32 & 0xFFFFFFFF) * len(keys) >> 32
    while keys[slot, KEY] != key and keys[slot, KEY] != 0:
        slot = slot + 1 if slot + 1 < len(keys) else 0
    return slot


@inlined
def find(pairs: Pairs, row: int, column: int) -> int:
    """The pair's slot. One that has not occurred gets an empty slot, whose counts are zero."""
    return _probe(pairs.keys, _key(row, column))


@inlined
def claim(pairs: Pairs, row: int, column: int) -> int:
    """The pair's slot, taken if need be. Call `reserve` first."""
    key = _key(row, column)
    slot = _probe(pairs.keys, key)
    if pairs.keys[slot, KEY] == 0:
        pairs.keys[slot, KEY] = key
        pairs.header[USED] += 1
    return slot


@inlined
def click_weight(pairs: Pairs, channel: int, time: int) -> float:
    """What a click at this time adds to a count."""
    return np.exp2((time - pairs.header[DAY_START]) / pairs.half_lives[channel])


@inlined
def decay(pairs: Pairs, channel: int, time: int) -> float:
    """What turns a kept count into the count at this time."""
    return np.exp2(min(0, pairs.header[DAY_START] - time) / pairs.half_lives[channel])


@compiled
def _insert_all(keys: Array, used: Array) -> None:
    for row in range(len(used)):
        slot = _probe(keys, used[row, KEY])
        for word in range(used.shape[1]):
            keys[slot, word] = used[row, word]
