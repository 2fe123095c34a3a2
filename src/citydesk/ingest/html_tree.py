"""A web page as a tree of tags."""

from contextlib import suppress

import lxml.etree
import lxml.html

from citydesk.ingest.links import absolute_link


def parse_html(content: bytes, encoding: str | None = None) -> lxml.html.HtmlElement:
    """Without an encoding it is UTF-8 if it can be, and else what the page itself declares."""
    parser = lxml.html.HTMLParser()
    with suppress(UnicodeError, LookupError):
        content = content.decode(encoding or "utf-8").encode()
        parser = lxml.html.HTMLParser(encoding="utf-8")
    tree = lxml.etree.fromstring(content, parser)
    return lxml.html.Element("html") if tree is None else tree


def linked(tree: lxml.html.HtmlElement, relation: str, base: str) -> list[str]:
    """The absolute addresses of the <link> tags with this relation."""
    tags = [tag for tag in tree.iter("link") if relation in tag.get("rel", "").lower().split()]
    return list(filter(None, (absolute_link(tag.get("href", ""), base) for tag in tags)))
