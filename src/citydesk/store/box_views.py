"""Which views came from a box. The browser cannot say: it keeps nothing, and links are bare."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import sqlalchemy as sa

from citydesk.data.arrays import Array
from citydesk.data.log import HISTORY_ONLY, marked
from citydesk.data.tables import MINUTE, microseconds
from citydesk.store.rows import PAGE_VIEW
from citydesk.store.schema import list_clicks
from citydesk.store.store import PAGE, Store

LONGEST_DELAY = 5 * MINUTE  # between a click in a box and its view, either of which may come first
NO_STORY = ""  # as the page of a box, or the one before a view


def read_box_clicks(store: Store, upto: int, find: Callable[[str], str | None]) -> pd.DataFrame:
    """Up to a number, with the ids that `find` says the stories have now."""
    columns = ["number", "reader_id", "article_id", "page", "time"]
    query = sa.select(*list_clicks.c[*columns]).order_by(list_clicks.c.number).limit(PAGE)
    pages, after = [], 0
    while after < upto:
        with store.transaction() as db:
            rows = db.execute(query.where(list_clicks.c.number.between(after + 1, upto))).all()
        found = [
            (reader_id, story, (page and find(page)) or NO_STORY, time)
            for _, reader_id, name, page, time in rows
            if name and (story := find(name))
        ]
        if found:
            texts = dict.fromkeys(columns[1:-1], "str")
            pages.append(pd.DataFrame(found, columns=columns[1:]).astype(texts))
        after = rows[-1].number if len(rows) == PAGE else upto
    return pd.concat(pages, ignore_index=True) if pages else pd.DataFrame()


def came_from_box(log: pd.DataFrame, box_clicks: pd.DataFrame) -> Array:
    """By row of a log in time order.

    A click leads to its reader's view of the article. One with no reader leads to the nearest
    view of the article whose story before is the page that the box stood on.
    """
    readers, stories = (pd.Categorical(log[name]) for name in ("reader_id", "article_id"))
    history_only, nothing = marked(log, HISTORY_ONLY), len(stories.categories)
    article = stories.codes.astype(np.int64)
    # Consent may come between the two pages, so a view that has an id can have a story before too.
    before = pd.Series(np.where(history_only, article, -1)).groupby(readers.codes).shift()
    has_no_id = readers.categories.str.startswith(PAGE_VIEW)[readers.codes]
    views = pd.DataFrame(
        {
            "time": microseconds(log["time"]),
            "article": article,
            "reader": readers.codes.astype(np.int64),
            "page": before.fillna(pd.Series(np.where(has_no_id, nothing, -1))).astype(np.int64),
        }
    )[~history_only]
    page = stories.categories.get_indexer(box_clicks["page"])
    clicks = pd.DataFrame(
        {
            "time": box_clicks["time"],
            "article": stories.categories.get_indexer(box_clicks["article_id"]),
            "reader": readers.categories.get_indexer(box_clicks["reader_id"]),
            "page": np.where(box_clicks["page"] == NO_STORY, nothing, page),
        }
    ).sort_values("time", kind="stable")
    has_reader = box_clicks["reader_id"].notna()[clicks.index]
    found = np.zeros(len(log), bool)
    found[_nearest(views, clicks[has_reader], "reader")] = True
    free = (views["page"] >= 0) & ~found[views.index]
    found[_nearest(views[free], clicks[~has_reader], "page")] = True
    return found


def _nearest(views: pd.DataFrame, clicks: pd.DataFrame, key: str) -> Array:
    """The index of each click's view. Of two clicks that want one, the later looks again."""
    keys, taken = ["article", key], [np.empty(0, np.int64)]
    views = views.loc[views[key].isin(clicks[key]), ["time", *keys]].reset_index(names="view")
    while len(clicks) and len(views):
        pairs = pd.merge_asof(
            clicks, views, on="time", by=keys, tolerance=LONGEST_DELAY, direction="nearest"
        ).dropna(subset="view")
        taken.append(pairs["view"].to_numpy(np.int64))
        clicks = pairs[pairs.duplicated("view")].drop(columns="view")
        is_wanted = views["article"].isin(clicks["article"]) & views[key].isin(clicks[key])
        views = views[is_wanted & ~views["view"].isin(taken[-1])]
    return np.concatenate(taken)
