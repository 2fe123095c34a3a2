"""How much an article's text has in common with what the reader has just read."""

from dataclasses import dataclass
from enum import auto

import numpy as np

from citydesk.compiled import Columns, compiled, inlined
from citydesk.data.arrays import Array
from citydesk.data.tables import DAY
from citydesk.experts.related.index import (
    EVERY_ARTICLE,
    START,
    Scratch,
    Tables,
    listed_by,
    text_index,
)
from citydesk.experts.related.terms import ALL, TERM, WEIGHT_SHIFT
from citydesk.experts.retrieving import RetrievingExpert
from citydesk.stream.events import Articles, EventBatch, Events
from citydesk.stream.reading import named_reading

FADING = 0.7  # each read counts this much of the one after it
LEAST_SHARED = 0.08  # two texts that share less are not related
# What a match keeps of its score in another category or subcategory, and far away in time.
OTHER_CATEGORY, OTHER_SUBCATEGORY, FAR_AWAY = 0.85, 0.9, 0.6
NEAR = 7 * DAY
READ = np.inf  # in `Scratch.best`


class RelatedSignal(Columns):
    LATEST_READ = auto()
    RECENT_READS = auto()  # the best of them


@dataclass(eq=False)
class Related(RetrievingExpert):
    """TF-IDF similarity, from 0 to 1. It finds retired articles too."""

    reads: int = 2  # how many of the latest it compares with
    # Of a common term's articles it searches this many of the newest, and as many from the time
    # of the read. A rarer term's are all searched.
    depth: int = 32
    reading_alone: bool = False  # whether a question that names `reading` is about that alone
    signals = RelatedSignal.signals("related")

    def replay(self, batch: EventBatch, candidates: Array, out: Array) -> None:
        out[:] = 0
        if len(candidates) and (index := text_index(batch.catalogue)).has_text:
            shared = batch.events, batch.articles, index.tables, batch.asked, self._reads(batch)
            _score(*shared, index.scratch.by_term, candidates, out)

    def retrieve(self, batch: EventBatch, allowed: Array, most: int) -> Array:
        index = text_index(batch.catalogue)
        out = np.full((len(batch.asked), most * index.has_text), -1, np.int32)
        if out.size:
            shared = batch.events, batch.articles, index.tables, batch.asked, self._reads(batch)
            _search(*shared, index.scratch, self.depth, allowed, out)
        return out

    def _reads(self, batch: EventBatch) -> Array:
        if self.reading_alone and len(named := named_reading(batch)):
            return np.where(named >= 0, 1, self.reads)
        return np.array([self.reads] * len(batch.asked), np.int64)


@inlined
def _weight(entry: int, having: int, articles: int) -> float:
    return (entry >> WEIGHT_SHIFT) * np.log((articles + 1) / (having + 0.5)) ** 2


@inlined
def _similarity(
    articles: Articles, tables: Tables, read: int, article: int, shared: float, time: int
) -> float:
    """From the share of the read's weight that lies in the article's terms."""
    own, other = tables.counts[read, ALL], tables.counts[article, ALL]
    score = min(1.0, shared * 2 * own / (own + other))
    if score < LEAST_SHARED:
        return 0.0
    if articles.category[read] != articles.category[article]:
        score *= OTHER_CATEGORY
    if articles.subcategory[read] != articles.subcategory[article]:
        score *= OTHER_SUBCATEGORY
    # A running story's parts are days apart, and its latest turn is news again.
    then, since = min(tables.since[read], time), min(tables.since[article], time)
    near = NEAR / (NEAR + min(abs(since - then), NEAR + time - since))
    return score * (FAR_AWAY + (1 - FAR_AWAY) * near)


@compiled
def _score(
    events: Events, articles: Articles, tables: Tables, asked: Array, reads: Array,
    by_term: Array, candidates: Array, out: Array,
) -> None:  # fmt: skip
    for question, event in enumerate(asked):
        time, first = events.time[event], events.start[event]
        known = listed_by(tables, EVERY_ARTICLE, time)
        for back in range(min(reads[question], events.start[event + 1] - first)):
            read, total = events.past_article[first + back], 0.0
            entries = tables.entries[read, : tables.counts[read, ALL]]
            for entry in entries:
                weight = _weight(entry, listed_by(tables, entry & TERM, time), known)
                by_term[entry & TERM], total = weight, total + weight
            for at, article in enumerate(candidates[question]):
                shared = np.float32(0)
                for number in range(tables.counts[article, ALL] if article >= 0 else 0):
                    shared += by_term[tables.entries[article, number] & TERM]
                if shared > 0:
                    score = _similarity(articles, tables, read, article, shared / total, time)
                    if back == 0:
                        out[RelatedSignal.LATEST_READ, question, at] = score
                    best = max(out[RelatedSignal.RECENT_READS, question, at], score * FADING**back)
                    out[RelatedSignal.RECENT_READS, question, at] = best
            for entry in entries:
                by_term[entry & TERM] = 0


@inlined
def _gather(
    tables: Tables, scratch: Scratch, read: int, time: int, depth: int
) -> tuple[int, float]:
    """Add up the weight that articles share with the read. Gives their number, and its total."""
    touched, total, known = 0, 0.0, listed_by(tables, EVERY_ARTICLE, time)
    for number in range(tables.counts[read, ALL]):
        entry = tables.entries[read, number]
        start, having = tables.lists[entry & TERM, START], listed_by(tables, entry & TERM, time)
        weight, early, late = _weight(entry, having, known), 0, min(having, depth)
        if having > 2 * depth:
            then = listed_by(tables, entry & TERM, min(tables.since[read], time))
            early, late = max(0, min(then - depth // 2, having - 2 * depth)), depth
        for step in range(min(having, 2 * depth)):
            position = having - 1 - step if step < late else early + step - late
            article = tables.postings[start + position]
            scratch.touched[touched] = article
            touched += scratch.shared[article] == 0
            scratch.shared[article] += weight
        total += weight
    return touched, total


@inlined
def _keep_best(matches: Array, count: int, best: Array, out: Array) -> None:
    filled = 0
    for number in range(count):
        article = matches[number]
        if filled < len(out) or best[article] > best[out[-1]]:
            filled = min(filled + 1, len(out))
            at = filled - 1
            while at and best[out[at - 1]] < best[article]:
                out[at], at = out[at - 1], at - 1
            out[at] = article


@compiled
def _search(
    events: Events, articles: Articles, tables: Tables, asked: Array, reads: Array,
    scratch: Scratch, depth: int, allowed: Array, out: Array,
) -> None:  # fmt: skip
    best = scratch.best
    for question, event in enumerate(asked):
        time, count = events.time[event], 0
        past = events.past_article[events.start[event] : events.start[event + 1]]
        for read in past:
            best[read] = READ
        for back, read in enumerate(past[: reads[question]]):
            touched, total = _gather(tables, scratch, read, time, depth)
            fading = FADING**back
            for article in scratch.touched[:touched]:
                shared, scratch.shared[article] = scratch.shared[article] / total, 0
                if 2 * shared < LEAST_SHARED or (len(allowed) and not allowed[article]):
                    continue
                score = fading * _similarity(articles, tables, read, article, shared, time)
                is_hidden = articles.withdrawn[article] or articles.unpublished[article]
                if score > best[article] and not is_hidden:
                    scratch.matches[count] = article
                    count += best[article] == 0
                    best[article] = score
        _keep_best(scratch.matches, count, best, out[question])
        for marked in (past, scratch.matches[:count]):
            for article in marked:
                best[article] = 0
