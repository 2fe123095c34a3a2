"""Joins the store to the tables that were read from files."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from citydesk.data.log import FROM_BOX, HISTORY_ONLY, MARKS, marked
from citydesk.data.tables import CLOCK_SKEW, NEVER, factorize_text, microseconds, now, timestamps
from citydesk.data.urls import is_placeholder, is_url
from citydesk.errors import CitydeskError
from citydesk.ingest.cleaning import too_fast
from citydesk.ingest.stories import index_of
from citydesk.project.folder import Project
from citydesk.store.articles import article_table, by_source
from citydesk.store.box_views import came_from_box, read_box_clicks
from citydesk.store.project_store import ProjectStore
from citydesk.store.rows import StoredClick
from citydesk.store.store import Store


def store_version(project: Project) -> str:
    """A text that changes whenever training would see something else. Empty for an empty store."""
    with closing(ProjectStore(project)) as store:
        position = store.position()
    if project.params.serving.train_on_store:
        return f"{store.identity}:{position.head}:all" if position.head else ""
    return f"{store.identity}:{position.edited}:erasures" if position.edited else ""


def stored_articles(project: Project, version: str) -> pd.DataFrame | None:
    """As they are now, for one that was edited since must not go missing. None if not wanted."""
    if not version.endswith(":all"):
        return None
    with _opened(project, version) as store:
        # The service's own labels stay out, or the chain would learn them.
        return article_table(list(by_source(store.articles())))


def with_stored_clicks(
    clicks: pd.DataFrame,
    articles: pd.DataFrame,
    project: Project,
    version: str,
    context: Sequence[str],
    adds_ids: bool = False,
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The files' clicks with the store's up to a version, less erased readers and robots.

    Those that find no article stay out, unless `adds_ids` makes one of every bare id. So
    do the box's, up to the files' last click.
    """
    if not version:
        return clicks, {}
    _, upto, scope = version.split(":")
    with _opened(project, version) as store:
        erased = store.erasures()  # past `upto` too
        kept = without_erased(clicks, erased, store) if erased else clicks
        summary = {"version": version, "erased_clicks": len(clicks) - len(kept)}
        if scope == "erasures":
            return kept, summary
        index = index_of(articles)

        @lru_cache(maxsize=2**16)
        def find(name: str) -> str | None:
            is_new = adds_ids and not (is_url(name) or is_placeholder(name))
            return name if is_new else index.find(name)

        # A later click came from a wrong clock.
        latest = int(microseconds(kept["time"].tail(1)).max(initial=now())) + CLOCK_SKEW
        export_end = int(microseconds(clicks["time"]).max(initial=-NEVER))
        pages, unknown = [], 0
        for stored in store.clicks(0, int(upto)):
            page = [click for click in stored if not click.is_in_export(export_end)]
            known = [click for click in page if click.time <= latest and find(click.article_id)]
            unknown += _count(page) - _count(known)
            if known:
                pages.append(_table(known, find, context))
        in_boxes = read_box_clicks(store, int(upto), find)
    joined = _with_clicks(kept, pages) if pages else kept
    if len(in_boxes) and (from_box := came_from_box(joined, in_boxes)).any():
        joined = joined.assign(**{FROM_BOX: from_box})
        summary["clicks_from_boxes"] = int(from_box.sum())
    added = int(np.count_nonzero(~marked(joined, HISTORY_ONLY))) - len(kept)
    summary |= {"clicks": added, "clicks_without_article": unknown}
    return joined, summary | {"export_end": export_end}


def _count(page: list[StoredClick]) -> int:
    return sum(not click.history_only for click in page)


@contextmanager
def _opened(project: Project, version: str) -> Iterator[Store]:
    with closing(ProjectStore(project)) as store:
        if store.identity != version.partition(":")[0]:
            raise CitydeskError("The store is not the one that this run began with. Run it again.")
        yield store


def without_erased(clicks: pd.DataFrame, digests: set[str], store: Store) -> pd.DataFrame:
    codes, readers = factorize_text(clicks["reader_id"])
    erased = pd.Index(readers).isin(store.identify(digests, readers))
    kept = clicks[~erased[codes]].reset_index(drop=True)
    # Parquet keeps a column's whole dictionary: the id, and any other value that was only theirs.
    for column in kept.select_dtypes("category"):
        kept[column] = kept[column].cat.remove_unused_categories()
    return kept


def _with_clicks(clicks: pd.DataFrame, pages: Sequence[pd.DataFrame]) -> pd.DataFrame:
    posted, pair = _joined(pages), ["reader_id", "article_id"]
    if HISTORY_ONLY in posted:  # dated back, it would displace a click under the story's other name
        posted = posted[~(posted[HISTORY_ONLY] & posted.duplicated(pair))]
    posted = posted.sort_values("time", kind="stable")
    is_bot = too_fast(
        posted["reader_id"].cat.codes.to_numpy(np.int32), microseconds(posted["time"])
    )
    joined = _joined([clicks, posted[~is_bot]])
    # A site may both export a click and post it, with slightly different times.
    repeated = joined.duplicated(pair) & (joined.index >= len(clicks))
    return joined[~repeated].sort_values("time", kind="stable", ignore_index=True)


def _table(
    page: list[StoredClick], find: Callable[[str], str | None], context: Sequence[str]
) -> pd.DataFrame:
    text: dict[str, list[str | None]] = {
        "reader_id": [click.reader_id for click in page],
        "article_id": [find(click.article_id) for click in page],
        **{name: [click.context.get(name, "") for click in page] for name in context},
    }
    used = {name: values for name, values in text.items() if any(values)}
    times = timestamps(np.array([click.time for click in page]))
    table = pd.DataFrame(used, dtype="category").assign(time=times)
    history_only = np.array([click.history_only for click in page], bool)
    return table.assign(**{HISTORY_ONLY: history_only}) if history_only.any() else table


def _joined(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Text stays categorical throughout, since a log holds millions of rows."""

    def text(table: pd.DataFrame, column: str) -> pd.Categorical:
        values = table[column] if column in table else pd.Series("", table.index)
        codes, distinct = factorize_text(values)
        unique_codes, unique = pd.factorize(pd.array(distinct, dtype="str"))
        return pd.Categorical.from_codes(unique_codes[codes], unique)

    def whole(column: str) -> Any:
        if column == "time":
            return pd.concat([table[column] for table in tables], ignore_index=True)
        if column in MARKS:
            return np.concatenate([marked(table, column) for table in tables])
        return pd.api.types.union_categoricals([text(table, column) for table in tables])

    columns = dict.fromkeys(column for table in tables for column in table)
    return pd.DataFrame({column: whole(column) for column in columns})
