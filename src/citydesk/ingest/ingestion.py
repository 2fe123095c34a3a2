"""From the settings to the two tables."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from citydesk.data.tables import complete_articles, timestamps
from citydesk.data.urls import is_url, parse_url
from citydesk.errors import CitydeskError
from citydesk.ingest import ebnerd, feeds, matching
from citydesk.ingest.admission import FEW_READERS, UnlistedPages
from citydesk.ingest.articles import ArticleList, load_articles
from citydesk.ingest.cleaning import as_clicks, clean
from citydesk.ingest.formats.table import shorten
from citydesk.ingest.page_views import ClickLogParser, PageViews
from citydesk.ingest.paths import ebnerd_files, find_files
from citydesk.ingest.settings import SourceSettings
from citydesk.ingest.stories import index_of, with_blanks_filled, with_stored
from citydesk.ingest.story_archive import StoryArchive
from citydesk.ingest.summary import ClickSummary

MIN_FOUND_SHARE = 0.05

_NO_ARTICLES = complete_articles(pd.DataFrame({"article_id": []}))
_REMEDIES = {
    "not a page view": "Export page views, or set data.columns.event to '' to keep every event.",
    matching.SECTION: "Set data.article_pattern to something in every article's URL.",
    FEW_READERS: "Name a table of articles or a WordPress site in data.articles.",
}


class IngestResult(NamedTuple):
    clicks: pd.DataFrame
    articles: pd.DataFrame
    summary: ClickSummary


def ingest(
    settings: SourceSettings,
    root: Path,
    stored: pd.DataFrame | None = None,
    *,
    inspecting: bool = False,
) -> IngestResult:
    """Read a project's data. Paths start at `root`, where what the source said is kept too.

    `stored` are the articles of the service's store, if that is to be trained on.
    An inspection keeps nothing. It alone quotes dropped rows, which name readers.
    """
    summary = ClickSummary(quotes_rows=inspecting)
    if settings.ebnerd:
        return _ingest_ebnerd(ebnerd_files(settings.ebnerd, root), stored, summary)
    return _ingest_files(settings, root, stored, summary, keep=not inspecting)


def _ingest_files(
    settings: SourceSettings,
    root: Path,
    stored: pd.DataFrame | None,
    summary: ClickSummary,
    keep: bool,
) -> IngestResult:
    if settings.synthetic:
        raise CitydeskError("No click log is named. Set data.clicks to a file, folder or glob.")
    files = find_files(settings.clicks, root) if settings.clicks else []
    log = ClickLogParser(files, settings, summary) if files else None
    newest = load_articles(settings.articles, settings, root) if settings.articles else None
    source = newest.with_archived() if newest else None
    feed = newest if newest and newest.archive else None
    is_wordpress = bool(source and settings.address and not feed)
    archive = StoryArchive(root, is_wordpress)
    listed = archive.recall(source.published) if source else _NO_ARTICLES
    drafts = source.unpublished if source else _NO_ARTICLES
    stories = with_stored(listed, stored, is_wordpress, drafts["article_id"], bool(feed))

    if feed:
        summary.clicks_add = "pages"
    if log:
        whole = stored is None
        clicks, articles = _read_log(log, stories, listed, source, feed, settings, whole, summary)
    else:
        clicks, articles = _no_log(), stories
        summary.article_source = source.summary if source else None
    # Last, so that refused files leave nothing behind.
    if keep:
        archive.update(listed)
        if feed and feed.archive:
            feeds.update_archive(feed.published, feed.archive)
    return IngestResult(clicks, articles, summary)


def _no_log() -> pd.DataFrame:
    ids = pd.Categorical(pd.array([], dtype="str"))
    times = timestamps(np.empty(0, np.int64))
    return pd.DataFrame({"reader_id": ids, "article_id": ids, "time": times})


def _read_log(
    log: ClickLogParser,
    stories: pd.DataFrame,
    listed: pd.DataFrame,
    source: ArticleList | None,
    feed: ArticleList | None,
    settings: SourceSettings,
    is_whole: bool,
    summary: ClickSummary,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The clicks that find a story, and the stories with those that the log adds."""
    views = log.read()
    if not source:
        summary.clicks_add = "pages" if _is_by_url(views) else "ids"
    drafts = source.unpublished if source else _NO_ARTICLES
    index, hidden = index_of(drafts, stories), {*drafts["article_id"]} - {*stories["article_id"]}
    views, metadata = matching.resolve_article_ids(
        views, log.article_metadata(), index, hidden, settings, summary
    )
    urls = matching.logged_urls(metadata)
    unlisted = _unlisted(clean(views, summary), stories, urls, source, summary)
    if summary.clicks_add == "nothing":
        clicks, articles = _finish(unlisted.drop_all(summary), summary), stories
        if not settings.address:  # a table may be out of date
            summary.missing_times = unlisted.missing_times()
    else:
        hosts, pattern = _hosts(listed) or unlisted.log_hosts(), settings.article_pattern
        views = unlisted.drop_all_but_stories(hosts, pattern, is_whole, summary)
        clicks, urls = _finish(views, summary), unlisted.public_urls(hosts)
        logged = matching.logged_articles(clicks, metadata, urls, listed, settings, summary)
        articles = with_blanks_filled(stories, logged)
        articles = matching.with_archive_dates(articles, clicks, feed and feed.published)
        articles = unlisted.with_admission_times(articles, summary.clicks_add)
    return clicks, articles


def _ingest_ebnerd(
    files: list[Path], stored: pd.DataFrame | None, summary: ClickSummary
) -> IngestResult:
    source = ebnerd.read_articles(files[0])
    stories = with_stored(source.published, stored)
    views = clean(ebnerd.read_histories(files[1:], summary), summary)
    unlisted = _unlisted(views, stories, {}, source, summary)
    return IngestResult(_finish(unlisted.drop_all(summary), summary), stories, summary)


def _is_by_url(views: PageViews) -> bool:
    articles = views.columns["article_id"]
    by_url = articles.mask([is_url(name) for name in articles.names.to_pylist()])
    return bool(2 * by_url.sum() > len(by_url))


def _unlisted(
    views: PageViews,
    stories: pd.DataFrame,
    urls: dict[str, str],
    source: ArticleList | None,
    summary: ClickSummary,
) -> UnlistedPages:
    """Refuses a log and an article list that do not belong together."""
    if not (clicks := len(views.time)):
        raise _no_clicks(summary)
    unlisted = UnlistedPages(views, stories, urls)
    if not source:
        return unlisted
    summary.article_source = source.summary
    summary.clicks_with_article = found = clicks - len(unlisted)
    summary.clicks_without_article = len(unlisted)
    if found >= MIN_FOUND_SHARE * clicks:
        return unlisted
    by_url = unlisted.is_by_url()
    if source.archive and by_url and (not (own := _hosts(stories)) or unlisted.log_hosts() <= own):
        summary.note(
            ["The feed holds only the newest articles. Older ones are known by their URL."]
        )
        return unlisted
    column = "url" if by_url and (stories["url"] != "").any() else "article_id"
    example = max(stories[column].head(100), default="", key=bool)
    lost = unlisted.most_read(any_address=summary.quotes_rows)
    raise CitydeskError(
        f"Only {found:,} of {clicks:,} clicks find their article: the log has "
        f"{repr(shorten(lost)) if lost else 'other addresses'}, and the articles have "
        f"{shorten(example)!r}.\n"
        "Give articles of the same site and days, with the id or the URL that the log uses."
    )


def _hosts(stories: pd.DataFrame) -> set[str]:
    return {parse_url(url).host for url in stories["url"] if is_url(url)} - {""}


def _finish(views: PageViews, summary: ClickSummary) -> pd.DataFrame:
    if not len(views.time):
        raise _no_clicks(summary)
    clicks = as_clicks(views)
    summary.count(clicks)
    return clicks


def _no_clicks(summary: ClickSummary) -> CitydeskError:
    if not summary.dropped:
        return CitydeskError("The click log is empty: it has no rows. Export it again.")
    reason, dropped = max(summary.dropped.items(), key=lambda item: item[1].rows)
    shown = (
        f", such as: {dropped.example}" if dropped.example else ". `citydesk inspect` shows one."
    )
    return CitydeskError(
        f"The log holds no clicks: {dropped.rows:,} of its {summary.rows_dropped:,} rows were "
        f"dropped as '{reason}'{shown}\n"
        + _REMEDIES.get(reason, "Export page views with a reader, a URL and a time in each row.")
    )
