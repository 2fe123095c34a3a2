"""RSS and Atom, and the archive of what has left a feed."""

import hashlib
import io
from pathlib import Path

import feedparser
import pandas as pd
from filelock import FileLock

from citydesk.data.tables import complete_articles
from citydesk.errors import CitydeskError
from citydesk.files import write_atomically
from citydesk.hashing import digest
from citydesk.ingest.article_tables import with_publication_times
from citydesk.ingest.feed_entries import feed_articles, separate_extensions
from citydesk.ingest.formats.table import Origin
from citydesk.ingest.formats.xml_text import xml_text
from citydesk.ingest.settings import SourceSettings
from citydesk.ingest.stories import as_known
from citydesk.ingest.summary import ArticleSummary

ARCHIVE_FOLDER = "feeds"
ARCHIVE_VERSION = 1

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
    # One odd date in a feed is nothing that the user can correct, so it is only noted.
    lenient = settings.model_copy(update={"skip_unreadable_times": True})
    return with_publication_times(rows, Origin(Path("the feed")), lenient, summary)


def merge_with_archive(articles: pd.DataFrame, path: Path) -> pd.DataFrame:
    """These articles, and all that this feed has held before."""
    earlier = _read_archive(path) if path.exists() else articles[:0]
    articles = as_known(articles, earlier)
    merged = pd.concat([earlier, articles]).drop_duplicates("article_id", keep="last")
    merged.attrs = {}
    return merged.sort_values("article_id", ignore_index=True)


def update_archive(articles: pd.DataFrame, path: Path) -> None:
    """A poll that brings what the last one did leaves the file alone."""
    entries = digest(articles.to_csv())
    if path.exists() and _archived.get(path) == (entries, path.stat().st_mtime_ns):
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):  # the service and the pipeline both write it
        merged = merge_with_archive(articles, path)
        merged.attrs = {"version": ARCHIVE_VERSION}
        write_atomically(path, merged.to_parquet())
        _archived[path] = entries, path.stat().st_mtime_ns


def archive_path(source: str, root: Path) -> Path:
    return root / ARCHIVE_FOLDER / f"{hashlib.sha256(source.encode()).hexdigest()[:16]}.parquet"


def _read_archive(path: Path) -> pd.DataFrame:
    try:
        archive = pd.read_parquet(path)
    except ValueError, OSError:
        archive = pd.DataFrame()
    if archive.attrs.get("version") != ARCHIVE_VERSION:
        raise CitydeskError(
            f"{path}, the feed's earlier articles, is damaged or from a newer citydesk. "
            "Restore it, upgrade, or delete it to start again."
        )
    return complete_articles(archive)  # older ones have fewer columns
