"""What an item of RSS, Atom or WordPress's export file says about its article."""

import re
from collections.abc import Iterator
from typing import Any

from citydesk.data.urls import is_url, wordpress_id
from citydesk.ingest import access
from citydesk.ingest.formats.table import name_key
from citydesk.ingest.layouts import name_keys
from citydesk.ingest.links import absolute_link
from citydesk.ingest.markup import first_image, plain_if_html, plain_text
from citydesk.ingest.wordpress_categories import is_uncategorized

_MEDIA_PREFIX = re.compile(r"""xmlns:(\w+)\s*=\s*["']http://search\.yahoo\.com/mrss""")
_ASIDE = "_aside"
_FEATURED_IMAGE = re.compile(
    r"<wp:meta_key>(?:<!\[CDATA\[)?_thumbnail_id(?:\]\]>)?</wp:meta_key>\s*"
    r"<wp:meta_value>(?:<!\[CDATA\[)?(\d+)(?:\]\]>)?</wp:meta_value>"
)
_KEYWORD_FIELDS = ("media_keywords", "itunes_keywords", "keywords", "tags")
# A term's scheme, or its domain in RSS, says what kind of term it is.
_SECTION_SCHEME = re.compile(r"categor|section", re.IGNORECASE)
_TAG_SCHEME = re.compile(r"(?<![a-z])(?:tags?|keywords?|topics?)(?![a-z])", re.IGNORECASE)
_OTHER_SCHEME = re.compile(r"#kind$|^(?:post_format|post_translations|language|author)$")
_HOST = re.compile(r"^https?://[^/]*")
_PICTURE = re.compile(r"\.(?:jpe?g|png|gif|webp|avif)(?:$|[?#])", re.IGNORECASE)
_NO_PICTURE = re.compile(r"\.(?:mp[34]|m4[av]|m3u8|mov|webm|ogg|pdf)(?:$|[?#])", re.IGNORECASE)
_PAYWALL_KEYS = name_keys((*access.PAYWALL_NAMES, *access.TIER_NAMES))


def separate_extensions(text: str) -> str:
    """Rename the elements that feedparser would mix up with an article's own.

    It takes a photo's caption and keywords for the story's, and keeps one field of WordPress's.
    """
    prefixes = "|".join({"media", "itunes", *_MEDIA_PREFIX.findall(text)[:5]})
    described = "title|subtitle|description|summary|keywords|category"
    foreign = rf"(</?(?:(?:{prefixes}):(?:{described})|keywords|tags))(?=[\s/>])"
    text = re.sub(foreign, rf"\1{_ASIDE}", text)
    return _FEATURED_IMAGE.sub(r"<wp:thumbnail_id>\1</wp:thumbnail_id>", text)


def feed_articles(entries: list[Any], base: str) -> list[dict[str, object]]:
    """`base` completes relative links."""
    attachments = {e.get("wp_post_id"): e.get("wp_attachment_url", "") for e in entries}
    return [
        _article(entry, base, attachments.get(entry.get("wp_thumbnail_id", ""), ""))
        for entry in entries
    ]


def _article(entry: Any, base: str, featured_image: str) -> dict[str, object]:
    guid, link = entry.get("id", ""), entry.get("feedburner_origlink") or entry.get("link", "")
    if link == guid and not is_url(guid):  # a guid stands in for a missing link
        link = ""
    url = absolute_link(link, base) or link
    summary, content = entry.get("summary_detail"), next(iter(entry.get("content", [])), None)
    markup = [detail.value for detail in (content, summary) if detail]
    images = (absolute_link(i, url or base) for i in _images(entry, featured_image, markup))
    subtitle = _text(summary) or plain_text(_field(entry, "excerpt_encoded"))
    # WordPress's export file is RSS too, with drafts, pages and images among the posts.
    is_post = entry.get("wp_post_type", "post") == "post"
    is_locked = entry.get("wp_post_password") or any(map(access.asks_for_password, markup))
    return {
        "article_id": entry.get("wp_post_id") or wordpress_id(guid) or guid,
        "url": url,
        "title": _text(entry.get("title_detail")),
        "subtitle": subtitle,
        "body": _text(content) or subtitle,
        **_category_and_tags(entry),
        "image": next(filter(None, images), ""),
        "paywalled": _is_paywalled(entry),
        "published_at": _date(entry),
        "status": entry.get("wp_status", "") if is_post and not is_locked else "unpublished",
    }


def _field(entry: Any, name: str) -> str:
    """For an unknown element that has attributes, feedparser keeps those and not the text."""
    value = dict.get(entry, name)
    return value if isinstance(value, str) else ""


def _date(entry: Any) -> str:
    gmt = _field(entry, "wp_post_date_gmt")
    others = (_field(entry, name) for name in ("wp_post_date", "created", "updated"))
    return _field(entry, "published") or (gmt and f"{gmt}Z") or next(filter(None, others), "")


def _text(detail: Any) -> str:
    if not detail:
        return ""
    return plain_text(detail.value) if "html" in detail.type else plain_if_html(detail.value)


def _category_and_tags(entry: Any) -> dict[str, str]:
    terms = [
        (name, _HOST.sub("", tag.get("scheme") or ""))
        for tag in entry.get("tags", [])
        if (name := plain_text(tag.get("label") or tag.get("term") or ""))
        and not is_uncategorized(name)
        and not _OTHER_SCHEME.search(tag.get("scheme") or "")
    ]
    # In WordPress's export file, any other domain is a taxonomy of a theme's or a plugin's.
    categories = [name for name, scheme in terms if _SECTION_SCHEME.search(scheme)] + [
        name
        for name, scheme in terms
        if not (scheme if "wp_post_id" in entry else _TAG_SCHEME.search(scheme))
    ]
    keywords = ",".join(_field(entry, name + _ASIDE) for name in _KEYWORD_FIELDS).split(",")
    tags = dict.fromkeys([*(name for name, _ in terms), *map(plain_text, keywords)])
    return {"category": next(iter(categories), ""), "tags": "|".join(filter(None, tags))}


def _images(entry: Any, featured_image: str, markup: list[str]) -> Iterator[str]:
    """The best first."""
    yield featured_image
    for media in entry.get("media_content", []):
        kind, url = media.get("medium") or media.get("type"), media.get("url", "")
        is_picture = kind.startswith("image") if kind else not _NO_PICTURE.search(url)
        if is_picture and "gravatar.com/" not in url:  # WordPress.com lists the author's first
            yield url
    yield from (thumbnail.get("url", "") for thumbnail in entry.get("media_thumbnail", []))
    for link in entry.get("links", []):
        url, kind = link.get("href", ""), link.get("type", "")
        if link.get("rel") == "enclosure" and (kind.startswith("image") or _PICTURE.search(url)):
            yield url
    yield from map(first_image, markup)
    yield entry.get("image", {}).get("href", "")  # a podcast's cover


def _is_paywalled(entry: Any) -> bool | None:
    """No standard says it, so publishers add an element: <premium>, <x:isAccessibleForFree>."""
    for element in entry:
        for name in (element, element.partition("_")[2]):
            if name_key(name) in _PAYWALL_KEYS:
                return access.is_paywalled(name, _field(entry, element))
    return None
