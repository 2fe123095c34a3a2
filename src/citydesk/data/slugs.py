"""What stays the same in a story's path: across its pages, and when its headline changes."""

import re
from functools import lru_cache

_SUBPAGE = re.compile(
    r"(?<=[^/])/(?:(?:page[/-]?)?\d\d?|comment-page-\d+|comments|print|embed|all)$", re.IGNORECASE
)
_SUBPAGE_PREFIX = re.compile(r"^/(?:print|embed)(?=/.)", re.IGNORECASE)
_TOKEN = re.compile(r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}|[0-9A-Za-z]+")
_ID = re.compile(r"[a-z]*\d{5,}|(?=(?:\D*\d+[A-Za-z]){2})[\w-]{8,}")
_DATE_OR_AMOUNT = re.compile(
    r"[a-z]*(?:(?:19|20)\d\d(?:(?:0[1-9]|1[0-2])(?:[0-3]\d)?)?|[0-3]\d[0-3]\d20\d\d|\d+000)"
)
_HEADLINE = re.compile(r"[^\W\d_][-_+][^\W\d_]")


def parent_path(path: str) -> str | None:
    """The story of which this would be a further page, the comments or the print view."""
    parent = _SUBPAGE.sub("", path)
    if parent == path:
        parent = _SUBPAGE_PREFIX.sub("", path)
    return parent if parent != path else None


def tokens(path: str) -> list[str]:
    return _TOKEN.findall(path)


def may_be_id(token: str) -> bool:
    """No word, page number, date or round amount."""
    is_word = token.isalpha() and token[1:].islower()
    return len(token) > 2 and not is_word and not _DATE_OR_AMOUNT.fullmatch(token)


@lru_cache(maxsize=2**16)
def stable_id(path: str) -> str | None:
    """The last long number or code: the 48213 of /news/ferry-strike/48213."""
    for token in reversed(tokens(path)):
        if len(token) > 4 and not token.isalpha() and _ID.fullmatch(token) and may_be_id(token):
            return token
    return None


def is_recased(path: str, known: str) -> bool:
    """Of two paths that differ only in case. xQbT and XqBt are two codes, not two spellings."""
    return all(
        ours == theirs or any(t.islower() or t.isupper() or t.istitle() for t in (ours, theirs))
        for ours, theirs in zip(tokens(path), tokens(known), strict=False)
    )


def is_renamed(path: str, known: str, article_id: str) -> bool:
    """Whether two paths around one id differ as a story's do: /user/48213 is another page."""
    if set(path.split("/")) <= set(known.split("/")):
        return True  # a short link
    return bool(_HEADLINE.search(path)) and _place(path, article_id) == _place(known, article_id)


def _place(path: str, article_id: str) -> tuple[bool, bool]:
    """Whether the id starts its part of the path, and whether it ends it."""
    before, _, after = path.rpartition(article_id)
    return before[-1:] in "/=", after[:1] in "/.&"
