"""HTML as plain text, and the image that it shows."""

import html
import re
from html.parser import HTMLParser

from citydesk.ingest.links import has_other_scheme

_HIDDEN = ("script", "style", "template", "figcaption")
_INLINE = re.compile(
    "a|abbr|b|bdi|cite|code|del|em|font|i|ins|mark|q|s|small|span|strong|sub|sup|time|u|wbr"
)
_TAG = re.compile(
    r"</[a-z]\w*>|<!--|<(?:a|b|br|div|em|hr|i|img|p|span|strong|wbr)(?:\s+[\w-]+=|\s*/?>)",
    re.IGNORECASE,
)
# As in "Fish&notes", which a browser would show as "Fish¬es".
_BARE_AMPERSAND = re.compile(r"&(?!#\d{1,7}\b|#[xX][0-9a-fA-F]{1,6}\b|\w{1,32};)")
_DECORATION = re.compile(
    r"emoji|smiley|smilies|gravatar|\bavatar\b|\b(?:pixel|spacer|blank|1x1)\.|feedburner\.com/~",
    re.IGNORECASE,
)
_MIN_IMAGE_PIXELS = 50

_Attributes = list[tuple[str, str | None]]


class _TextParser(HTMLParser):
    def __init__(self, markup: str) -> None:
        super().__init__()
        self.parts: list[str] = []
        self.images: list[dict[str, str]] = []
        self._hidden_by: str | None = None
        # The parser asserts on unknown <![sections.
        self.feed(_BARE_AMPERSAND.sub("&amp;", markup).replace("<![", "<! ["))
        self.close()

    def handle_starttag(self, tag: str, attrs: _Attributes) -> None:
        if tag in _HIDDEN:
            self._hidden_by = self._hidden_by or tag
        if tag == "img":
            self.images.append({name: value.strip() for name, value in attrs if value})
        if not _INLINE.fullmatch(tag):
            self.parts.append(" ")

    def handle_endtag(self, tag: str) -> None:
        if tag == self._hidden_by:
            self._hidden_by = None
        if not _INLINE.fullmatch(tag):
            self.parts.append(" ")

    def handle_data(self, data: str) -> None:
        if not self._hidden_by:
            self.parts.append(data)


def plain_text(markup: str) -> str:
    text = "".join(_TextParser(markup).parts) if "<" in markup else unescape(markup)
    return " ".join(text.split())


def plain_if_html(text: str) -> str:
    """For a table's cell, where 'a < b' and 'R&D' are just text."""
    return plain_text(text) if _TAG.search(text) else unescape(text)


def unescape(text: str) -> str:
    return html.unescape(_BARE_AMPERSAND.sub("&amp;", text))


def first_image(markup: str) -> str:
    """The address of the first picture that is no tracking pixel, emoji or placeholder."""
    for image in _TextParser(markup).images if "<img" in markup.lower() else ():
        # Where pictures load lazily, `src` holds a placeholder.
        source = image.get("data-src") or image.get("data-lazy-src") or image.get("src", "")
        sides = (re.fullmatch(r"(\d{1,9})(?:px)?", image.get(s, "")) for s in ("width", "height"))
        is_tiny = any(side and int(side[1]) < _MIN_IMAGE_PIXELS for side in sides)
        is_decoration = _DECORATION.search(f"{source} {image.get('class', '')}")
        if source and not (is_tiny or is_decoration or has_other_scheme(source)):
            return source
    return ""
