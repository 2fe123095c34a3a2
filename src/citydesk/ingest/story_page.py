"""What a story's own page says about it, in its JSON-LD and Open Graph tags."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import httpx
from lxml.html import HtmlElement

from citydesk.ingest.html_tree import linked, parse_html
from citydesk.ingest.links import absolute_link
from citydesk.ingest.markup import plain_text

JsonObject = dict[str, Any]

_ARTICLE_TYPE = re.compile(r"(?:Article|Posting|Report)$")  # schema.org's Article and its kinds
_NOINDEX = re.compile(r"(?:^|[,\s])(?:noindex|none)\s*(?:[,\s]|$)", re.IGNORECASE)
_PREVIEW_RULE = re.compile(r"max-[\w-]+\s*:\s*[\w-]+", re.IGNORECASE)  # max-image-preview: none
_FREE = {"true": True, "free": True, "false": False, "locked": False, "metered": False}


@dataclass(frozen=True)
class StoryPage:
    """Text that the page does not give is empty."""

    url: str  # its canonical address, or else where it was found
    title: str
    subtitle: str
    category: str
    published_at: str  # as it is written
    image: str
    paywalled: bool | None
    noindex: bool
    is_locked: bool  # it shows WordPress's form for a post's password


def parse_page(content: bytes, response: httpx.Response) -> StoryPage:
    tree, address = parse_html(content, response.charset_encoding), str(response.url)
    nodes = list(_json_ld(tree))
    story = _story(nodes)
    meta = _meta_tags(tree)

    def first(key: str, *tags: str) -> str:
        stated = [_text(story.get(key)), *(text for tag in tags for text in meta.get(tag, []))]
        return next(filter(None, map(plain_text, stated)), "")

    canonical = [
        *linked(tree, "canonical", address),
        response.links.get("canonical", {}).get("url", ""),
        *meta.get("og:url", []),
    ]
    images = [_image(story.get("image"), nodes), *meta.get("og:image", [])]
    robots = [*response.headers.get_list("X-Robots-Tag"), *meta.get("robots", [])]
    is_free = _FREE.get(first("isAccessibleForFree", "article:content_tier").lower().split("/")[-1])
    title = first("headline", "og:title") or plain_text(tree.findtext(".//title") or "")
    return StoryPage(
        url=_first_url(canonical, address) or address,
        title=_without_site_name(title, "".join(meta.get("og:site_name", [])[:1])),
        subtitle=first("description", "og:description", "description"),
        category=first("articleSection", "article:section"),
        published_at=first("datePublished", "article:published_time"),
        image=_first_url(images, address),
        paywalled=None if is_free is None else not is_free,
        noindex=any(_NOINDEX.search(_PREVIEW_RULE.sub("", rule)) for rule in robots),
        is_locked=any("post-password-form" in form.get("class", "") for form in tree.iter("form")),
    )


def _meta_tags(tree: HtmlElement) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for tag in tree.iter("meta"):
        name = tag.get("property") or tag.get("name") or ""
        found.setdefault(name.strip().lower(), []).append(tag.get("content", ""))
    return found


def _json_ld(tree: HtmlElement) -> Iterator[JsonObject]:
    """What the page is about. The stories that it only lists or links to lie deeper."""
    for script in tree.iter("script"):
        if script.get("type", "").strip().lower().startswith("application/ld+json"):
            text = re.sub(r"^[^{\[]*(?:\[CDATA\[[^{\[]*)?", "", script.text or "")
            with suppress(ValueError, RecursionError):
                for top in _objects(json.JSONDecoder(strict=False).raw_decode(text)[0]):
                    for node in (top, *_objects(top.get("@graph"))):
                        yield from (node, *_objects(node.get("mainEntity")))


def _story(nodes: list[JsonObject]) -> JsonObject:
    """A plain WebPage is none, though it may have a date: so has the page about the newsroom."""
    for node in nodes:
        if any(_ARTICLE_TYPE.search(str(kind)) for kind in _as_list(node.get("@type"))):
            return node
    return {}


def _image(value: object, nodes: list[JsonObject]) -> str:
    """An address, an ImageObject, a reference to one, or a list of these."""
    image = next(iter(_as_list(value)), None)
    if not isinstance(image, dict):
        return _text(image)
    named = [node for node in nodes if "@id" in image and node.get("@id") == image["@id"]]
    stated = (_text(node.get("url") or node.get("contentUrl")) for node in (image, *named))
    return next(filter(None, stated), "")


def _first_url(references: list[str], base: str) -> str:
    return next(filter(None, (absolute_link(reference, base) for reference in references)), "")


def _without_site_name(title: str, site: str) -> str:
    return re.sub(rf" [-|–—·»] {re.escape(site)}$", "", title) if site else title


def _text(value: object) -> str:
    first = next(iter(_as_list(value)), None)
    plain = first.get("@value", first.get("name")) if isinstance(first, dict) else first
    return str(plain) if isinstance(plain, str | bool) else ""


def _objects(value: object) -> list[JsonObject]:
    return [item for item in _as_list(value) if isinstance(item, dict)]


def _as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]
