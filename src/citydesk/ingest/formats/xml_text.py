"""A feed's bytes as text that is safe to parse."""

import codecs
import re
from contextlib import suppress

from citydesk.errors import CitydeskError
from citydesk.ingest.formats.limits import MAX_DEPTH, refuse_if_compressed, too_deep_error

MAX_TAGS = 3_000_000
MAX_ENTITY_LENGTH = 20

_DECLARATION = re.compile(r"\s*<\?xml[^>]*>")
_DECLARED_ENCODING = re.compile(rb"""\s*<\?xml[^>]*encoding\s*=\s*["']([\w.-]+)""")
_UTF16 = {
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    b"<\0": "utf-16-le",
    b"\0<": "utf-16-be",
}
_LITERAL = r"<!\[CDATA\[.*?(?:\]\]>|\Z)|<!--.*?(?:-->|\Z)"
_TAG = re.compile(rf"{_LITERAL}|<(/?)([\w:.-]++)[^<>]*+(?<!/)>", re.DOTALL)
# feedparser would turn an unescaped "Q&A" into "Q&A;".
_BARE_AMPERSAND = re.compile(rf"({_LITERAL})|&(?!#?\w{{1,32}};)", re.DOTALL)
_OFTEN_UNCLOSED = ("br", "hr", "img", "li", "p")  # by feeds that do not escape their HTML
_LONG_ENTITY = re.compile(
    rf"""<!ENTITY(?!\s+\w+\s+["'](?:&#\w{{1,8}};|[^&"']{{0,{MAX_ENTITY_LENGTH}}})["']\s*>)"""
)


def xml_text(content: bytes, name: str, encodings: list[str]) -> str:
    """Without its declaration. `encodings` come before the one that it declares."""
    refuse_if_compressed(content, name)
    text = _decode(content, name, encodings).removeprefix("\ufeff")
    _check_limits(text, name)
    text = _BARE_AMPERSAND.sub(lambda match: match[1] or "&amp;", text)
    declaration = _DECLARATION.match(text)
    return text[declaration.end() if declaration else 0 :].lstrip()


def _decode(content: bytes, name: str, encodings: list[str]) -> str:
    declared = [match[1].decode()] if (match := _DECLARED_ENCODING.match(content)) else []
    named = [*encodings, *declared]
    # Servers and templates often name the wrong one, and only UTF-8 can prove itself right.
    is_utf8_named = not declared or any(re.match("utf-?8", n, re.IGNORECASE) for n in named)
    for encoding in (_UTF16.get(content[:2]), is_utf8_named and "utf-8", *named):
        with suppress(UnicodeError, LookupError):
            if encoding:
                return content.decode(encoding)
    raise CitydeskError(
        f"{name} is not {(named or ['utf-8'])[0].upper()} text.\n"
        "Save it as UTF-8, or set data.article_encoding to its encoding, such as cp1252."
    )


def _check_limits(text: str, name: str) -> None:
    if text.count("<") > MAX_TAGS:
        raise CitydeskError(
            f"{name} has more than the limit of {MAX_TAGS:,} tags. Use a shorter feed."
        )
    if _LONG_ENTITY.search(text):
        raise CitydeskError(
            f"{name} declares an entity that is not plain text within the limit of "
            f"{MAX_ENTITY_LENGTH} characters. Remove its DOCTYPE."
        )
    open_tags: list[str] = []
    for tag in _TAG.finditer(text):
        if tag[1] and tag[2] in open_tags:
            while open_tags.pop() != tag[2]:
                pass
        elif tag[2] and not tag[1] and tag[2].lower() not in _OFTEN_UNCLOSED:
            open_tags.append(tag[2])
            if len(open_tags) > MAX_DEPTH:
                raise too_deep_error(name)
