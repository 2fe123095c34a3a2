"""Articles from a table, a feed or a WordPress site, as one frame."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from citydesk.data.tables import ARTICLE_COLUMNS, complete_articles, is_unpublished
from citydesk.data.urls import distinct_ids
from citydesk.errors import CitydeskError
from citydesk.ingest import feeds, web, wordpress
from citydesk.ingest.article_tables import read_table, with_readable_times
from citydesk.ingest.formats.detection import is_markup
from citydesk.ingest.formats.table import EmptyFileError, explain_read_errors, open_bytes
from citydesk.ingest.links import has_other_scheme
from citydesk.ingest.paths import find_files, is_address
from citydesk.ingest.settings import SourceSettings
from citydesk.ingest.summary import ArticleSummary
from citydesk.ingest.wordpress import WordPressApi

_DEFAULTS = SourceSettings()
_Posts = Callable[[WordPressApi], pd.DataFrame]


class ArticleList(NamedTuple):
    published: pd.DataFrame
    unpublished: pd.DataFrame
    summary: ArticleSummary
    archive: Path | None = None  # None unless the source is a feed

    def with_archived(self) -> ArticleList:
        """A feed holds only the newest articles, so the project keeps all that it has seen."""
        if not self.archive:
            return self
        articles = feeds.merge_with_archive(self.published, self.archive)
        articles = articles[~articles["article_id"].isin(self.unpublished["article_id"])]
        self.summary.articles = len(articles)
        self.summary.span(articles["published_at"])
        return self._replace(published=articles.reset_index(drop=True))


def read_articles(source: str | Path, settings: SourceSettings = _DEFAULTS) -> pd.DataFrame:
    """The published articles of a file, folder, glob or address."""
    return load_articles(str(source), settings, Path()).published


def poll_articles(
    source: str,
    root: Path | None = None,
    settings: SourceSettings = _DEFAULTS,
    since: int | None = None,
) -> pd.DataFrame:
    """The newest articles with their status, in only the columns that the source fills.

    From WordPress, these include all that changed after the time `since`.
    With a project's `root`, a feed's articles are also kept for the next training.
    """
    found = load_articles(source, settings, root or Path(), lambda site: site.latest_posts(since))
    if root and found.archive:
        feeds.update_archive(found.published, found.archive)
    by_status = {"published": found.published, "unpublished": found.unpublished}
    articles = pd.concat(
        [rows.assign(status=status) for status, rows in by_status.items()], ignore_index=True
    )
    filled = (articles.notna() & (articles.astype("str") != "")).any()
    return articles.loc[:, filled | articles.columns.isin(["article_id", "url"])]


def load_articles(
    source: str, settings: SourceSettings, root: Path, posts: _Posts = WordPressApi.all_posts
) -> ArticleList:
    summary = ArticleSummary()
    if is_address(source):
        parts = [_read_address(source, settings, summary, posts)]
    else:
        parts = _read_files(find_files(source, root), settings, summary)
    rows = pd.concat(parts, ignore_index=True)
    typed = ["published_at", "paywalled"]
    names = dict.fromkeys([*ARTICLE_COLUMNS, "tags", "status", *rows.columns])
    text = [name for name in names if name not in typed]
    rows = rows.reindex(columns=[*text, *typed])
    rows[text] = rows[text].astype("str").fillna("")
    rows["url"] = rows["url"].mask(rows["url"].map(has_other_scheme).astype(bool), "")
    is_feed = summary.format.startswith(("RSS", "Atom"))
    return _clean_articles(rows, summary, feeds.archive_path(source, root) if is_feed else None)


def _read_files(
    files: list[Path], settings: SourceSettings, summary: ArticleSummary
) -> list[pd.DataFrame]:
    parts = []
    for file in files:
        with suppress(EmptyFileError):  # as parts of an export may be
            parts.append(_read_file(file, settings, summary))
    if not parts:
        raise EmptyFileError(files[0])
    return parts


def _read_file(path: Path, settings: SourceSettings, summary: ArticleSummary) -> pd.DataFrame:
    with explain_read_errors(path, settings.article_encoding, "data.article_encoding"):
        if not is_markup(path):
            return read_table(path, settings, summary)
        with open_bytes(path) as (stream, _):
            content = stream.read(web.MAX_FEED_BYTES + 1)
    if len(content) > web.MAX_FEED_BYTES:
        raise web.too_big_error(path.name)
    return feeds.parse_feed(content, path.name, settings, summary)


def _read_address(
    address: str, settings: SourceSettings, summary: ArticleSummary, posts: _Posts
) -> pd.DataFrame:
    with web.connect() as client:
        if not wordpress.is_api(address):
            content, response = web.fetch(client, address)
            if not (api := wordpress.linked_api(content, response)):
                name, base = web.redact_url(address), web.redact_url(response.url)
                charset = response.charset_encoding
                return feeds.parse_feed(content, name, settings, summary, base, charset)
            address = api
        summary.add_file("WordPress", {})
        rows = posts(WordPressApi(client, address, summary))
    in_utc = settings.model_copy(update={"timezone": "UTC"})  # as WordPress gives them
    return with_readable_times(rows, "the site", in_utc, summary)


def _unify_spellings(articles: pd.DataFrame) -> None:
    """'Sport' and 'sport' are one category, and 'é' is one letter however it was typed."""
    for column in ("title", "subtitle", "body", "category", "subcategory", "tags"):
        articles[column] = articles[column].str.normalize("NFC").str.replace("\xa0", " ")
    for column in ("category", "subcategory"):
        rarest_first = articles[column].value_counts(sort=False).sort_values(kind="stable").index
        usual = {name.casefold(): name for name in rarest_first}
        articles[column] = articles[column].str.casefold().map(usual).astype("str")


def _clean_articles(
    rows: pd.DataFrame, summary: ArticleSummary, archive: Path | None
) -> ArticleList:
    names = rows["article_id"].where(rows["article_id"] != "", rows["url"])
    rows["article_id"] = pd.array(distinct_ids(names.tolist()), dtype="str")
    rows["url"] = rows["url"].where((rows["url"] != "") | (names == rows["article_id"]), names)

    def drop(flags: pd.Series, reason: str) -> pd.DataFrame:
        cells = rows.loc[flags, ["article_id", "status", "title", "url"]].head(1).to_numpy().ravel()
        summary.drop(reason, flags.sum(), ", ".join(filter(None, cells)) or "an empty line")
        return rows[~flags]

    rows = drop(rows["article_id"] == "", "no id or URL")
    rows = drop(rows.duplicated("article_id", keep="last"), "listed again later")
    is_hidden = rows["status"].map(is_unpublished).astype(bool)
    unpublished = rows.loc[is_hidden, ["article_id", "url"]]
    published = complete_articles(drop(is_hidden, "not published").drop(columns="status"))
    _unify_spellings(published)
    if published.empty and not archive:
        raise CitydeskError(
            f"The {summary.format} holds no published article with an id or a URL. "
            "Export it again, or leave it out."
        )
    return ArticleList(published, unpublished, summary.count(published), archive)
