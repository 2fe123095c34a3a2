"""Which article is on the reader's screen as a question is asked."""

from dataclasses import dataclass, field

import numpy as np

from citydesk.data.arrays import Array
from citydesk.stream.events import VISIT_GAP, EventBatch

NONE_NAMED = np.empty(0, np.int32)


@dataclass(frozen=True)
class ReadingBatch(EventBatch):
    """Questions of which some name that article. It is their latest read too."""

    reading: Array = field(kw_only=True)  # by question, or -1


def named_reading(batch: EventBatch) -> Array:
    """By question: the article that it names, or -1. Empty if none does."""
    return batch.reading if isinstance(batch, ReadingBatch) else NONE_NAMED


def on_screen(batch: EventBatch) -> list[int]:
    """By question: the same, or else the latest read of a visit that goes on, or else -1."""
    events, articles = batch.events, named_reading(batch).tolist() or [-1] * len(batch.asked)
    for question, event in enumerate(batch.asked.tolist()):
        latest, has_read = events.start[event], events.start[event] < events.start[event + 1]
        if has_read and events.time[event] - events.past_time[latest] <= VISIT_GAP:
            articles[question] = int(events.past_article[latest])
    return articles
