"""Questions for frozen models: a reader's past and the article that came next, with no clock."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from citydesk.data.arrays import Array
from citydesk.data.catalogue import Catalogue
from citydesk.data.log import Log
from citydesk.data.tables import DAY
from citydesk.stream.events import EventBatch, Events

DEPTH = 1000  # of a past


@dataclass(frozen=True)
class Questions:
    reader: Array
    target: Array
    lengths: Array  # of each past; the pasts lie end to end, each with its latest click first
    past_article: Array
    past_time: Array

    @classmethod
    def at(cls, log: Log, rows: Array) -> "Questions":
        """One for each of these clicks, knowing only its reader's strictly earlier ones."""
        by_reader = log.reader.argsort(kind="stable")
        place = by_reader.argsort()[rows]
        lengths = np.minimum(place - log.reader[by_reader].searchsorted(log.reader[rows]), DEPTH)
        past = by_reader[np.repeat(place - 1, lengths) - _counting(lengths)]
        found = cls(log.reader[rows], log.article[rows], lengths, log.article[past], log.time[past])
        return found._remembering(found.past_time < log.time[rows][found.owner])

    def __len__(self) -> int:
        return len(self.target)

    @cached_property
    def start(self) -> Array:
        return np.append(0, self.lengths.cumsum())

    @cached_property
    def owner(self) -> Array:
        """The question that each past click belongs to."""
        return np.repeat(np.arange(len(self)), self.lengths)

    @property
    def last_time(self) -> Array:
        """When the reader last clicked. It means nothing where the past is empty."""
        return np.append(self.past_time, 0)[self.start[:-1]]

    def select(self, rows: Array | slice) -> "Questions":
        lengths = self.lengths[rows]
        past = np.repeat(self.start[:-1][rows], lengths) + _counting(lengths)
        pasts = lengths, self.past_article[past], self.past_time[past]
        return Questions(self.reader[rows], self.target[rows], *pasts)

    def within(self, articles: Array) -> "Questions":
        """The same questions, to a model that sees only the articles of this mask."""
        return self._remembering(articles[self.past_article])

    def latest_session(self) -> "Questions":
        return self._remembering(self.past_time // DAY == self.last_time[self.owner] // DAY)

    def last_click(self) -> "Questions":
        return self._remembering(_counting(self.lengths) == 0)

    def read(self, articles: int) -> csr_array:
        """[question, article]: what is in each past."""
        marks = np.ones(len(self.owner), bool)
        return csr_array((marks, (self.owner, self.past_article)), (len(self), articles))

    def batch(self, catalogue: Catalogue) -> EventBatch:
        """As the experts take it. Each is asked at its reader's last click, not at its own time."""
        count = len(self)
        events = Events(
            time=self.last_time + 1,
            reader=self.reader,
            context=np.empty((count, 0), np.int32),
            article=np.full(count, -1, np.int32),
            question=np.arange(count, dtype=np.int32),
            reads=self.lengths.astype(np.int32),
            start=self.start,
            past_article=self.past_article,
            past_time=self.past_time,
            past_referrer=np.full(len(self.past_time), -1, np.int32),
        )
        return EventBatch(events, catalogue)

    def _remembering(self, kept: Array) -> "Questions":
        lengths = np.bincount(self.owner[kept], minlength=len(self))
        return replace(
            self,
            lengths=lengths,
            past_article=self.past_article[kept],
            past_time=self.past_time[kept],
        )


def at_most(rows: Array, most: int, seed: int) -> Array:
    """An even draw, in the same order."""
    return rows[np.sort(np.random.default_rng(seed).permutation(len(rows))[:most])]


def _counting(lengths: Array) -> Array:
    """[2, 3] -> [0, 1, 0, 1, 2]"""
    return np.arange(lengths.sum()) - np.repeat(lengths.cumsum() - lengths, lengths)
