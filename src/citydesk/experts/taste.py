"""How an article fits what the reader usually reads."""

from dataclasses import dataclass
from enum import auto

import numpy as np

from citydesk.compiled import Columns, compiled
from citydesk.data.arrays import Array
from citydesk.data.catalogue import LOCAL
from citydesk.experts.expert import Expert
from citydesk.stream.events import VISIT_GAP, Articles, EventBatch, Events

DEPTH = 200
# A category's or a subcategory's reads: a column for each locality, then these.
READS, LATELY, LAST_READ, THIS_VISIT, TALLIES = range(3, 8)


class TasteSignal(Columns):
    CATEGORY_READS = auto()
    CATEGORY_SHARE = auto()
    CATEGORY_LATELY = auto()
    CATEGORY_OF_LAST_READ = auto()
    CATEGORY_THIS_VISIT = auto()
    CATEGORY_AND_LOCALITY_SHARE = auto()
    SUBCATEGORY_SHARE = auto()
    SUBCATEGORY_LATELY = auto()
    LOCALITY_SHARE = auto()
    IS_LOCAL = auto()


@dataclass(eq=False)
class Taste(Expert):
    signals = TasteSignal.signals("taste")

    def replay(self, batch: EventBatch, candidates: Array, out: Array) -> None:
        if len(candidates):
            kinds = batch.catalogue.categories, batch.catalogue.subcategories
            tallies = [np.zeros((len(names) + 1, TALLIES), np.float32) for names in kinds]
            _score(batch.events, batch.articles, batch.asked, *tallies, candidates, out)
            np.sqrt(out, out=out)


@compiled
def _score(
    events: Events, articles: Articles, asked: Array, by_category: Array, by_subcategory: Array,
    candidates: Array, out: Array,
) -> None:  # fmt: skip
    for question, event in enumerate(asked):
        first = events.start[event]
        past = events.past_article[first : min(events.start[event + 1], first + DEPTH)]
        by_locality, lately, in_visit, later = np.zeros(3), 1.0, True, events.time[event]
        for back, read in enumerate(past):
            in_visit &= later - events.past_time[first + back] <= VISIT_GAP
            category, locality = articles.category[read], articles.locality[read]
            by_category[category, locality] += 1
            by_category[category, READS] += 1
            by_category[category, LATELY] += lately
            by_category[category, LAST_READ] += back == 0
            by_category[category, THIS_VISIT] += in_visit
            by_subcategory[articles.subcategory[read], READS] += 1
            by_subcategory[articles.subcategory[read], LATELY] += lately
            by_locality[locality] += 1
            lately, later = lately * 0.8, events.past_time[first + back]
        by_category[-1], by_subcategory[-1] = 0, 0  # having no category is not a match
        whole = len(past) + 1
        for at, article in enumerate(candidates[question]):
            category = articles.category[article] if article >= 0 else -1
            subcategory = articles.subcategory[article] if article >= 0 else -1
            locality = articles.locality[article] if article >= 0 else 0
            out[TasteSignal.CATEGORY_READS, question, at] = by_category[category, READS]
            out[TasteSignal.CATEGORY_SHARE, question, at] = by_category[category, READS] / whole
            out[TasteSignal.CATEGORY_LATELY, question, at] = by_category[category, LATELY]
            out[TasteSignal.CATEGORY_OF_LAST_READ, question, at] = by_category[category, LAST_READ]
            out[TasteSignal.CATEGORY_THIS_VISIT, question, at] = by_category[category, THIS_VISIT]
            both, alike = by_category[category, locality], by_locality[locality]
            out[TasteSignal.CATEGORY_AND_LOCALITY_SHARE, question, at] = both / (alike + 1)
            reads = by_subcategory[subcategory, READS]
            out[TasteSignal.SUBCATEGORY_SHARE, question, at] = reads / whole
            out[TasteSignal.SUBCATEGORY_LATELY, question, at] = by_subcategory[subcategory, LATELY]
            out[TasteSignal.LOCALITY_SHARE, question, at] = (alike + 0.5) / whole if locality else 0
            out[TasteSignal.IS_LOCAL, question, at] = locality == LOCAL
        for read in past:
            by_category[articles.category[read]], by_subcategory[articles.subcategory[read]] = 0, 0
