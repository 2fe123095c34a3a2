"""From the settings to the two tables."""

from pathlib import Path
from typing import NamedTuple

import pandas as pd

from citydesk.data.urls import is_url
from citydesk.errors import CitydeskError
from citydesk.ingest import ebnerd, feeds
from citydesk.ingest.articles import ArticleList, load_articles
from citydesk.ingest.cleaning import as_clicks, clean
from citydesk.ingest.matching import all_articles, check_found, resolve_article_ids
from citydesk.ingest.page_views import ClickLogParser, PageViews
from citydesk.ingest.paths import ebnerd_files, find_files
from citydesk.ingest.settings import SourceSettings
from citydesk.ingest.summary import ClickSummary

_REMEDIES = {
    "not a page view": "Export page views, or set data.columns.event to '' to keep every event.",
    "home or section page": "Set data.article_pattern to something in every article's URL.",
}


class IngestResult(NamedTuple):
    clicks: pd.DataFrame
    articles: pd.DataFrame
    summary: ClickSummary


def ingest(settings: SourceSettings, root: Path, *, inspecting: bool = False) -> IngestResult:
    """Read a project's data. Paths start at `root`, where a feed's articles are kept too.

    An inspection keeps nothing. It alone quotes dropped rows, which name readers.
    """
    if settings.ebnerd:
        ingested = _ingest_ebnerd(ebnerd_files(settings.ebnerd, root))
    else:
        ingested = _ingest_files(settings, root, keep_feed=not inspecting)
    if not inspecting:
        for dropped in ingested.summary.dropped.values():
            dropped.example = ""
    return ingested


def _ingest_files(settings: SourceSettings, root: Path, keep_feed: bool) -> IngestResult:
    if not settings.clicks:
        raise CitydeskError("No click log is named. Set data.clicks to a file, folder or glob.")
    summary = ClickSummary()
    log = ClickLogParser(find_files(settings.clicks, root), settings, summary)
    newest = load_articles(settings.articles, settings, root) if settings.articles else None
    source = newest.with_archived() if newest else None
    views, metadata = log.read(), log.article_metadata()
    views = resolve_article_ids(views, metadata, source, settings, summary)
    clicks = _finish(clean(views, summary), source, summary)
    if source:
        summary.clicks_add = "pages" if source.archive else "nothing"
    else:
        by_url = clicks["article_id"].map(is_url).astype(bool).mean() > 0.5
        summary.clicks_add = "pages" if by_url else "ids"
    articles = all_articles(clicks, metadata, source, settings, summary)
    if keep_feed and newest and newest.archive:
        # Last, so that refused files leave nothing behind.
        feeds.update_archive(newest.published, newest.archive)
    return IngestResult(clicks, articles, summary)


def _ingest_ebnerd(files: list[Path]) -> IngestResult:
    summary = ClickSummary()
    source = ebnerd.read_articles(files[0])
    clicks = _finish(clean(ebnerd.read_histories(files[1:], summary), summary), source, summary)
    return IngestResult(clicks, source.published, summary)


def _finish(views: PageViews, source: ArticleList | None, summary: ClickSummary) -> pd.DataFrame:
    if not len(views.time):
        raise _no_clicks(summary)
    clicks = as_clicks(views)
    summary.count(clicks)
    if source:
        summary.article_source = source.summary
        check_found(clicks, source, summary)
    return clicks


def _no_clicks(summary: ClickSummary) -> CitydeskError:
    if not summary.dropped:
        return CitydeskError("The click log is empty: it has no rows. Export it again.")
    reason, dropped = max(summary.dropped.items(), key=lambda item: item[1].rows)
    return CitydeskError(
        f"The log holds no clicks: {dropped.rows:,} of its {summary.rows_dropped:,} rows were "
        f"dropped as '{reason}', such as: {dropped.example}\n"
        + _REMEDIES.get(reason, "Export page views with a reader, a URL and a time in each row.")
    )
