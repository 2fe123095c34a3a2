"""Neighbours for the verdicts, built so that two models can differ in taste and in nothing else.

Whoever made a segment's latest clicks may vote for the article that they clicked. A model picks the
voters whose training clicks are most like the reader's, and differs from another only in which
clicks it compares. With SKNN the gap would mostly show whose neighbours happen to be fresher.
"""

import numpy as np
from scipy.sparse import csr_array

from citydesk.data.arrays import Array
from citydesk.data.log import Log
from citydesk.data.segments import Segment
from citydesk.evaluation.metrics import ranks_of
from citydesk.studies.questions import Questions, at_most
from citydesk.studies.top_k import chunks

VOTERS, NEIGHBOURS = 400, 100  # the latest clicks, and how many of them count
TIE_BREAK = 1e-6  # what any voter counts, so that with no neighbour the most read comes first
CHUNK = 100


class UserKNN:
    """It is asked a segment's test clicks, by readers who had read the segment during training."""

    def __init__(self, first_reads: Log, cut: int, segment: Segment, most: int, seed: int) -> None:
        log, inside = first_reads, segment.mask(first_reads.catalogue)[first_reads.article]
        inside &= np.isin(log.reader, log.reader[inside & (log.time < cut)])
        self.rows = at_most(np.flatnonzero(inside & (log.time >= cut)), most, seed)
        self.train, self.votes = log.before(cut), log.select(inside)
        self.questions = Questions.at(log, self.rows)
        self.earlier = self.votes.time.searchsorted(log.time[self.rows])

    def ranks(self, compared: Segment) -> Array:
        """Each target's rank among the unread articles with a vote. Likeness is by `compared`."""
        profiles, votes, ranks = self._profiles(compared), self.votes, np.empty(len(self.rows))
        for rows in chunks(np.arange(len(ranks)), CHUNK):
            asked = self.questions.select(rows)
            latest = self.earlier[rows, None] - 1 - np.arange(VOTERS)
            voters = votes.reader[latest.clip(0)]
            valid = (latest >= 0) & (voters != asked.reader[:, None])
            weights = _weights(profiles, asked.reader, voters, valid)
            articles, positions = np.unique(votes.article[latest.clip(0)], return_inverse=True)
            scores = np.zeros((len(asked), len(articles)))
            np.add.at(scores, (np.arange(len(asked))[:, None], positions), weights)
            unlisted = asked.read()[:, articles].toarray() | (scores == 0)
            ranks[rows] = ranks_of(scores, np.where(unlisted, -1, articles), asked.target)
        return ranks

    def _profiles(self, segment: Segment) -> csr_array:
        """[reader, article], of length 1, so that a product of two is their cosine."""
        own = self.train.select(segment.mask(self.train.catalogue)[self.train.article])
        weights = 1 / np.sqrt(np.bincount(own.reader)[own.reader])
        shape = (self.train.reader.max() + 1, len(own.catalogue))
        return csr_array((weights, (own.reader, own.article)), shape)


def _weights(profiles: csr_array, readers: Array, voters: Array, valid: Array) -> Array:
    """[question, voter]: the cosine, for the most similar voters; of equals, the more recent."""
    distinct, positions = np.unique(voters, return_inverse=True)
    cosines = (profiles[readers] @ profiles[distinct].T).toarray()
    likeness = np.take_along_axis(cosines, positions, 1) * valid
    np.put_along_axis(likeness, np.argsort(-likeness, kind="stable")[:, NEIGHBOURS:], 0, 1)
    return likeness + TIE_BREAK * valid
