"""Which article is on the reader's screen as a question is asked."""

from dataclasses import dataclass, field

import numpy as np

from citydesk.data.arrays import Array
from citydesk.stream.events import VISIT_GAP, EventBatch


@dataclass(frozen=True)
class ReadingBatch(EventBatch):
    """Questions of which some name that article. It is their latest read too."""

    reading: Array = field(kw_only=True)  # by question, or -1


def named_reading(batch: EventBatch) -> Array:
    """By question: the article that it names, or -1."""
    if isinstance(batch, ReadingBatch):
        return batch.reading
    return np.full(len(batch.asked), -1, np.int32)


def on_screen(batch: EventBatch) -> Array:
    """The same, or else the latest read of a visit that goes on."""
    events, named = batch.events, named_reading(batch)
    if not len(events.past_article):
        return named
    first = events.start[batch.asked]
    latest = np.minimum(first, len(events.past_article) - 1)
    goes_on = events.time[batch.asked] - events.past_time[latest] <= VISIT_GAP
    goes_on &= first < events.start[batch.asked + 1]
    return np.where(goes_on, events.past_article[latest], named)
