"""Joins the store to the tables that were read from files."""

from collections.abc import Sequence
from contextlib import closing
from typing import Any

import numpy as np
import pandas as pd

from citydesk.data.article_index import ArticleIndex
from citydesk.data.tables import complete_articles, factorize_text, timestamps
from citydesk.data.urls import is_url, plain_id
from citydesk.errors import CitydeskError
from citydesk.ingest.pages import articles_at
from citydesk.project.folder import Project
from citydesk.store.articles import StoredArticle, article_table
from citydesk.store.store import Store, StoredClick


def store_version(project: Project) -> str:
    """A text that changes whenever training would see something else. Empty for an empty store."""
    with closing(Store(project.store)) as store:
        position = store.position()
    if project.params.serving.train_on_store:
        return f"{store.identity}:{position.head}:all" if position.head else ""
    return f"{store.identity}:{position.edited}:erasures" if position.edited else ""


def with_store(
    clicks: pd.DataFrame,
    articles: pd.DataFrame,
    project: Project,
    version: str,
    context: Sequence[str],
) -> tuple[pd.DataFrame, pd.DataFrame, dict[str, Any]]:
    """The files' tables with the store's up to a version, less every erased reader."""
    if not version:
        return clicks, articles, {}
    identity, upto, scope = version.split(":")
    with closing(Store(project.store)) as store:
        if store.identity != identity:
            raise CitydeskError("The store is not the one that this run began with. Run it again.")
        # Past `upto` too: a newer erasure counts, and an article edited since must not go missing.
        posted, erased = store.articles(), store.erasures()
        kept = _without_erased(clicks, erased, store) if erased else clicks
        summary = {"version": version, "erased_clicks": len(clicks) - len(kept)}
        if scope == "erasures":
            return kept, articles, summary
        all_clicks, all_articles = _with_articles(kept, articles, posted)
        index = ArticleIndex(all_articles["article_id"], all_articles["url"])
        pages = [_table(page, index, context) for page in store.clicks(0, int(upto))]
    if pages:
        all_clicks = _with_clicks(all_clicks, pages)
        all_articles = _with_pages(all_articles, all_clicks["article_id"].cat.categories)
    added = {"clicks": len(all_clicks) - len(kept), "articles": len(all_articles) - len(articles)}
    return all_clicks, all_articles, summary | added


def _without_erased(clicks: pd.DataFrame, digests: set[str], store: Store) -> pd.DataFrame:
    codes, readers = factorize_text(clicks["reader_id"])
    erased = pd.Index(readers).isin(store.identify(digests, readers))
    kept = clicks[~erased[codes]].reset_index(drop=True)
    # Parquet keeps a column's whole dictionary: the id, and any other value that was only theirs.
    for column in kept.select_dtypes("category"):
        kept[column] = kept[column].cat.remove_unused_categories()
    return kept


def _with_clicks(clicks: pd.DataFrame, pages: Sequence[pd.DataFrame]) -> pd.DataFrame:
    joined = _joined([clicks, *pages])
    # A site may both export a click and post it, with slightly different times.
    repeated = joined.duplicated(["reader_id", "article_id"]) & (joined.index >= len(clicks))
    return joined[~repeated].sort_values("time", kind="stable", ignore_index=True)


def ids_by_url(rows: Sequence[StoredArticle]) -> dict[str, str]:
    """The id that each story had if it was read by URL before it was posted, and its own."""
    own = {plain_id(row["url"]): row["article_id"] for row in rows if row["url"]}
    return {url: article for url, article in own.items() if url != article and is_url(url)}


def _with_articles(
    clicks: pd.DataFrame, articles: pd.DataFrame, posted: Sequence[StoredArticle]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A story that the files know by its URL is the one that was posted under its own id."""
    articles, own_ids = _updated(articles, posted), ids_by_url(posted)
    replaced = articles["article_id"].isin(own_ids)
    if not replaced.any():
        return clicks, articles
    renamed = clicks["article_id"].map(lambda name: own_ids.get(name, name)).astype("category")
    return clicks.assign(article_id=renamed), articles[~replaced].reset_index(drop=True)


def _with_pages(articles: pd.DataFrame, clicked: pd.Index) -> pd.DataFrame:
    """A page that was read and never posted is described by its address, as in a log."""
    pages = list(filter(is_url, clicked.difference(articles["article_id"])))
    if not pages:
        return articles
    described = articles_at(pages, articles["category"].unique())
    return _filled(pd.concat([articles, described], ignore_index=True))


def _updated(articles: pd.DataFrame, stored: Sequence[StoredArticle]) -> pd.DataFrame:
    """What was posted wins. The service's own labels stay out, or the chain would learn them."""
    if not stored:
        return articles
    posted = article_table(stored).drop(columns="label").set_index("article_id")
    if "locality_source" in articles:
        posted["locality_source"] = posted["locality"].mask(posted["locality"].notna(), "")
    known = articles.set_index("article_id")
    order = known.index.append(posted.index.difference(known.index, sort=False))
    return _filled(posted.combine_first(known).reindex(order).reset_index())


def _filled(articles: pd.DataFrame) -> pd.DataFrame:
    for column in {"tags", "locality_source"} & set(articles):
        articles[column] = articles[column].fillna("").astype("str")
    return complete_articles(articles)


def _table(page: list[StoredClick], index: ArticleIndex, context: Sequence[str]) -> pd.DataFrame:
    text = {
        "reader_id": [click.reader_id for click in page],
        "article_id": [index.resolve(click.article_id) for click in page],
        **{name: [click.context.get(name, "") for click in page] for name in context},
    }
    used = {name: values for name, values in text.items() if any(values)}
    times = timestamps(np.array([click.time for click in page]))
    return pd.DataFrame(used, dtype="category").assign(time=times)


def _joined(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Text stays categorical throughout, since a log holds millions of rows."""

    def text(table: pd.DataFrame, column: str) -> pd.Categorical:
        values = table[column] if column in table else pd.Series("", table.index)
        codes, distinct = factorize_text(values)
        unique_codes, unique = pd.factorize(pd.array(distinct, dtype="str"))
        return pd.Categorical.from_codes(unique_codes[codes], unique)

    return pd.DataFrame(
        {
            column: pd.concat([table[column] for table in tables], ignore_index=True)
            if column == "time"
            else pd.api.types.union_categoricals([text(table, column) for table in tables])
            for column in dict.fromkeys(column for table in tables for column in table)
        }
    )
