"""What a fusion knows of the question itself: the reader's history, and the visit so far."""

from enum import auto

import numpy as np

from citydesk.compiled import Columns, compiled
from citydesk.data.arrays import Array
from citydesk.data.catalogue import LOCAL, NONLOCAL
from citydesk.data.tables import MINUTE
from citydesk.stream.events import VISIT_GAP, Articles, EventBatch, Events, appeared

DEPTH = 50


class QuestionFeature(Columns):
    """Counts and minutes are on a log scale."""

    IS_NEW_READER = auto()
    READS = auto()
    MINUTES_SINCE_LAST_CLICK = auto()
    OPENS_VISIT = auto()
    CLICKS_THIS_VISIT = auto()
    MINUTES_BETWEEN_VISITS = auto()
    VISITS = auto()
    LOCAL_SHARE = auto()
    LAST_READ_IS_LOCAL = auto()
    LAST_READ_IS_NONLOCAL = auto()
    AGE_OF_LAST_READ = auto()
    USUAL_AGE_OF_READS = auto()
    STAYS_IN_CATEGORY = auto()


def question_features(batch: EventBatch) -> Array:
    """[question, QuestionFeature]"""
    out = np.zeros((len(batch.asked), len(QuestionFeature)), np.float32)
    if len(out):
        _describe(batch.events, batch.articles, batch.asked, out)
    return out


@compiled
def _describe(events: Events, articles: Articles, asked: Array, out: Array) -> None:
    for question, event in enumerate(asked):
        first, later, row = events.start[event], events.time[event], out[question]
        depth = min(events.start[event + 1] - first, DEPTH)
        row[QuestionFeature.IS_NEW_READER] = depth == 0
        row[QuestionFeature.READS] = np.log1p(events.reads[event])
        visits = this_visit = 0
        for past in range(first, first + depth):
            read, time = events.past_article[past], events.past_time[past]
            # Gaps under two minutes say more about how a log was stamped than about the reader.
            gap = np.log(min(max((later - time) / MINUTE, 2.0), 20_000.0))
            age = np.log1p(min(max((time - appeared(articles, read)) / MINUTE, 0.0), 20_000.0))
            opens = later - time > VISIT_GAP
            if past == first:
                row[QuestionFeature.MINUTES_SINCE_LAST_CLICK] = gap
                row[QuestionFeature.OPENS_VISIT] = opens
                row[QuestionFeature.AGE_OF_LAST_READ] = age
                row[QuestionFeature.LAST_READ_IS_LOCAL] = articles.locality[read] == LOCAL
                row[QuestionFeature.LAST_READ_IS_NONLOCAL] = articles.locality[read] == NONLOCAL
            elif articles.category[read] == articles.category[events.past_article[past - 1]]:
                row[QuestionFeature.STAYS_IN_CATEGORY] += 1 / depth
            if opens and visits == 0:
                row[QuestionFeature.MINUTES_BETWEEN_VISITS] = gap
            visits += opens
            this_visit += visits == 0
            row[QuestionFeature.LOCAL_SHARE] += (articles.locality[read] == LOCAL) / depth
            row[QuestionFeature.USUAL_AGE_OF_READS] += age / depth
            later = time
        row[QuestionFeature.CLICKS_THIS_VISIT] = np.log1p(this_visit)
        row[QuestionFeature.VISITS] = np.log1p(visits)
