"""Text as hashed character n-grams, which need no stemmer, dictionary or word boundaries."""

import re
from collections.abc import Sequence
from functools import cache
from unicodedata import normalize
from urllib.parse import unquote

import numpy as np
import regex

from citydesk.compiled import compiled, inlined
from citydesk.data.arrays import Array

BITS = 20
TERMS, MOST_TERMS = 1 << BITS, 64  # in the index, and in one article
# An entry holds its term, then a bit that marks a number, then its weight.
TERM, NUMBER, WEIGHT_SHIFT = TERMS - 1, TERMS, BITS + 1
HEADLINE, ALL = range(2)  # an article's entries are counted up to the end of each
LONGEST_HEADLINE, LONGEST_SUBTITLE = 1000, 150  # in characters
SUBTITLE_WEIGHT = 0.6

OTHER, LETTER, DIGIT, SYLLABLE = range(4)
LETTERS_IN_TERM, SYLLABLES_IN_TERM = 5, 2  # the start of a word counts as a letter
_KINDS = {
    LETTER: r"[\p{L}\p{M}]+",
    DIGIT: r"\p{Nd}+",
    SYLLABLE: r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}ー]+",
    OTHER: r"\p{Variation_Selector}+",  # of emoji
}
_HAS_WORDS = re.compile(r"[^\W\d_][-_+][^\W\d_]|[^\x00-\x7f]")


def terms_of(headlines: Sequence[str], subtitles: Sequence[str]) -> tuple[Array, Array]:
    """Each article's distinct entries in order, [article, MOST_TERMS], and their two counts."""
    fields = (
        field.replace("\0", " ")
        for headline, subtitle in zip(headlines, subtitles, strict=True)
        for field in (
            headline[:LONGEST_HEADLINE],
            subtitle[:LONGEST_SUBTITLE],
        )
    )
    text = "\0".join([normalize("NFKC", field) for field in fields]) + "\0"
    text = text.casefold().replace("i\u0307", "i")  # the Turkish İ
    characters = np.frombuffer(text.encode("utf-32-le", "replace"), np.uint32)
    entries = np.zeros((len(headlines), MOST_TERMS), np.int32)
    counts = np.zeros((len(headlines), 2), np.int32)
    if len(headlines):
        _cut(characters, _kinds(), np.zeros(TERMS, np.int32), entries, counts)
    return entries, counts


def slug(url: str) -> str:
    """The part of an address that spells out a headline, if one does."""
    folders = unquote(url.partition("?")[0]).split("/")[3:]
    return re.sub(r"\.\w{3,5}$", "", max(filter(_HAS_WORDS.search, folders), key=len, default=""))


@cache
def _kinds() -> Array:
    """By code point."""
    kinds = np.zeros(0x110000, np.int8)
    every = np.arange(0x32400, dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")
    for kind, pattern in _KINDS.items():
        for run in regex.finditer(pattern, every):
            kinds[run.start() : run.end()] = kind
    return kinds


@inlined
def _hashed(characters: Array, start: int, end: int, seed: int) -> int:
    for at in range(start, end):
        seed = (seed + characters[at] + 1) * 0x2545F4914F6CDD1D
        seed ^= seed >> 29
    return seed >> 32 & TERM


@compiled
def _cut(characters: Array, kinds: Array, seen: Array, entries: Array, counts: Array) -> None:
    """A NUL ends each headline and each subtitle."""
    field = end = 0
    while end < len(characters):
        start, kind, row, in_subtitle = end, kinds[characters[end]], field // 2, field % 2
        end += 1
        if kind == OTHER:
            field += characters[start] == 0
            continue
        while kinds[characters[end]] == kind:
            end += 1
        first, size, weight = start, end - start, 0.5
        if kind == SYLLABLE:
            size = SYLLABLES_IN_TERM
        elif kind == LETTER:
            first, size = start - 1, LETTERS_IN_TERM
        terms = max(1, end - first - size + 1)
        if kind == LETTER and end - start > 3:
            weight = 1 / np.sqrt(min(terms, 9))  # or one long word would outweigh all others
        flags = int(100 * weight * (SUBTITLE_WEIGHT if in_subtitle else 1)) << WEIGHT_SHIFT
        flags |= NUMBER * (kind == DIGIT)
        for at in range(first, first + terms):
            term = _hashed(characters, max(at, start), min(at + size, end), int(at < start) << 24)
            count = counts[row, ALL]
            if count == MOST_TERMS and not in_subtitle:  # so that long headlines still differ
                term, count = (term + 31 * entries[row, -1]) & TERM, count - 1
            if count < MOST_TERMS and seen[term] != row + 1:
                entries[row, count], seen[term] = term | flags, row + 1
                counts[row, ALL] = count + 1
        if not in_subtitle:
            counts[row, HEADLINE] = counts[row, ALL]
