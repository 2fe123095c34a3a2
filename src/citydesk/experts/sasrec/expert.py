"""A trained SASRec as an expert."""

from dataclasses import dataclass, fields, replace
from functools import lru_cache, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from citydesk.compiled import compiled
from citydesk.data.arrays import Array
from citydesk.data.catalogue import Catalogue
from citydesk.data.segments import GLOBAL, Segment
from citydesk.data.tables import LOCALITIES, NEVER
from citydesk.experts.expert import Expert
from citydesk.experts.sasrec.article_vectors import ArticleVectors
from citydesk.experts.sasrec.network import SASRecNetwork
from citydesk.experts.sasrec.tokens import ArticleTokens
from citydesk.experts.settings import SASRecSettings
from citydesk.experts.trending import Trending
from citydesk.networks import ready_to_score
from citydesk.stream.component import Arrays
from citydesk.stream.events import EventBatch, Events

UNREAD = -20.0  # log2 of the clicks that an article nobody has read is taken to have
PADDED_TOGETHER = 48  # this many histories are not worth sorting by length
GROUPED_LENGTHS = (0, 3, 9, 24, 64, 200)
SEARCHED = 500  # how far back a history is searched for the segment's clicks


def heads_of(heads: tuple[Segment, ...], catalogue: Catalogue, articles: Array) -> Array:
    """[article, 2]: its locality's head, then the narrowest category head; -1 for none."""
    codes = tuple(catalogue.categories.get(head.category or "") for head in heads)
    table = _head_table(heads, codes, len(catalogue.categories))
    return table[catalogue.category[articles], catalogue.locality[articles]]


@lru_cache(16)
def _head_table(heads: tuple[Segment, ...], codes: tuple[int, ...], categories: int) -> Array:
    table = np.full((categories + 1, len(LOCALITIES), 2), -1)
    for head, (category, locality) in sorted(enumerate(heads), key=lambda h: bool(h[1].locality)):
        localities = LOCALITIES.index(locality) if locality else slice(None)
        if category is None:
            table[:, localities, 0] = head
        elif codes[head] >= 0:
            table[codes[head], localities, 1] = head
    return table


@dataclass(eq=False)
class SASRec(Expert):
    """One segment's network, or with `heads` one trunk that every segment shares."""

    settings: SASRecSettings
    tokens: tuple[str, ...]
    segment: Segment = GLOBAL
    heads: tuple[Segment, ...] = ()
    # Keyed by content it learns a lift over live popularity, which this half-life adds back.
    popularity: float | None = None
    name: str = "sasrec"
    since: int = -NEVER  # it has no opinion on earlier questions, which it may know by heart
    abstains = True

    def __post_init__(self) -> None:
        sentence = len(self.weights["sentence"])
        self.network = ready_to_score(
            lambda: SASRecNetwork(self.settings, len(self.tokens), len(self.heads), sentence),
            self.weights,
        )
        self.article_tokens = ArticleTokens(self.tokens, self.settings, sentence)
        self.article_vectors = ArticleVectors(self.network, self.article_tokens)
        self.trending = Trending(self.popularity) if self.popularity else None

    @property
    def signals(self) -> tuple[str, ...]:
        """With heads: the trunk, each locality, and the narrowest category that has a head."""
        names = [head.name for head in self.heads if head.category is None]
        names += ["category"] * (len(names) < len(self.heads))
        return tuple(f"{self.name}:{name}" for name in (self.segment.name, *names))

    def with_lift(self, weight: float) -> SASRec:
        """The network's scores times this, beside the same live popularity."""
        last_layer = {name: self.weights[name] * weight for name in ("norm.weight", "norm.bias")}
        return replace(self, weights=self.weights | last_layer)

    def state(self) -> Arrays:
        return self.trending.state() if self.trending else {}

    def restore(self, state: Arrays) -> None:
        if self.trending:
            self.trending.restore(state)

    def __reduce__(self) -> tuple[Any, ...]:
        # As arrays: tensors go between processes by a socket, which breaks when one of them ends.
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return partial(SASRec, **values), (), self.state()

    def __setstate__(self, state: Arrays) -> None:
        self.restore(state)

    def replay(self, batch: EventBatch, candidates: Array, out: Array) -> None:
        if len(candidates):
            self.score(batch, candidates, out)
        if self.trending:
            popularity = np.empty_like(out[:1])
            self.trending.replay(batch, candidates, popularity)
            out += np.fmax(popularity, UNREAD) * np.float32(np.log(2))

    @torch.inference_mode()
    def score(self, batch: EventBatch, candidates: Array, out: Array) -> None:
        """The network's own scores, which need no state."""
        catalogue, (past, lengths) = batch.catalogue, self._past(batch)
        lengths[batch.events.time[batch.asked] < self.since] = 0
        if not lengths.any():
            out[:] = np.nan
            return
        readers, articles = self._readers(catalogue, past, lengths), np.maximum(candidates, 0)
        rows = self.article_vectors.rows(catalogue, articles)
        _multiply(readers.numpy(), self.article_vectors.table, rows, out[0])
        if self.heads:
            heads = heads_of(self.heads, catalogue, articles)
            steps = self.network.by_head(readers).numpy()
            localities = np.array(
                [h for h, head in enumerate(self.heads) if not head.category], int
            )
            _add_heads(steps, self.article_vectors.table, rows, heads, localities, out)
        out[:, ~self._inside(catalogue, articles) | (lengths == 0)[:, None]] = np.nan

    @torch.inference_mode()
    def vectors(self, batch: EventBatch) -> dict[Segment, tuple[Array, Tensor, Tensor]]:
        """To rank a whole catalogue: the articles that it knows, their vectors, and the readers'.

        A score is the product of two vectors. A reader with no click that it knows gets NaN.
        Beside its own segment's, there are those of each segment that its heads set apart.
        """
        catalogue, (past, lengths) = batch.catalogue, self._past(batch)
        articles = np.flatnonzero(self._inside(catalogue, np.arange(len(catalogue))))
        vectors = torch.from_numpy(self.article_vectors.of(catalogue, articles))
        readers = self._readers(catalogue, past, lengths)
        readers[lengths == 0] = torch.nan
        found = {self.segment: (articles, vectors, readers)}
        if not self.heads:
            return found
        steps, heads = self.network.by_head(readers), heads_of(self.heads, catalogue, articles)
        for path in np.unique(heads, axis=0):
            query, locality = readers, self.heads[path[0]].locality if path[0] >= 0 else None
            for level in np.flatnonzero(path >= 0):  # each head adds its step to its parent's
                query, kept = query + steps[:, path[level]], (heads == path)[:, : level + 1].all(1)
                segment = Segment(self.heads[path[level]].category, locality)
                found[segment] = articles[kept], vectors[kept], query
        return found

    def _inside(self, catalogue: Catalogue, articles: Array) -> Array:
        inside = self.segment.mask(catalogue, articles)
        if self.settings.keyed_by == "id":
            inside &= self.article_tokens(catalogue, articles)[1].numpy()[..., 0] > 0
        return inside

    def _past(self, batch: EventBatch) -> tuple[Array, Array]:
        inside = self._inside(batch.catalogue, batch.events.past_article)
        return _histories(batch.events, batch.asked, inside, self.settings.length)

    def _readers(self, catalogue: Catalogue, past: Array, lengths: Array) -> Tensor:
        """Each reader's vector. Histories of like length go together, so that little is padded."""
        if len(lengths) <= PADDED_TOGETHER:
            return self._encode(catalogue, past, lengths)
        readers = torch.zeros(len(past), self.settings.dimension)
        group = np.searchsorted(GROUPED_LENGTHS, lengths)
        for size in np.unique(group[lengths > 0]):
            rows = np.flatnonzero(group == size)
            readers[rows] = self._encode(catalogue, past[rows], lengths[rows])
        return readers

    def _encode(self, catalogue: Catalogue, past: Array, lengths: Array) -> Tensor:
        longest = max(int(lengths.max(initial=0)), 1)
        history = torch.from_numpy(self.article_vectors.of(catalogue, past[:, :longest]))
        last = torch.from_numpy(lengths.clip(1) - 1) if len(lengths) > 1 else None
        return self.network.readers(history, last)


@compiled
def _histories(events: Events, asked: Array, inside: Array, length: int) -> tuple[Array, Array]:
    """Each question's latest reads in the segment, oldest first, padded on the right."""
    past, lengths = np.zeros((len(asked), length), np.int32), np.zeros(len(asked), np.int64)
    for question, event in enumerate(asked):
        first, found = events.start[event], 0
        end = first
        while end < min(events.start[event + 1], first + SEARCHED) and found < length:
            found, end = found + inside[end], end + 1
        lengths[question] = found
        for read in range(first, end):
            if inside[read]:
                found -= 1
                past[question, found] = events.past_article[read]
    return past, lengths


@compiled
def _multiply(readers: Array, vectors: Array, rows: Array, out: Array) -> None:
    for question in range(rows.shape[0]):
        for position in range(rows.shape[1]):
            out[question, position] = np.dot(readers[question], vectors[rows[question, position]])


@compiled
def _add_heads(
    steps: Array, vectors: Array, rows: Array, heads: Array, localities: Array, out: Array
) -> None:
    """A head's score is its parent's plus its own step. Outside its segment it has no opinion."""
    for question in range(rows.shape[0]):
        for position in range(rows.shape[1]):
            vector, score = vectors[rows[question, position]], out[0, question, position]
            for signal in range(1, len(out)):
                out[signal, question, position] = np.nan
            for level in range(2):
                head = heads[question, position, level]
                if head >= 0:
                    score += np.dot(steps[question, head], vector)
                    signal = len(out) - 1 if level else 1 + (localities[0] != head)
                    out[signal, question, position] = score
