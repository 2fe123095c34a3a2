"""The newest articles, as candidates and as a signal."""

from dataclasses import dataclass

import numpy as np

from citydesk.compiled import compiled
from citydesk.data.arrays import Array
from citydesk.data.tables import HOUR
from citydesk.experts.retrieving import RetrievingExpert
from citydesk.stream.events import Articles, EventBatch, Events, on_offer
from citydesk.stream.retrieval import published_by


@dataclass(eq=False)
class Newest(RetrievingExpert):
    """The hours since an article was published, or else first clicked."""

    signals = ("newest:hours",)

    def replay(self, batch: EventBatch, candidates: Array, out: Array) -> None:
        out[:] = 0
        if candidates.size and len(batch.catalogue):
            age = batch.events.time[batch.asked, None] - batch.catalogue.appeared(candidates)
            out[0] = np.where(candidates >= 0, np.maximum(age, 0) / HOUR, 0)

    def retrieve(self, batch: EventBatch, allowed: Array, most: int) -> Array:
        out = np.full((len(batch.asked), most), -1, np.int32)
        is_read = np.zeros(len(batch.catalogue), np.bool_)
        _newest(batch.events, batch.articles, batch.asked, allowed, is_read, out)
        return out


@compiled
def _newest(
    events: Events, articles: Articles, asked: Array, allowed: Array, is_read: Array, out: Array
) -> None:
    for question, event in enumerate(asked):
        time, filled = events.time[event], 0
        past = events.past_article[events.start[event] : events.start[event + 1]]
        for article in past:
            is_read[article] = True
        for article in articles.by_publication[: published_by(articles, time)][::-1]:
            if filled == out.shape[1]:
                break
            passes = (len(allowed) == 0 or allowed[article]) and not is_read[article]
            if passes and on_offer(articles, article, time):
                out[question, filled], filled = article, filled + 1
        for article in past:
            is_read[article] = False
