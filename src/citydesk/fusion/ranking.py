"""From scores to a list."""

import numpy as np
import pandas as pd
from pandas.api.internals import create_dataframe_from_blocks

from citydesk.data.arrays import Array

Ranking = tuple[Array, Array]  # articles, best first, and their scores
TEXT = pd.api.types.pandas_dtype("str")
COLUMNS = pd.Index(["article_id", "score"])


def as_frame(ids: pd.api.extensions.ExtensionArray, scores: Array) -> pd.DataFrame:
    """The usual constructor would take a tenth of an answer's time."""
    blocks = [(ids, np.array([0])), (scores[None], np.array([1]))]
    return create_dataframe_from_blocks(blocks, pd.RangeIndex(len(ids)), COLUMNS.view())


def best_first(scores: Array, listed: Array) -> Array:
    """Each row's places in order. Ties, and the unscored, keep the order of retrieval."""
    key = np.where(listed, np.fmin(-scores, np.float32(1e30)), np.inf)
    return key.argsort(axis=-1, kind="stable")


def ranking(candidates: Array, scores: Array, listed: Array) -> Ranking:
    """One question's listed candidates. The unscored come last, with a score that says so."""
    order = best_first(scores, listed)[: np.count_nonzero(listed)]
    ordered = scores[order].astype(float)
    if len(order) and np.isnan(ordered[-1]):
        unscored = np.isnan(ordered)
        ordered[unscored] = ordered[~unscored].min(initial=0) - 1
    return candidates[order], ordered
