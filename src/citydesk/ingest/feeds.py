"""RSS and Atom, and the archive of what has left a feed."""

import hashlib
import io
from pathlib import Path

import feedparser
import pandas as pd
from filelock import FileLock

from citydesk.data.tables import complete_articles
from citydesk.errors import CitydeskError
from citydesk.hashing import digest
from citydesk.ingest.archives import ARCHIVE_FOLDER, read_archive, write_archive
from citydesk.ingest.article_tables import with_readable_times
from citydesk.ingest.feed_entries import feed_articles, separate_extensions
from citydesk.ingest.formats.xml_text import xml_text
from citydesk.ingest.settings import SourceSettings
from citydesk.ingest.stories import as_known
from citydesk.ingest.summary import ArticleSummary

_archived: dict[Path, tuple[str, int]] = {}


def parse_feed(
    content: bytes,
    name: str,
    settings: SourceSettings,
    summary: ArticleSummary,
    base: str = "",
    charset: str | None = None,
) -> pd.DataFrame:
    """`base` is the feed's address, which completes relative links. `charset` is its server's."""
    encodings = [settings.article_encoding] * (settings.article_encoding != "utf-8")
    text = separate_extensions(xml_text(content, name, [*encodings, *filter(None, [charset])]))
    # Given bytes, feedparser would try them as a file name. We strip the markup ourselves.
    document = io.BytesIO(text.encode(errors="replace"))
    try:
        feed = feedparser.parse(document, sanitize_html=False, resolve_relative_uris=False)
    except (ValueError, OverflowError) as error:  # such as a reference to no character
        raise CitydeskError(f"{name} cannot be read ({error}). Mend the feed.") from None
    if not feed.get("version"):
        raise CitydeskError(
            f"{name} is not an RSS or Atom feed. "
            "Give the feed, often at /feed, or a WordPress site's /wp-json address."
        )
    if fault := feed.get("bozo_exception"):
        summary.note([f"{name} is not well-formed, so articles may be missing ({fault})."])
    summary.add_file("Atom" if feed.version.startswith("atom") else "RSS", {})
    rows = pd.DataFrame(feed_articles(feed.entries, base or feed.feed.get("link", "")))
    return with_readable_times(rows, "the feed", settings, summary)


def merge_with_archive(articles: pd.DataFrame, path: Path) -> pd.DataFrame:
    """These articles, and all that this feed has held before."""
    earlier = articles[:0]
    if path.exists():  # an older one has fewer columns
        earlier = complete_articles(read_archive(path, "the feed's earlier articles"))
    articles = as_known(articles, earlier)
    merged = pd.concat([earlier, articles]).drop_duplicates("article_id", keep="last")
    return merged.sort_values("article_id", ignore_index=True)


def update_archive(articles: pd.DataFrame, path: Path) -> None:
    """A poll that brings what the last one did leaves the file alone."""
    entries = digest(articles.to_csv())
    if path.exists() and _archived.get(path) == (entries, path.stat().st_mtime_ns):
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):  # the service and the pipeline both write it
        write_archive(merge_with_archive(articles, path), path)
        _archived[path] = entries, path.stat().st_mtime_ns


def archive_path(source: str, root: Path) -> Path:
    return root / ARCHIVE_FOLDER / f"{hashlib.sha256(source.encode()).hexdigest()[:16]}.parquet"
