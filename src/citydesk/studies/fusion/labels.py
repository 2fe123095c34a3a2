"""The articles' labels as given, and spoiled on purpose to see what they are worth."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from citydesk.data.catalogue import LOCAL, NONLOCAL
from citydesk.data.log import Log
from citydesk.data.segments import Segment, plan_segments
from citydesk.data.settings import SegmentSettings

TRUE, SHUFFLED, FLIPPED = "true", "shuffled", "flipped"
BLOCK = 10  # labels are shuffled among this many articles of like popularity


class LabelSet(NamedTuple):
    train: Log  # whose catalogue holds these labels, and knows of its clicks alone
    segments: tuple[Segment, ...]  # without the global one

    @classmethod
    def of(cls, train: Log, settings: SegmentSettings) -> LabelSet:
        catalogue, kept = train.catalogue.unobserved(), plan_segments(train, settings).kept
        np.minimum.at(catalogue.first_click, train.article, train.time)
        return cls(replace(train, catalogue=catalogue), tuple(kept)[1:])


def shuffled(train: Log, seed: int) -> Log:
    """Segments of the same number and size, which mean nothing."""
    catalogue = train.catalogue.unobserved()
    by_clicks = np.bincount(train.article, minlength=len(catalogue)).argsort(kind="stable")[::-1]
    chance = np.random.default_rng(seed).random(len(catalogue))
    donors = by_clicks[np.lexsort((chance, np.arange(len(catalogue)) // BLOCK))]
    for labels in (catalogue.category, catalogue.locality):
        labels[by_clicks] = labels[donors]
    return replace(train, catalogue=catalogue)


def flipped(train: Log, share: float, seed: int) -> Log:
    """This share of the labelled articles gets the opposite locality."""
    catalogue = train.catalogue.unobserved()
    labelled = np.random.default_rng(seed).permutation(np.flatnonzero(catalogue.locality))
    wrong = labelled[: round(share * len(labelled))]
    catalogue.locality[wrong] = LOCAL + NONLOCAL - catalogue.locality[wrong]
    return replace(train, catalogue=catalogue)
