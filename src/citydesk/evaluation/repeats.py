"""Repeated headlines in replay, moved down as they are in a served list."""

from dataclasses import dataclass

import numpy as np

from citydesk.data.arrays import Array
from citydesk.experts.related.headlines import repeats_in
from citydesk.experts.related.index import text_index
from citydesk.fusion.features import Features
from citydesk.fusion.ranking import best_first
from citydesk.recommender.ranker import LONGEST_LIST, Ranker
from citydesk.stream.events import EventBatch
from citydesk.stream.reading import on_screen


@dataclass(frozen=True)
class PassThrough:
    """A consumer that answers with the batch itself."""

    holds_readers = False

    def replay(self, batch: EventBatch) -> EventBatch:
        return batch


def listed_scores(ranker: Ranker, features: Features, batch: EventBatch) -> Array:
    """The fusion's scores, with those of the repeats below all others."""
    scores, listed = ranker.fusion.score(features), features.candidates >= 0
    if not (ranker.moves_repeats and (index := text_index(batch.catalogue)).has_text):
        return scores
    order, reading = best_first(scores, listed), np.array(on_screen(batch), np.int32)
    lists, moved = np.take_along_axis(features.candidates, order, 1), np.empty_like(listed)
    np.put_along_axis(moved, order, repeats_in(index.tables, lists, reading, LONGEST_LIST), 1)
    return scores - moved * (
        1 + 2 * np.abs(scores[np.isfinite(scores)], dtype=float).max(initial=0)
    )
