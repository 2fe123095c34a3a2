"""Each page view finds its article."""

from pathlib import Path

import numpy as np
import pandas as pd

from citydesk.data.article_index import ArticleIndex
from citydesk.data.tables import NEVER, factorize_text, microseconds, timestamps
from citydesk.data.urls import as_link, canonical_url, exact_url, is_placeholder, is_url
from citydesk.ingest.article_tables import with_publication_times
from citydesk.ingest.formats.table import Origin
from citydesk.ingest.log_pages import name_pages
from citydesk.ingest.page_views import PageViews
from citydesk.ingest.pages import archive_dates, describe, find_sections, spelled_as
from citydesk.ingest.settings import SourceSettings
from citydesk.ingest.summary import ClickSummary

SECTION = "home or section page"


def resolve_article_ids(
    views: PageViews,
    metadata: pd.DataFrame,
    index: ArticleIndex,
    drafts: set[str],
    settings: SourceSettings,
    summary: ClickSummary,
) -> tuple[PageViews, pd.DataFrame]:
    """Every view, and what the log says of it, gets its article's one id. Other pages go."""

    def spelling(name: str) -> str:
        return name if name in index or not is_url(name) else as_link(exact_url(name))

    views = views.with_articles([*map(spelling, views.columns["article_id"].names.to_pylist())])
    metadata = metadata.groupby(metadata.index.map(spelling), sort=False).first()
    column = views.columns["article_id"]
    names = column.names.to_pylist()
    urls = metadata["url"].dropna().to_dict() if "url" in metadata else {}
    ids = {name: index.find(name) or index.find(urls.get(name, "")) for name in names}
    counts = dict(zip(names, np.bincount(column.codes, minlength=len(names)).tolist(), strict=True))
    counts = {name: count for name, count in counts.items() if is_url(name)}
    unknown = [name for name in counts if not ids[name]]
    if summary.clicks_add == "nothing":
        sections = find_sections([*{canonical_url(n) for n in counts}], settings.article_pattern)
        pages = {name: name for name in unknown if canonical_url(name) not in sections}
    else:
        pages = name_pages(counts, unknown, settings.article_pattern) if unknown else {}
        # A known story's id may be the canonical form of more addresses than its own.
        pages |= {name: exact_url(name) for name, page in pages.items() if page in index}
    others = {
        "article not published": {name for name in names if ids[name] in drafts},
        SECTION: set(unknown) - pages.keys(),
        "placeholder for an id": {name for name in names if not ids[name] and is_placeholder(name)},
    }
    for reason, dropped in others.items():
        views = views.without(views.of_articles(dropped), reason, summary)
    stories = {name: ids[name] or pages.get(name, name) for name in names}
    metadata = metadata.groupby(metadata.index.map(stories), sort=False).first()
    return views.with_articles(list(stories.values())), metadata


def logged_urls(metadata: pd.DataFrame) -> dict[str, str]:
    """The page that the log gives beside each bare id, without one reader's parameters."""
    urls = metadata["url"].dropna().items() if "url" in metadata else ()
    return {str(name): canonical_url(url) for name, url in urls if is_url(url)}


def logged_articles(
    clicks: pd.DataFrame,
    metadata: pd.DataFrame,
    urls: dict[str, str],
    listed: pd.DataFrame,
    settings: SourceSettings,
    summary: ClickSummary,
) -> pd.DataFrame:
    """The articles that the source lacks, as the log and their addresses describe them."""
    ids = clicks["article_id"].cat.categories
    ids = ids[~ids.isin(listed["article_id"])]
    pages = [name if is_url(name) else urls.get(name) for name in ids]
    guessed = pd.DataFrame([describe(page) if page else {} for page in pages], index=ids)
    logged = metadata.reindex(ids).drop(columns="url", errors="ignore")
    rest = logged.combine_first(guessed).reindex(ids).rename_axis("article_id").reset_index()
    rest = with_publication_times(rest, Origin(Path(str(settings.clicks))), settings, summary)
    if "category" in rest:
        rest["category"] = spelled_as(rest["category"].fillna(""), listed["category"].unique())
    return rest.assign(tags="")


def with_archive_dates(
    articles: pd.DataFrame, clicks: pd.DataFrame, feed: pd.DataFrame | None
) -> pd.DataFrame:
    """An undated page is as old as its first click, unless its address or the feed says older."""
    ids, published = articles["article_id"], microseconds(articles["published_at"])
    undated = (published == NEVER) & np.array([is_url(name) for name in ids], bool)
    if not undated.any():
        return articles
    codes, names = factorize_text(clicks["article_id"])
    earliest = pd.Series(microseconds(clicks["time"])).groupby(codes).min().set_axis(names)
    first = earliest.reindex(ids, fill_value=-NEVER).to_numpy()
    published[undated] = archive_dates(ids[undated], first[undated])
    if feed is not None:
        # A feed with most of the stories first read since its oldest would have any new one.
        oldest, in_feed = (
            microseconds(feed["published_at"]).min(initial=NEVER),
            ids.isin(feed["article_id"]),
        )
        lacking = undated & (published == NEVER) & (first > oldest) & ~in_feed.to_numpy()
        if lacking.sum() < (in_feed & (first > oldest)).sum():
            published[lacking] = oldest - 1
    return articles.assign(published_at=timestamps(published))
