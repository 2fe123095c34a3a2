"""Training examples: readers' clicks packed into rows, and the negatives for each."""

import copy
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from citydesk.compiled import compiled
from citydesk.data.arrays import Array
from citydesk.data.log import Log
from citydesk.data.tables import HOUR, MINUTE

LIVE_NEGATIVES = 15  # live negatives for each click
FEWEST_RECENT, RECENT = 100, 30 * MINUTE  # "live" reaches back at least this many clicks, this long
LONGEST_LULL = 12 * HOUR  # a longer gap is a stray date or a pause, and not the site's pace


class Sequences(NamedTuple):
    """Rows of several readers each, all [B, L]. Clicks are rows of the log."""

    click: Array
    next_click: Array
    position: Array  # how many clicks of the same reader come before, in this row


class NextClicks:
    def __init__(self, log: Log, length: int) -> None:
        self.log = log
        by_reader = log.reader.argsort(kind="stable")
        followed = log.reader[by_reader[1:]] == log.reader[by_reader[:-1]]
        self.previous = np.full(len(log), -1)
        self.previous[by_reader[1:][followed]] = by_reader[:-1][followed]
        followed &= ~log.history_only[by_reader[1:]]
        self.click, self.next_click = by_reader[:-1][followed], by_reader[1:][followed]
        self.kept = ~log.history_only  # the clicks that count, and `newest` has not cut off
        self.counted = np.flatnonzero(self.kept)
        self.length = min(length, len(self.click))
        time = log.time[self.counted]
        gap = max(int(np.diff(time).clip(max=LONGEST_LULL).sum()), 1) / max(len(time), 1)
        self.reach = max(FEWEST_RECENT, RECENT / gap)  # in clicks
        self.half_life = float(self.reach * gap * np.log(2) / MINUTE)

    def __len__(self) -> int:
        return len(self.click)

    def newest(self, count: int) -> NextClicks:
        """Only this many of each reader's examples, their last."""
        reader, old = self.log.reader[self.click], np.zeros(len(self), bool)
        old[:-count] = reader[:-count] == reader[count:]
        newest = copy.copy(self)
        newest.click, newest.next_click = self.click[~old], self.next_click[~old]
        newest.length, newest.kept = min(self.length, len(newest)), self.kept.copy()
        newest.kept[self.click[old]] = False
        return newest

    @property
    def clicked(self) -> Array:
        return self.log.article[self.kept]

    def steps(self, rows: int) -> int:
        return -(-len(self) // (self.length * rows))

    def batches(self, rows: int, random: np.random.Generator) -> Iterator[Sequences]:
        """Readers are laid end to end and cut into rows, so no step is spent on padding."""
        reader = self.log.reader[self.click]
        turn = random.permutation(reader.max() + 1)[reader]
        order = np.roll(turn.argsort(kind="stable"), random.integers(self.length))
        order = np.resize(order, (self.steps(rows) * rows, self.length))
        order = order[random.permutation(len(order))]
        click, next_click, column = (
            self.click[order],
            self.next_click[order],
            np.arange(self.length),
        )
        opens = click != np.roll(next_click, 1, axis=1)
        position = column - np.maximum.accumulate(opens * column, axis=1)
        for start in range(0, len(order), rows):
            yield Sequences(*(part[start : start + rows] for part in (click, next_click, position)))

    def live_negatives(self, clicks: Array, random: np.random.Generator) -> Array:
        """What others had just clicked: [click, negative] articles, -1 for one that cannot count.

        Drawing by live popularity is the same as adding its logarithm to the logits, so the
        network is left to learn taste, and not the calendar.
        """
        back = 1 + random.exponential(self.reach, (len(clicks), LIVE_NEGATIVES)).astype(np.int64)
        earlier = self.counted.searchsorted(clicks)[:, None] - back
        rows = np.where(earlier >= 0, self.counted[earlier.clip(0)], -1)
        return _negatives(self.log.article, self.previous, clicks, rows)


@compiled
def _negatives(article: Array, previous: Array, clicks: Array, drawn: Array) -> Array:
    negatives = np.empty(drawn.shape, np.int32)
    for row, click in enumerate(clicks):
        for column, earlier in enumerate(drawn[row]):
            negatives[row, column] = article[earlier] if earlier >= 0 else -1
        read = previous[click]
        for _ in range(30):  # what the reader has read was not on offer
            if read < 0:
                break
            for column in range(drawn.shape[1]):
                if negatives[row, column] == article[read]:
                    negatives[row, column] = -1
            read = previous[read]
    return negatives


class Sampler:
    """Distinct negatives that a batch shares, with the chance that each had of being drawn."""

    def __init__(self, clicked: Array, size: int, random: np.random.Generator) -> None:
        articles, clicks = np.unique(clicked, return_counts=True)
        order = random.permutation(len(articles))
        self.articles, self.size, self.random = articles[order], min(size, len(articles)), random
        weight, chance = clicks[order] ** 0.75, np.zeros(len(articles))
        while (open_ := chance < 1).any() and chance.sum() < self.size - 1e-6:
            room = self.size - (~open_).sum()
            chance[open_] = np.minimum(weight[open_] * room / weight[open_].sum(), 1)
        self.edges, self.correction = chance.cumsum(), -np.log(chance).astype(np.float32)

    def draw(self) -> tuple[Array, Array]:
        """Articles, and what to add to their logits so that the sample stands for all."""
        marks = np.arange(self.size) + self.random.uniform(1e-4, 1 - 1e-4)
        drawn = self.edges.searchsorted(marks)
        return self.articles[drawn], self.correction[drawn]
