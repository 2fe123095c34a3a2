"""How an article fits what the reader usually reads, and what kind of moment this is."""

from dataclasses import dataclass

import numpy as np

from citydesk.compiled import compiled
from citydesk.data.arrays import Array
from citydesk.data.catalogue import LOCAL, NONLOCAL
from citydesk.data.tables import MINUTE
from citydesk.experts.expert import Expert
from citydesk.stream.events import VISIT_GAP, Articles, EventBatch, Events, appeared

DEPTH = 200
FITS = (
    "category_reads",
    "category_share",
    "category_lately",
    "category_of_last_read",
    "category_this_visit",
    "category_and_locality_share",
    "subcategory_share",
    "subcategory_lately",
    "locality_share",
    "is_local",
)
MOMENT = (
    "is_new_reader",
    "reads",
    "minutes_since_last_click",
    "opens_visit",
    "clicks_this_visit",
    "minutes_between_visits",
    "visits",
    "local_share",
    "last_read_is_local",
    "last_read_is_nonlocal",
    "age_of_last_read",
    "usual_age_of_reads",
    "stays_in_category",
)


@dataclass(eq=False)
class Taste(Expert):
    @property
    def signals(self) -> tuple[str, ...]:
        return tuple(f"taste:{name}" for name in FITS)

    def replay(self, batch: EventBatch, candidates: Array, out: Array) -> None:
        if len(candidates):
            catalogue = batch.catalogue
            by_category = np.zeros((len(catalogue.categories) + 1, 6), np.float32)
            by_subcategory = np.zeros((len(catalogue.subcategories) + 1, 2), np.float32)
            scratch = by_category, by_subcategory
            _fit(batch.events, batch.articles, batch.asked, *scratch, candidates, out)
            np.sqrt(out, out=out)


@compiled
def _fit(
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
            by_category[category, 3] += lately
            by_category[category, 4] += back == 0
            by_category[category, 5] += in_visit
            by_subcategory[articles.subcategory[read], 0] += 1
            by_subcategory[articles.subcategory[read], 1] += lately
            by_locality[locality] += 1
            lately, later = lately * 0.8, events.past_time[first + back]
        by_category[-1], by_subcategory[-1] = 0, 0  # having no category is not a match
        whole = len(past) + 1
        for place, article in enumerate(candidates[question]):
            category = articles.category[article] if article >= 0 else -1
            subcategory = articles.subcategory[article] if article >= 0 else -1
            locality = articles.locality[article] if article >= 0 else 0
            reads = by_category[category, 0] + by_category[category, 1] + by_category[category, 2]
            out[0, question, place], out[1, question, place] = reads, reads / whole
            for signal in range(2, 5):
                out[signal, question, place] = by_category[category, signal + 1]
            out[5, question, place] = by_category[category, locality] / (by_locality[locality] + 1)
            out[6, question, place] = by_subcategory[subcategory, 0] / whole
            out[7, question, place] = by_subcategory[subcategory, 1]
            out[8, question, place] = (by_locality[locality] + 0.5) / whole if locality else 0
            out[9, question, place] = locality == LOCAL
        for read in past:
            by_category[articles.category[read]], by_subcategory[articles.subcategory[read]] = 0, 0


def describe_moments(batch: EventBatch) -> Array:
    """[question, MOMENT]: what the gate knows of the reader and the visit."""
    out = np.zeros((len(batch.asked), len(MOMENT)), np.float32)
    _describe(batch.events, batch.articles, batch.asked, out)
    return out


@compiled
def _describe(events: Events, articles: Articles, asked: Array, out: Array) -> None:
    for question, event in enumerate(asked):
        first, later, row = events.start[event], events.time[event], out[question]
        depth = min(events.start[event + 1] - first, 50)
        row[0], row[1] = depth == 0, np.log1p(events.reads[event])
        visits = this_visit = 0
        for back in range(depth):
            read, time = events.past_article[first + back], events.past_time[first + back]
            # Gaps under two minutes say more about how a log was stamped than about the reader.
            gap = np.log(min(max((later - time) / MINUTE, 2.0), 20_000.0))
            age = np.log1p(min(max((time - appeared(articles, read)) / MINUTE, 0.0), 20_000.0))
            opens = later - time > VISIT_GAP
            if back == 0:
                row[2], row[3], row[10] = gap, opens, age
                row[8], row[9] = (
                    articles.locality[read] == LOCAL,
                    articles.locality[read] == NONLOCAL,
                )
            elif (
                articles.category[read] == articles.category[events.past_article[first + back - 1]]
            ):
                row[12] += 1 / depth
            if opens and visits == 0:
                row[5] = gap
            visits += opens
            this_visit += visits == 0
            row[7] += (articles.locality[read] == LOCAL) / depth
            row[11] += age / depth
            later = time
        row[4], row[6] = np.log1p(this_visit), np.log1p(visits)
