"""SKNN and the rule models, ranking the whole catalogue."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from citydesk.data.arrays import Array
from citydesk.data.log import Log
from citydesk.data.segments import Segment
from citydesk.data.tables import DAY, NEVER
from citydesk.experts.expert import Expert
from citydesk.experts.rules import SessionRules
from citydesk.experts.settings import SKNNSettings
from citydesk.experts.sknn import SKNN
from citydesk.fusion.features import FeatureExtractor
from citydesk.stream.events import EventBatch
from citydesk.stream.stream import Stream
from citydesk.studies.questions import Questions
from citydesk.studies.shortlists import PLACES, Shortlist, padded_rows


def session_codes(log: Log) -> Array:
    """A session is a reader's day."""
    return pd.factorize(log.time // DAY << 32 | log.reader)[0].astype(np.int32)


def in_sessions(log: Log, articles: Array) -> Array:
    """The clicks on the articles of this mask, in sessions that have two or more of them."""
    rows = np.flatnonzero(articles[log.article])
    sessions = session_codes(log.select(rows))
    return rows[np.bincount(sessions)[sessions] >= 2]


def read_together(log: Log) -> csr_array:
    """[article, article]: which have shared a session. No other pair can give a score."""
    marks = np.ones(len(log), bool)
    held = csr_array((marks, (session_codes(log), log.article)), (len(log), len(log.catalogue)))
    return (held.T @ held).tocsr()


def scores_of(expert: Expert, batch: EventBatch, candidates: Array) -> Array:
    scores = np.empty((len(expert.signals), *candidates.shape), np.float32)
    expert.replay(batch, candidates, scores)
    return scores


def learn(experts: list[Expert], log: Log) -> None:
    """The papers' models forget nothing, so this stream never turns a day."""
    stream = Stream(log.catalogue.unobserved(), log.context_columns, days=(NEVER // DAY,))
    stream.observe(log, [FeatureExtractor(None, experts)])


class FrozenSessions:
    """The live experts, shown one segment's training clicks and none after."""

    def __init__(self, train: Log, segment: Segment, sknn: SKNNSettings, *, rules: bool) -> None:
        self.catalogue, self.inside = train.catalogue, segment.mask(train.catalogue)
        clicks = train.select(in_sessions(train, self.inside))
        self.experts: list[Expert] = [SKNN(sknn), SessionRules()] if rules else [SKNN(sknn)]
        self.read_together = read_together(clicks)
        learn(self.experts, clicks)

    def rank(
        self, questions: Questions, listing: Segment, *, unread: bool, places: int = PLACES
    ) -> list[Shortlist]:
        """SKNN's lists, then those of each of `RULES`, filtered to the articles of `listing`."""
        session = questions.within(self.inside).latest_session()
        articles, listed = len(self.catalogue), listing.mask(self.catalogue)
        found = []
        for expert, asked in zip(self.experts, (session, session.last_click()), strict=False):
            reach = asked.read(articles) @ self.read_together
            reach.data &= listed[reach.indices]
            reach.eliminate_zeros()
            if unread:
                reach = reach - reach.multiply(questions.read(articles)).astype(np.int8)
            shortlists = [Shortlist.empty(len(asked), places) for _ in expert.signals]
            for rows, candidates, _ in padded_rows(reach):
                scores = scores_of(expert, asked.select(rows).batch(self.catalogue), candidates)
                for shortlist, signal in zip(shortlists, scores, strict=True):
                    shortlist.fill(rows, candidates, signal)
            found += shortlists
        return found
