"""Article vectors that move with the readers who click them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from citydesk.compiled import compiled, inlined
from citydesk.data.arrays import Array, grown
from citydesk.experts.expert import Expert
from citydesk.experts.traits import TRAITS, Trait, fill_traits, mixed
from citydesk.stream.events import Articles, EventBatch, Events, in_order
from citydesk.stream.histories import CLICK_DEPTH

WIDTH, NEGATIVES, RECENT_CLICKS = 32, 15, 512
SHRINK = np.float32(0.005)
# The table's rows: hashed traits, then a few for each category, subcategory and article.
TRAIT_ROWS, KINDS, ARTICLES = 8191, 1024, 65_536
TO_READ, AS_READ, AS_LAST_READ, AS_FAVOURITE = range(4)
FIRST_CATEGORY = TRAIT_ROWS
FIRST_SUBCATEGORY = FIRST_CATEGORY + 4 * KINDS
FIRST_ARTICLE = FIRST_SUBCATEGORY + 2 * KINDS
SIGNALS = ("match", "category_match", "maturity")
MATCH, CATEGORY_MATCH, MATURITY = range(len(SIGNALS))
READER, GRADIENT = range(2)  # the two vectors of a step


class Embeddings(NamedTuple):
    rate: float
    vectors: Array
    squared_gradients: Array  # by row: its recent ones, summed, which slow it down
    owner: Array  # past ARTICLES, articles take turns in the same rows
    recent: Array  # the latest clicks' articles
    clicks: Array  # one number: how many it has learned from


@dataclass(eq=False)
class LiveVectors(Expert):
    """A factorisation machine that takes one step with each click, so it knows new articles.

    A reader is the sum of their reads and traits. The negatives of a click are what others have
    just clicked, so the score is a lift over live popularity.
    """

    rate: float = 0.35
    signals = tuple(f"vectors:{name}" for name in SIGNALS)
    state_arrays = Embeddings._fields[1:]

    def __post_init__(self) -> None:
        self.vectors = np.zeros((0, WIDTH), np.float32)
        self.squared_gradients = np.zeros(0, np.float32)
        self.owner, self.recent = np.zeros(0, np.int32), np.full(RECENT_CLICKS, -1, np.int32)
        self.clicks = np.zeros(1, np.int64)

    def replay(self, batch: EventBatch, candidates: Array, out: Array) -> None:
        self.owner = grown(self.owner, min(len(batch.catalogue), ARTICLES), -1)
        rows = FIRST_ARTICLE + 3 * len(self.owner)
        self.vectors = grown(self.vectors, rows, 0)
        self.squared_gradients = grown(self.squared_gradients, rows, 0)
        table = Embeddings(float(self.rate), *[getattr(self, name) for name in self.state_arrays])
        _replay(batch.events, batch.articles, table, candidates, out)


@inlined
def _article_row(table: Embeddings, article: int, role: int) -> int:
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
    events: Events, articles: Articles, table: Embeddings, event: int, traits: Array, rows: Array,
    weights: Array,
) -> int:  # fmt: skip
    """Lists the rows that the reader is summed from, -1 for an absent one, and counts them."""
    in_visit = traits[Trait.IN_VISIT] > 0
    for trait in range(len(traits)):
        row = mixed(2 * trait + (in_visit and trait < TRAITS), traits[trait]) % TRAIT_ROWS
        rows[trait], weights[trait] = row, 0.5
    category, last = traits[Trait.LAST_CATEGORY], traits[Trait.LAST_ARTICLE]
    rows[Trait.FAVOURITE] = _category_row(traits[Trait.FAVOURITE], AS_FAVOURITE)
    rows[Trait.LAST_CATEGORY] = _category_row(category, AS_LAST_READ) if in_visit else -1
    rows[Trait.LAST_ARTICLE] = _article_row(table, last, AS_LAST_READ) if in_visit else -1
    first, count = events.start[event], len(traits)
    depth = min(events.start[event + 1] - first, CLICK_DEPTH)
    weight = 1 / np.sqrt(1 + 0.3 * min(depth, 6))
    for past in range(first, first + depth):
        for part, row in enumerate(
            _article_parts(articles, table, events.past_article[past], AS_READ)
        ):
            rows[count], weights[count], count = row, weight / 2 if part else weight, count + 1
        weight *= 0.88
    return count


@inlined
def _article_parts(
    articles: Articles, table: Embeddings, article: int, role: int
) -> tuple[int, int, int]:
    return (
        _article_row(table, article, role),
        _category_row(articles.category[article] if article >= 0 else -1, role),
        _subcategory_row(articles.subcategory[article] if article >= 0 else -1, role),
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
    table: Embeddings, row: int, direction: Array, squared: float, pull: float, rate: float
) -> None:
    """Move a row along `pull` times the direction, whose squared length is given (Adagrad)."""
    if row >= 0:
        vectors, sums = table.vectors, table.squared_gradients
        sums[row] = 0.999 * sums[row] + pull * pull * squared
        size = rate / np.sqrt(sums[row] + 3)
        step, kept = np.float32(size * pull), np.float32(1 - size * abs(pull) * SHRINK)
        for column in range(len(direction)):
            vectors[row, column] = kept * vectors[row, column] + step * direction[column]


@inlined
def _random(table: Embeddings, salt: int) -> int:
    """From the count of clicks alone, so that the same clicks give the same state."""
    return mixed(mixed(table.clicks[0], salt), 0) >> 16 & 0xFFFFFF


@inlined
def _with_negatives(events: Events, table: Embeddings, event: int, sampled: Array) -> int:
    """The clicked article, then negatives that the reader has not read. Returns how many."""
    sampled[0], count = events.article[event], 1
    end = min(events.start[event + 1], events.start[event] + CLICK_DEPTH)
    for draw in range(NEGATIVES):
        negative = table.recent[_random(table, draw) % RECENT_CLICKS]
        unread = negative >= 0 and negative != sampled[0]
        for past in range(events.start[event], end):
            unread &= events.past_article[past] != negative
        sampled[count], count = negative, count + unread
    return count


@inlined
def _admit(table: Embeddings, article: int, rows: Array, parts: int) -> None:
    """Clear the article's rows if they were another's, and start the reader's unused ones."""
    if table.owner[article % ARTICLES] != article:
        table.owner[article % ARTICLES] = article
        first = _article_row(table, article, TO_READ)
        for row in range(first, first + 3):
            table.squared_gradients[row] = 0
            for column in range(WIDTH):
                table.vectors[row, column] = 0
    for part in range(parts):
        if rows[part] >= 0 and table.squared_gradients[rows[part]] == 0:
            table.squared_gradients[rows[part]] = 0.001
            for column in range(WIDTH):
                noise = _random(table, NEGATIVES + part * WIDTH + column) / 0xFFFFFF - 0.5
                table.vectors[rows[part], column] = 0.12 * noise


@compiled
def _buffers(events: Events) -> tuple[Array, Array, Array, Array]:
    """For a reader's traits, what finding them takes, and the rows and weights of their parts."""
    traits, scratch = TRAITS + events.context.shape[1], np.empty(CLICK_DEPTH, np.int64)
    parts = traits + 3 * CLICK_DEPTH
    return np.empty(traits, np.int64), scratch, np.empty(parts, np.int64), np.empty(parts)


@compiled
def _observe(events: Events, articles: Articles, table: Embeddings, first: int, end: int) -> None:
    traits, scratch, rows, weights = _buffers(events)
    both, vectors = np.empty((2, table.vectors.shape[1]), np.float32), table.vectors
    reader, gradient = both[READER], both[GRADIENT]
    sampled, odds = np.empty(NEGATIVES + 1, np.int64), np.empty(NEGATIVES + 1)
    for event in range(first, end):
        fill_traits(events, articles, event, scratch, traits)
        parts = _reader_parts(events, articles, table, event, traits, rows, weights)
        _admit(table, events.article[event], rows, parts)
        both[:] = 0
        for part in range(parts):
            _gather(vectors, rows[part], weights[part], reader)
        count, total = _with_negatives(events, table, event, sampled), 0.0
        for at in range(count):
            logit = 0.0
            for row in _article_parts(articles, table, sampled[at], TO_READ):
                logit += _dot(vectors, row, reader)
            odds[at] = np.exp(min(max(logit, -30.0), 30.0))
            total += odds[at]
        squared = _dot(both, READER, reader)
        for at in range(count):
            error = (at == 0) - odds[at] / total
            for part, row in enumerate(_article_parts(articles, table, sampled[at], TO_READ)):
                _gather(vectors, row, error, gradient)
                _step(table, row, reader, squared, error, table.rate * (0.3 if part else 1.0))
        squared = _dot(both, GRADIENT, gradient)
        for part in range(parts):
            _step(table, rows[part], gradient, squared, weights[part], table.rate)
        table.recent[table.clicks[0] % RECENT_CLICKS] = events.article[event]
        table.clicks[0] += 1


@compiled
def _score(
    events: Events, articles: Articles, table: Embeddings, event: int, candidates: Array, out: Array
) -> None:
    traits, scratch, rows, weights = _buffers(events)
    reader, vectors = np.zeros(table.vectors.shape[1], np.float32), table.vectors
    fill_traits(events, articles, event, scratch, traits)
    for part in range(_reader_parts(events, articles, table, event, traits, rows, weights)):
        _gather(vectors, rows[part], weights[part], reader)
    for position, article in enumerate(candidates):
        own, category, subcategory = _article_parts(articles, table, article, TO_READ)
        kind = _dot(vectors, category, reader) + _dot(vectors, subcategory, reader)
        out[MATCH, position] = kind + _dot(vectors, own, reader)
        out[CATEGORY_MATCH, position] = kind
        out[MATURITY, position] = np.log1p(table.squared_gradients[own]) if own >= 0 else 0


@compiled
def _replay(
    events: Events, articles: Articles, table: Embeddings, listed: Array, out: Array
) -> None:
    in_order(_observe, _score, events, articles, table, listed, out)
