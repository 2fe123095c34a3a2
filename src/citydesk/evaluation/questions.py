"""What is known about each question of a replay, for slicing its results."""

import numpy as np
import pandas as pd

from citydesk.data.arrays import Array
from citydesk.data.catalogue import LOCAL
from citydesk.data.log import Log
from citydesk.data.tables import HOUR, NEVER
from citydesk.evaluation.replay import AT_CLICK

AGES = {"under 1 hour": 1, "1 to 6 hours": 6, "6 to 24 hours": 24, "over a day": np.inf}
HISTORIES = {"new reader": 0, "1 to 2 reads": 2, "3 to 9": 9, "10 to 29": 29, "30 or more": np.inf}
LARGEST_CATEGORIES = 10
DIMENSIONS = ("category", "locality", "segment", "article_age", "history_length", "story")
# When a question is asked: just before the click that answers it, or as the page before it loads.
PROTOCOLS = LIVE, PAGE_LOAD = "live", "page_load"


def describe_questions(log: Log, rows: Array, pages: Array | None = None) -> pd.DataFrame:
    catalogue, targets, time = log.catalogue, log.article[rows], log.time[rows]
    reads, local, labelled = _reads_before(log, rows).T
    first_click, counted = np.full(len(catalogue), NEVER), log.counted()
    np.minimum.at(first_click, counted.article, counted.time)
    appeared = np.where(catalogue.published == NEVER, first_click, catalogue.published)
    hours = (time - appeared[targets]) / HOUR
    names = np.array([*catalogue.categories.names, "none"])
    category = pd.Series(names[catalogue.category[targets]])
    largest = category.value_counts().index[:LARGEST_CATEGORIES]
    category = category.where(category.isin(largest), "other")
    locality = np.array(["unlabelled", "local", "nonlocal"])[catalogue.locality[targets]]
    return pd.DataFrame(
        {
            "protocol": LIVE if pages is None else np.where(pages == AT_CLICK, LIVE, PAGE_LOAD),
            "reader": log.reader[rows],
            "target": targets,
            "returning": reads > 0,
            "local_share": np.where(labelled > 0, local / labelled.clip(1), np.nan),
            "category": category,
            "locality": locality,
            "segment": category + "/" + locality,
            "article_age": pd.cut(hours, [-np.inf, *AGES.values()], labels=list(AGES)),
            "history_length": pd.cut(reads, [-1, *HISTORIES.values()], labels=list(HISTORIES)),
            "story": np.where(reads == 1, "first story", "later story"),
        }
    )


def _reads_before(log: Log, rows: Array) -> Array:
    """[question, 3]: the reader's strictly earlier reads; all, local, and with a locality."""
    theirs = log.select(np.isin(log.reader, log.reader[rows], kind="table"))
    theirs = theirs.select(theirs.first_reads())
    locality = log.catalogue.locality[theirs.article]
    counts = pd.DataFrame({"all": 1, "local": locality == LOCAL, "labelled": locality > 0})
    by_moment = counts.groupby([theirs.reader, theirs.time]).sum()
    before = by_moment.groupby(level=0).cumsum() - by_moment
    return before.reindex(pd.MultiIndex.from_arrays([log.reader[rows], log.time[rows]])).to_numpy()
