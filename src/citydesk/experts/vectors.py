"""Article vectors that move with the readers who click them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from citydesk.compiled import compiled, inlined
from citydesk.data.arrays import Array, grown
from citydesk.experts.expert import Expert
from citydesk.experts.traits import (
    FAVOURITE,
    IN_VISIT,
    LAST_ARTICLE,
    LAST_CATEGORY,
    TRAITS,
    fill_traits,
    mixed,
)
from citydesk.stream.events import Articles, EventBatch, Events
from citydesk.stream.histories import CLICK_DEPTH

WIDTH, RIVALS, RECENT_CLICKS = 32, 15, 512
SHRINK = np.float32(0.005)
# The table's rows: hashed traits, then a few for each category, subcategory and article.
TRAIT_ROWS, KINDS, ARTICLES = 8191, 1024, 65_536
TO_READ, AS_READ, AS_LAST_READ, AS_FAVOURITE = range(4)
FIRST_CATEGORY = TRAIT_ROWS
FIRST_SUBCATEGORY = FIRST_CATEGORY + 4 * KINDS
FIRST_ARTICLE = FIRST_SUBCATEGORY + 2 * KINDS


class Table(NamedTuple):
    vectors: Array
    strain: Array  # by row: its recent squared gradients, which slow it down
    owner: Array  # past ARTICLES, articles take turns in the same rows
    recent: Array  # the latest clicks' articles
    clicks: Array  # one number: how many it has learned from


@dataclass(eq=False)
class LiveVectors(Expert):
    """A factorisation machine that takes one step with each click, so it knows new articles.

    A reader is the sum of their reads and traits. The rivals of a click are what others have
    just clicked, so the score is a lift over live popularity.
    """

    rate: float = 0.35
    state_arrays = Table._fields

    def __post_init__(self) -> None:
        self.vectors, self.strain = np.zeros((0, WIDTH), np.float32), np.zeros(0, np.float32)
        self.owner, self.recent = np.zeros(0, np.int32), np.full(RECENT_CLICKS, -1, np.int32)
        self.clicks = np.zeros(1, np.int64)

    @property
    def signals(self) -> tuple[str, ...]:
        return tuple(f"vectors:{name}" for name in ("match", "category_match", "maturity"))

    def replay(self, batch: EventBatch, candidates: Array, out: Array) -> None:
        self.owner = grown(self.owner, min(len(batch.catalogue), ARTICLES), -1)
        rows = FIRST_ARTICLE + 3 * len(self.owner)
        self.vectors, self.strain = grown(self.vectors, rows, 0), grown(self.strain, rows, 0)
        table = Table(*[getattr(self, name) for name in self.state_arrays])
        _replay(batch.events, batch.articles, table, float(self.rate), candidates, out)


@inlined
def _article_row(table: Table, article: int, role: int) -> int:
    owned = article >= 0 and table.owner[article % ARTICLES] == article
    return FIRST_ARTICLE + 3 * (article % ARTICLES) + role if owned else -1


@inlined
def _category_row(category: int, role: int) -> int:
    return FIRST_CATEGORY + 4 * (category % KINDS) + role if category >= 0 else -1


@inlined
def _subcategory_row(subcategory: int, role: int) -> int:
    return FIRST_SUBCATEGORY + 2 * (subcategory % KINDS) + role if subcategory >= 0 else -1


@inlined
def _reader_parts(
    events: Events, articles: Articles, table: Table, event: int, traits: Array, rows: Array,
    weights: Array,
) -> int:  # fmt: skip
    """Lists the rows that the reader is summed from, -1 for an absent one, and counts them."""
    for trait in range(len(traits)):
        in_visit = traits[IN_VISIT] > 0 and trait < TRAITS
        rows[trait], weights[trait] = mixed(2 * trait + in_visit, traits[trait]) % TRAIT_ROWS, 0.5
    rows[FAVOURITE] = _category_row(traits[FAVOURITE], AS_FAVOURITE)
    rows[LAST_CATEGORY] = _category_row(
        traits[LAST_CATEGORY] if traits[IN_VISIT] > 0 else -1, AS_LAST_READ
    )
    rows[LAST_ARTICLE] = _article_row(
        table, traits[LAST_ARTICLE] if traits[IN_VISIT] > 0 else -1, AS_LAST_READ
    )
    first, count = events.start[event], len(traits)
    depth = min(events.start[event + 1] - first, CLICK_DEPTH)
    weight = 1 / np.sqrt(1 + 0.3 * min(depth, 6))
    for past in range(first, first + depth):
        read = events.past_article[past]
        rows[count], weights[count] = _article_row(table, read, AS_READ), weight
        rows[count + 1], weights[count + 1] = (
            _category_row(articles.category[read], AS_READ),
            weight / 2,
        )
        rows[count + 2], weights[count + 2] = (
            _subcategory_row(articles.subcategory[read], AS_READ),
            weight / 2,
        )
        count, weight = count + 3, weight * 0.88
    return count


@inlined
def _article_parts(articles: Articles, table: Table, article: int) -> tuple[int, int, int]:
    return (
        _article_row(table, article, TO_READ),
        _category_row(articles.category[article] if article >= 0 else -1, TO_READ),
        _subcategory_row(articles.subcategory[article] if article >= 0 else -1, TO_READ),
    )


@inlined
def _dot(vectors: Array, row: int, other: Array) -> float:
    total = np.float32(0)
    for column in range(len(other) if row >= 0 else 0):
        total += vectors[row, column] * other[column]
    return total  # type: ignore[return-value]


@inlined
def _gather(vectors: Array, row: int, weight: float, total: Array) -> None:
    for column in range(len(total) if row >= 0 else 0):
        total[column] += np.float32(weight) * vectors[row, column]


@inlined
def _step(
    table: Table, row: int, direction: Array, squared: float, pull: float, rate: float
) -> None:
    """Move a row along `pull` times the direction, whose squared length is given (Adagrad)."""
    if row >= 0:
        table.strain[row] = 0.999 * table.strain[row] + pull * pull * squared
        size = rate / np.sqrt(table.strain[row] + 3)
        step, kept = np.float32(size * pull), np.float32(1 - size * abs(pull) * SHRINK)
        for column in range(len(direction)):
            table.vectors[row, column] = (
                kept * table.vectors[row, column] + step * direction[column]
            )


@inlined
def _random(table: Table, salt: int) -> int:
    """From the count of clicks alone, so that the same clicks give the same state."""
    return mixed(mixed(table.clicks[0], salt), 0) >> 16 & 0xFFFFFF


@inlined
def _contenders(events: Events, table: Table, event: int, contenders: Array) -> int:
    """The clicked article, then rivals that the reader has not read. Returns how many."""
    contenders[0], count = events.article[event], 1
    end = min(events.start[event + 1], events.start[event] + CLICK_DEPTH)
    for draw in range(RIVALS):
        rival = table.recent[_random(table, draw) % RECENT_CLICKS]
        unread = rival >= 0 and rival != contenders[0]
        for past in range(events.start[event], end):
            unread &= events.past_article[past] != rival
        contenders[count], count = rival, count + unread
    return count


@inlined
def _admit(table: Table, article: int, rows: Array, parts: int) -> None:
    """Clear the article's rows if they were another's, and start the reader's unused ones."""
    if table.owner[article % ARTICLES] != article:
        table.owner[article % ARTICLES] = article
        first = _article_row(table, article, TO_READ)
        for row in range(first, first + 3):
            table.strain[row] = 0
            for column in range(WIDTH):
                table.vectors[row, column] = 0
    for part in range(parts):
        if rows[part] >= 0 and table.strain[rows[part]] == 0:
            table.strain[rows[part]] = 0.001
            for column in range(WIDTH):
                noise = _random(table, RIVALS + part * WIDTH + column) / 0xFFFFFF - 0.5
                table.vectors[rows[part], column] = 0.12 * noise


@compiled
def _replay(
    events: Events, articles: Articles, table: Table, rate: float, candidates: Array, out: Array
) -> None:
    traits, scratch = (
        np.empty(TRAITS + events.context.shape[1], np.int64),
        np.empty(CLICK_DEPTH, np.int64),
    )
    rows, weights = (
        np.empty(len(traits) + 3 * CLICK_DEPTH, np.int64),
        np.empty(len(traits) + 3 * CLICK_DEPTH),
    )
    both = np.empty((2, table.vectors.shape[1]), np.float32)
    reader, gradient, vectors = both[0], both[1], table.vectors
    contenders, odds = np.empty(RIVALS + 1, np.int64), np.empty(RIVALS + 1)
    for event, question in enumerate(events.question):
        fill_traits(events, articles, event, scratch, traits)
        parts = _reader_parts(events, articles, table, event, traits, rows, weights)
        if question < 0:
            _admit(table, events.article[event], rows, parts)
        both[:] = 0
        for part in range(parts):
            _gather(vectors, rows[part], weights[part], reader)
        if question >= 0:
            for place, article in enumerate(candidates[question]):
                own, category, subcategory = _article_parts(articles, table, article)
                kind = _dot(vectors, category, reader) + _dot(vectors, subcategory, reader)
                out[0, question, place] = kind + _dot(vectors, own, reader)
                out[1, question, place] = kind
                out[2, question, place] = np.log1p(table.strain[own]) if own >= 0 else 0
            continue
        count, total = _contenders(events, table, event, contenders), 0.0
        for place in range(count):
            logit = 0.0
            for row in _article_parts(articles, table, contenders[place]):
                logit += _dot(vectors, row, reader)
            odds[place] = np.exp(min(max(logit, -30.0), 30.0))
            total += odds[place]
        squared = _dot(both, 0, reader)
        for place in range(count):
            error = (place == 0) - odds[place] / total
            for part, row in enumerate(_article_parts(articles, table, contenders[place])):
                _gather(vectors, row, error, gradient)
                _step(table, row, reader, squared, error, rate * (0.3 if part else 1.0))
        squared = _dot(both, 1, gradient)
        for part in range(parts):
            _step(table, rows[part], gradient, squared, weights[part], rate)
        table.recent[table.clicks[0] % RECENT_CLICKS] = events.article[event]
        table.clicks[0] += 1
