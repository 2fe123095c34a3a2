"""HTML as plain text."""

import html
import re
from html.parser import HTMLParser

_HIDDEN = ("script", "style", "template", "figcaption")
_INLINE = "a abbr b code em i mark small span strong sub sup u".split()  # noqa: SIM905
_TAG = re.compile(r"</[a-z]\w*>|<(?:p|br|img|!--)\b", re.IGNORECASE)


class _TextParser(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self._hidden_by: str | None = None

    def handle_starttag(self, tag: str, attrs: object) -> None:
        if tag in _HIDDEN:
            self._hidden_by = self._hidden_by or tag
        if tag not in _INLINE:
            self.parts.append(" ")

    def handle_endtag(self, tag: str) -> None:
        if tag == self._hidden_by:
            self._hidden_by = None
        if tag not in _INLINE:
            self.parts.append(" ")

    def handle_data(self, data: str) -> None:
        if not self._hidden_by:
            self.parts.append(data)


def plain_text(markup: str) -> str:
    if "<" not in markup:
        return " ".join(html.unescape(markup).split())
    parser = _TextParser()
    parser.feed(markup.replace("<![", "<! ["))  # the parser asserts on unknown <![sections
    parser.close()
    return " ".join("".join(parser.parts).split())


def plain_if_html(text: str) -> str:
    """For a table's cell, where 'a < b' is just text."""
    return plain_text(text) if _TAG.search(text) else text
