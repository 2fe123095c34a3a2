"""Whether given articles could be retrieved, which takes no search of the catalogue."""

import numpy as np

from citydesk.compiled import compiled
from citydesk.data.arrays import Array
from citydesk.stream.events import Articles, EventBatch, on_offer


def unread_on_offer(question: EventBatch, wanted: Array) -> Array:
    """Those of them that the reader of a batch's only event may be shown."""
    events = question.events
    return _unread_on_offer(question.articles, events.past_article, events.time[0], wanted)


@compiled
def _unread_on_offer(articles: Articles, read: Array, time: int, wanted: Array) -> Array:
    kept, count = np.empty_like(wanted), 0
    for article in wanted:
        if article not in read and on_offer(articles, article, time):
            kept[count], count = article, count + 1
    return kept[:count]
