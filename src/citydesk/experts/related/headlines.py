"""Stories that repeat a headline above them, and so are moved down.

Two headlines are nearly the same if the longer only adds a little to the shorter, and no number.
One word in place of another makes another story: another day, town or winner.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from citydesk.compiled import compiled, inlined
from citydesk.data.arrays import Array
from citydesk.experts.related.index import Tables
from citydesk.experts.related.terms import HEADLINE, NUMBER, TERM

LEAST_SHARE = 0.7  # of the longer headline's terms that the shorter must have


@dataclass(frozen=True)
class Repeats:
    """For one list. The article on the reader's screen, unless it is -1, is above all of it."""

    tables: Tables
    on_screen: int

    def is_repeat(self, article: int, above: Iterable[int]) -> bool:
        others = np.array([self.on_screen, *above], np.int32)
        return _is_repeat(self.tables.entries, self.tables.counts, article, others)

    def moved_down(self, articles: Array, scores: Array, k: int) -> tuple[Array, Array]:
        """The first k, with the repeats after all others."""
        moved = repeats_in(self.tables, articles[None], np.array([self.on_screen], np.int32), k)
        order = moved[0].argsort(kind="stable")[:k]
        return articles[order], scores[order]


def repeats_in(tables: Tables, lists: Array, on_screen: Array, k: int) -> Array:
    """[question, position]: the repeats, as far as each list has k others. Padding is -1."""
    out = np.zeros(lists.shape, np.bool_)
    _mark(tables.entries, tables.counts, lists, on_screen, k, out)
    return out


@inlined
def _adds_little(entries: Array, counts: Array, shorter: int, longer: int) -> bool:
    """The shorter's terms must come in the same order in the longer."""
    own, other, found = counts[shorter, HEADLINE], counts[longer, HEADLINE], 0
    if own == 0 or own > other or own < LEAST_SHARE * other:
        return False
    for at in range(other):
        if found < own and entries[longer, at] & TERM == entries[shorter, found] & TERM:
            found += 1
        elif entries[longer, at] & NUMBER or at - found >= other - own:
            return False
    return True


@compiled
def _is_repeat(entries: Array, counts: Array, article: int, above: Array) -> bool:
    for other in above:
        if other >= 0 and (
            _adds_little(entries, counts, article, other)
            or _adds_little(entries, counts, other, article)
        ):
            return True
    return False


@compiled
def _mark(
    entries: Array, counts: Array, lists: Array, on_screen: Array, k: int, out: Array
) -> None:
    above = np.empty(lists.shape[1] + 1, np.int32)
    for question in range(len(lists)):
        above[0], kept = on_screen[question], 0
        for position, article in enumerate(lists[question]):
            if article < 0 or kept == k:
                break
            out[question, position] = _is_repeat(entries, counts, article, above[: kept + 1])
            if not out[question, position]:
                kept += 1
                above[kept] = article
