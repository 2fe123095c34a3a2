"""RSS and Atom, and the archive of what has left a feed."""

import hashlib
import io
from pathlib import Path
from typing import Any
from urllib.parse import urljoin

import feedparser
import pandas as pd
from filelock import FileLock

from citydesk.data.urls import wordpress_id
from citydesk.errors import CitydeskError
from citydesk.files import write_atomically
from citydesk.ingest.markup import plain_text
from citydesk.ingest.summary import ArticleSummary

ARCHIVE_FOLDER = "feeds"
ARCHIVE_VERSION = 1


def parse_feed(content: bytes, name: str, summary: ArticleSummary, base: str = "") -> pd.DataFrame:
    """`base` is the feed's address, which completes relative links."""
    # Given bytes, feedparser would try them as a file name. We strip the markup ourselves.
    feed = feedparser.parse(io.BytesIO(content), sanitize_html=False, resolve_relative_uris=False)
    if not feed.get("version"):
        raise CitydeskError(
            f"{name} is not an RSS or Atom feed. "
            "Give the feed, often at /feed, or a WordPress site's /wp-json address."
        )
    fault = feed.get("bozo_exception")
    if isinstance(fault, feedparser.CharacterEncodingOverride):
        raise CitydeskError(f"{name} is not in the encoding that it declares. Save it as UTF-8.")
    if fault:
        summary.note([f"{name} is not well-formed, so articles may be missing ({fault})."])
    summary.add_file("Atom" if feed.version.startswith("atom") else "RSS", {})
    return pd.DataFrame([_article(entry, base) for entry in feed.entries])


def _article(entry: Any, base: str) -> dict[str, str]:
    terms = [plain_text(tag.get("label") or tag.get("term") or "") for tag in entry.get("tags", [])]
    # WordPress's export file is RSS too, with drafts, pages and images among the posts.
    is_post = entry.get("wp_post_type", "post") == "post"
    guid = entry.get("id", "")
    link = entry.get("feedburner_origlink") or entry.get("link", "")
    date = "published" if "published" in entry else "updated"
    parsed = dict.get(entry, f"{date}_parsed")
    return {
        "article_id": entry.get("wp_post_id") or wordpress_id(guid) or guid,
        "url": urljoin(base, link) if link.startswith("/") and not link.startswith("//") else link,
        "title": _text(entry.get("title_detail")),
        "subtitle": _text(entry.get("summary_detail")),
        "body": _text(next(iter(entry.get("content", [])), None)),
        "category": next(iter(terms), ""),
        "tags": "|".join(filter(None, terms)),
        "published_at": "{:04}-{:02}-{:02}T{:02}:{:02}:{:02}Z".format(*parsed)
        if parsed
        else dict.get(entry, date, ""),
        "status": entry.get("wp_status", "") if is_post else "unpublished",
    }


def _text(detail: Any) -> str:
    if not detail:
        return ""
    return plain_text(detail.value) if "html" in detail.type else detail.value


def merge_with_archive(articles: pd.DataFrame, path: Path) -> pd.DataFrame:
    """These articles, and all that this feed has held before."""
    earlier = _read_archive(path) if path.exists() else articles[:0]
    merged = pd.concat([earlier, articles]).drop_duplicates("article_id", keep="last")
    merged.attrs = {}
    return merged.sort_values("article_id", ignore_index=True)


def update_archive(articles: pd.DataFrame, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):  # the service and the pipeline both write it
        merged = merge_with_archive(articles, path)
        merged.attrs = {"version": ARCHIVE_VERSION}
        write_atomically(path, merged.to_parquet())


def archive_path(source: str, root: Path) -> Path:
    return root / ARCHIVE_FOLDER / f"{hashlib.sha256(source.encode()).hexdigest()[:16]}.parquet"


def _read_archive(path: Path) -> pd.DataFrame:
    try:
        archive = pd.read_parquet(path)
    except (ValueError, OSError):
        archive = pd.DataFrame()
    if archive.attrs.get("version") != ARCHIVE_VERSION:
        raise CitydeskError(
            f"{path}, the feed's earlier articles, is damaged or from a newer citydesk. "
            "Restore it, upgrade, or delete it to start again."
        )
    return archive
