"""How a file would be read, whether it holds clicks or articles. Nothing is written."""

from contextlib import suppress
from pathlib import Path

from citydesk.ingest.articles import load_articles
from citydesk.ingest.formats.detection import is_markup, open_table
from citydesk.ingest.formats.table import EmptyFileError, explain_read_errors
from citydesk.ingest.ingestion import ingest
from citydesk.ingest.layouts import ARTICLE_NAMES, CLICK_NAMES, READER_NAMES, TOTAL_NAMES, name_keys
from citydesk.ingest.paths import find_files, is_address
from citydesk.ingest.settings import SourceSettings
from citydesk.ingest.summary import ArticleSummary, ClickSummary

_OF_ARTICLES = name_keys(
    ("title", "headline", "title.rendered", "post_title", "category", "section")
)
_ONLY_OF_ARTICLES = name_keys(("locality", "published_at", "published", "body", "post_date"))


def inspect(
    source: str | None, articles: str | None, settings: SourceSettings
) -> ClickSummary | ArticleSummary:
    """`source` is a log, an article source or EB-NeRD. With `articles`, it is a log."""
    if source and not articles and _holds_articles(source, settings):
        source, articles = None, source
    if not source:
        return load_articles(str(articles), settings, Path()).summary
    named = {"clicks": source, "articles": articles, "ebnerd": None}
    if _is_ebnerd(source):
        named = {"clicks": None, "articles": None, "ebnerd": source}
    return ingest(settings.model_copy(update=named), Path(), inspecting=True).summary


def _is_ebnerd(source: str) -> bool:
    return any(Path(source).glob("**/train/history.parquet"))


def _holds_articles(source: str, settings: SourceSettings) -> bool:
    if is_address(source):
        return True
    if _is_ebnerd(source):
        return False
    # Until we know the kind of file, either setting may be the one that names its encoding.
    encoding = settings.article_encoding if settings.encoding == "utf-8" else settings.encoding
    setting = "data.encoding (data.article_encoding for articles)"
    names: frozenset[str] = frozenset()
    for file in find_files(source, Path()):
        with suppress(EmptyFileError), explain_read_errors(file, encoding, setting):
            if is_markup(file):
                return True
            names = name_keys(open_table(file, CLICK_NAMES | ARTICLE_NAMES, encoding).columns)
            break
    if names & (READER_NAMES | name_keys(settings.columns.values())):
        return False
    of_articles = _OF_ARTICLES | name_keys(settings.article_columns.values())
    return bool(names & _ONLY_OF_ARTICLES or (names & of_articles and not names & TOTAL_NAMES))
