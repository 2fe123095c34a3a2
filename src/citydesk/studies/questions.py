"""Questions for frozen models: a reader's past and the article that came next, with no clock."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from citydesk.data.arrays import Array
from citydesk.data.catalogue import Catalogue
from citydesk.data.log import Log
from citydesk.stream.events import EventBatch, Events
from citydesk.stream.histories import Histories

DEPTH = 1000  # of a past


@dataclass(frozen=True)
class Questions:
    histories: Histories
    reader: Array
    target: Array
    last_time: Array  # of the reader's previous click, or 0. The target's own is not kept.
    depth: Array  # the most reads that each may know

    @classmethod
    def at(cls, log: Log, rows: Array) -> Questions:
        """One for each of these first reads, knowing only its reader's strictly earlier ones."""
        asked, depth = log.select(rows), np.full(len(rows), DEPTH)
        histories = _histories(log.select(np.isin(log.reader, asked.reader)))
        return cls(histories, asked.reader, asked.article, asked.time - 1, depth)._at_last_click()

    def __len__(self) -> int:
        return len(self.target)

    def select(self, rows: Array | slice) -> Questions:
        columns = self.reader, self.target, self.last_time, self.depth
        return Questions(self.histories, *(column[rows] for column in columns))

    def within(self, articles: Array) -> Questions:
        """The same questions, to a model that sees only the articles of this mask."""
        log, depth = self.histories.log(), self.read() @ articles.astype(np.int64)
        histories = _histories(log.select(articles[log.article]))
        return replace(self, histories=histories, depth=depth)._at_last_click()

    def events(self, depth: int = DEPTH) -> Events:
        """Each is asked just after its reader's last click."""
        none, context = np.full(len(self), -1, np.int32), np.empty((len(self), 0), np.int32)
        asked = Log(self.reader, none, self.last_time + 1, context, (), self.histories.catalogue)
        return self.histories.events(asked, self.depth.clip(max=depth))

    def batch(self, catalogue: Catalogue) -> EventBatch:
        return EventBatch(self.events(), catalogue)

    def read(self, depth: int = DEPTH, since: Array | None = None) -> csr_array:
        """[question, article]: what is in each past, or in its part from a time on."""
        events = self.events(depth)
        rows, size = np.arange(len(self)).repeat(events.reads), len(self.histories.catalogue)
        kept = np.s_[:] if since is None else events.past_time >= since[rows]
        cells = rows[kept], events.past_article[kept]
        return csr_array((np.ones(len(cells[0]), bool), cells), (len(self), size))

    def _at_last_click(self) -> Questions:
        last, last_time = self.events(depth=1), np.zeros_like(self.last_time)
        last_time[last.reads > 0] = last.past_time
        return replace(self, last_time=last_time)


def _histories(log: Log) -> Histories:
    histories = Histories(log.catalogue.unobserved(), ())
    histories.record(log.with_context(()))
    return histories


def at_most(rows: Array, most: int, seed: int) -> Array:
    """An even draw, in the same order."""
    return rows[np.sort(np.random.default_rng(seed).permutation(len(rows))[:most])]
