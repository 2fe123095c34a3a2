"""Find local and non-local terms in text, as whole words in any script."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
import regex

from citydesk.labels.quality import Labels

# These scripts put no space between words, so each character stands as one.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = regex.compile(rf"(?=[\p{{L}}\p{{N}}])[\w--[_{_UNSPACED}]]+|[{_UNSPACED}]\p{{M}}*", regex.V1)
_SOFT_HYPHEN = "\u00ad"


def words(text: str) -> list[str]:
    return _WORD.findall(unicodedata.normalize("NFKC", text).replace(_SOFT_HYPHEN, ""))


def is_lowercased(text: str) -> bool:
    """Like a headline that was taken from a URL. One that opens with a number may need none."""
    return text[:1].islower() and text.islower()


def fold(word: str) -> str:
    """Without case. A Turkish dotted capital would otherwise keep its dot as a mark."""
    return word.replace("İ", "i").casefold()


class Term(NamedTuple):
    text: str  # a final * stands for any ending
    locality: str  # empty: the words say nothing, and hide any shorter term inside them
    place: bool = False  # a place name needs its capital

    @property
    def key(self) -> tuple[str, ...]:
        return tuple(map(fold, words(self.text)))


class _Pattern(NamedTuple):
    term: Term
    key: tuple[str, ...]
    open_ended: bool
    abbreviations: list[tuple[int, str]]  # "US" is not "us"

    def fits(self, written: list[str], folded: list[str], start: int) -> bool:
        found = folded[start : start + len(self.key)]
        if self.open_ended:
            found[-1] = found[-1][: len(self.key[-1])]
        return (
            tuple(found) == self.key
            and not (self.term.place and written[start].islower())
            and all(written[start + at].startswith(word) for at, word in self.abbreviations)
        )


def _pattern(term: Term) -> _Pattern:
    short_capitals = [
        (at, word) for at, word in enumerate(words(term.text)) if word.isupper() and len(word) < 4
    ]
    return _Pattern(term, term.key, term.text.endswith("*"), short_capitals)


class TermMatcher:
    """The longest term wins its words. Between equals, the one listed first."""

    def __init__(self, terms: Iterable[Term]) -> None:
        self.terms = list(terms)
        self._by_first_word: dict[str, list[_Pattern]] = defaultdict(list)
        self._stems: list[_Pattern] = []
        for pattern in map(_pattern, self.terms):
            if pattern.open_ended and len(pattern.key) == 1:
                self._stems.append(pattern)
            else:
                self._by_first_word[pattern.key[0]].append(pattern)
        self._prefixes = tuple(pattern.key[0] for pattern in self._stems)

    def find(self, written: list[str]) -> Iterator[tuple[Term, slice]]:
        """Each term among the words, and where it stands."""
        folded = list(map(fold, written))
        end = 0
        for start, word in enumerate(folded):
            if start < end or not (word in self._by_first_word or word.startswith(self._prefixes)):
                continue
            candidates = (*self._by_first_word.get(word, ()), *self._stems)
            fitting = [pattern for pattern in candidates if pattern.fits(written, folded, start)]
            if fitting:
                best = max(fitting, key=lambda pattern: (len(pattern.key), not pattern.term.place))
                end = start + len(best.key)
                yield best.term, slice(start, end)

    def label(self, texts: Iterable[str]) -> str:
        """The first text with a term in it decides. Terms that disagree give no label."""
        for text in texts:
            written = words(text)
            if is_lowercased(text):  # so any word may be a name
                written = [word.capitalize() for word in written]
            if found := {term.locality for term, _ in self.find(written)} - {""}:
                return found.pop() if len(found) == 1 else ""
        return ""

    def label_articles(self, articles: pd.DataFrame, fields: Iterable[str]) -> Labels:
        texts = zip(*(articles[field] for field in fields), strict=True)
        return np.array([self.label(row) for row in texts], dtype=object)

    def mask(self, written: list[str]) -> list[str]:
        """The words, with each term replaced by a name that says nothing."""
        written = list(written)
        for _, place in reversed(list(self.find(written))):
            written[place] = ["Xx"]
        return written
