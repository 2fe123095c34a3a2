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
from citydesk.stream.stream import Stream
from citydesk.studies.questions import Questions
from citydesk.studies.top_k import K, TopK, padded_rows


def session_codes(log: Log) -> Array:
    """A session is a reader's day."""
    return pd.factorize(log.time // DAY << 32 | log.reader)[0].astype(np.int32)


def in_sessions(log: Log, articles: Array) -> Array:
    """The clicks on the articles of this mask, in sessions that have two or more of them."""
    rows = np.flatnonzero(articles[log.article])
    sessions = session_codes(log.select(rows))
    return rows[np.bincount(sessions)[sessions] >= 2]


def observe(experts: list[Expert], log: Log) -> None:
    """The papers' models forget nothing, so this stream never turns a day."""
    stream = Stream(log.catalogue.unobserved(), log.context_columns, days=(NEVER // DAY,))
    stream.observe(log, [FeatureExtractor(None, experts)])


class FrozenSessions:
    """The live experts, shown one segment's training clicks and none after."""

    def __init__(self, train: Log, segment: Segment, sknn: SKNNSettings, *, rules: bool) -> None:
        self.catalogue, self.inside = train.catalogue, segment.mask(train.catalogue)
        clicks = train.select(in_sessions(train, self.inside))
        self.experts: list[Expert] = [SKNN(sknn), SessionRules()] if rules else [SKNN(sknn)]
        observe(self.experts, clicks)
        cells, shape = (session_codes(clicks), clicks.article), (len(clicks), len(self.catalogue))
        sessions = csr_array((np.ones(len(clicks), bool), cells), shape)
        self.read_together = (sessions.T @ sessions).tocsr()  # no other pair can give a score

    def rank(self, questions: Questions, only: Segment, *, unread: bool, k: int = K) -> list[TopK]:
        """SKNN's lists, then those of each of `RULES`, filtered to the articles of a segment."""
        asked, listed, found = questions.within(self.inside), only.mask(self.catalogue), []
        session, last_click = asked.read(since=asked.last_time // DAY * DAY), asked.read(depth=1)
        for expert, read in zip(self.experts, (session, last_click), strict=False):
            reach = read @ self.read_together
            reach.data &= listed[reach.indices]
            reach.eliminate_zeros()
            if unread:
                reach = reach - reach.multiply(questions.read()).astype(np.int8)
            extractor = FeatureExtractor(None, [expert])
            tops = [TopK.empty(len(asked), k) for _ in expert.signals]
            for rows, candidates, _ in padded_rows(reach):
                features = extractor.score(asked.select(rows).batch(self.catalogue), candidates)
                for top, scores in zip(tops, features.scores, strict=True):
                    top.fill(rows, candidates, scores)
            found += tops
        return found
