"""A batch of the stream: clicks and questions in time order, each with its reader's past."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from citydesk.compiled import inlined
from citydesk.data.arrays import Array
from citydesk.data.catalogue import Catalogue
from citydesk.data.tables import MINUTE, NEVER

VISIT_GAP = 30 * MINUTE  # a visit ends after this long without a click


class Events(NamedTuple):
    """What compiled code sees. A question comes before the clicks of its own moment."""

    time: Array
    reader: Array  # -1 for a reader who is not known
    context: Array  # [event, context column]; the referrer is that of the previous read
    article: Array  # what was clicked; -1 for a question, which never carries its answer
    question: Array  # the question's row in the output; -1 for a click
    reads: Array  # how many articles the reader had read before
    # Event e's past is past_article[start[e]:start[e + 1]], latest first. A question has all
    # of it; a click has the last twenty reads, or that day's if they are more.
    start: Array
    past_article: Array
    past_time: Array
    past_referrer: Array  # -1 where it is not known


class Articles(NamedTuple):
    """The catalogue for compiled code. `first_click` may lie after a question of the batch."""

    category: Array
    subcategory: Array
    locality: Array
    published: Array
    first_click: Array
    withdrawn: Array
    retired: Array
    by_publication: Array


class NewDay(NamedTuple):
    start: int
    retired: Array  # by article


@dataclass(frozen=True)
class EventBatch:
    events: Events
    catalogue: Catalogue
    new_day: NewDay | None = None  # set when this batch opens a day
    restoring: bool = False  # its clicks are in the counts already, and only restore readers

    @cached_property
    def articles(self) -> Articles:
        return Articles(*[getattr(self.catalogue, name) for name in Articles._fields])

    @cached_property
    def asked(self) -> Array:
        """The events that are questions."""
        return np.nonzero(self.events.question >= 0)[0]


@inlined
def appeared(articles: Articles, article: int) -> int:
    # One age, whatever its source: that a date is missing can hint at later popularity.
    published = articles.published[article]
    return published if published != NEVER else articles.first_click[article]


@inlined
def on_offer(articles: Articles, article: int, time: int) -> bool:
    if articles.withdrawn[article] or articles.retired[article]:
        return False
    if articles.published[article] == NEVER:
        return articles.first_click[article] < time
    return articles.published[article] <= time
