"""Each page view finds its article."""

from pathlib import Path

import pandas as pd

from citydesk.data.article_index import ArticleIndex
from citydesk.data.tables import complete_articles
from citydesk.data.urls import canonical_url, is_url, plain_id
from citydesk.errors import CitydeskError
from citydesk.ingest.article_tables import with_publication_times
from citydesk.ingest.articles import ArticleList
from citydesk.ingest.formats.table import Origin, shorten
from citydesk.ingest.page_views import PageViews
from citydesk.ingest.pages import describe, find_sections, spelled_as
from citydesk.ingest.settings import SourceSettings
from citydesk.ingest.summary import ClickSummary

MIN_FOUND_SHARE = 0.05


def index_of(articles: pd.DataFrame | None) -> ArticleIndex:
    if articles is None:
        return ArticleIndex()
    return ArticleIndex(articles["article_id"].tolist(), articles["url"].tolist())


def resolve_article_ids(
    views: PageViews,
    metadata: pd.DataFrame,
    source: ArticleList | None,
    settings: SourceSettings,
    summary: ClickSummary,
) -> PageViews:
    """Every view gets its article's one id. Views of other pages go."""
    known = index_of(source and source.published)
    hidden = index_of(source and source.unpublished)
    views = views.with_articles([*map(plain_id, views.columns["article_id"].names.to_pylist())])
    names = views.columns["article_id"].names.to_pylist()
    urls = metadata["url"].dropna().to_dict() if "url" in metadata else {}
    found = [known.find(name) or known.find(urls.get(name, "")) for name in names]
    unknown = {name for name, article in zip(names, found, strict=True) if not article}
    sections = find_sections(list(filter(is_url, names)), settings.article_pattern)
    others = {
        "article not published": set(filter(hidden.find, unknown)),
        "home or section page": sections & unknown,
    }
    for reason, dropped in others.items():
        rows = views.columns["article_id"].mask([name in dropped for name in names])
        views = views.without(rows, reason, summary)
    return views.with_articles([new or name for new, name in zip(found, names, strict=True)])


def check_found(clicks: pd.DataFrame, source: ArticleList, summary: ClickSummary) -> None:
    """Refuse a log and an article list that do not belong together."""
    articles = source.published
    is_found = clicks["article_id"].isin(articles["article_id"])
    summary.clicks_with_article = found = int(is_found.sum())
    if found >= MIN_FOUND_SHARE * len(clicks):
        return
    lost = clicks["article_id"][~is_found].mode()[0]
    if source.archive and is_url(lost) and (articles.empty or index_of(articles).is_on_site(lost)):
        summary.note(
            ["The feed holds only the newest articles. Older ones are known by their URL."]
        )
        return
    column = "url" if is_url(lost) and (articles["url"] != "").any() else "article_id"
    example = max(articles[column].head(100), default="", key=bool)
    raise CitydeskError(
        f"Only {found:,} of {len(clicks):,} clicks find their article: the log has "
        f"{shorten(lost)!r}, and the articles have {shorten(example)!r}.\n"
        "Give articles of the same site and days, with the id or the URL that the log uses."
    )


def all_articles(
    clicks: pd.DataFrame,
    metadata: pd.DataFrame,
    source: ArticleList | None,
    settings: SourceSettings,
    summary: ClickSummary,
) -> pd.DataFrame:
    """The source's articles, then those that only the log and their URLs describe."""
    ids = clicks["article_id"].cat.categories
    if source:
        ids = ids[~ids.isin(source.published["article_id"])]
        ids = ids[[is_url(name) for name in ids]] if len(ids) else ids
    logged = metadata.reindex(ids)
    addresses = logged["url"].fillna(ids.to_series()) if "url" in logged else ids
    guessed = pd.DataFrame(
        [describe(canonical_url(url)) if is_url(url) else {} for url in addresses], index=ids
    )
    # A logged URL is one reader's, and its tracking parameters may name them.
    logged = logged.drop(columns="url", errors="ignore")
    rest = logged.combine_first(guessed).rename_axis("article_id").reset_index()
    rest = with_publication_times(rest, Origin(Path(str(settings.clicks))), settings, summary)
    rest = complete_articles(rest).assign(tags="")
    if not source:
        return rest
    rest["category"] = spelled_as(rest["category"], source.published["category"].unique())
    articles = pd.concat([source.published, rest], ignore_index=True)
    return articles.fillna(dict.fromkeys(articles.columns.drop(["published_at", "paywalled"]), ""))
