"""The candidate rule: merge short lists of the most-read articles by reciprocal rank."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from citydesk.compiled import compiled, inlined
from citydesk.data.arrays import Array, grown
from citydesk.data.tables import HOUR, MINUTE, NEVER
from citydesk.stream.component import Component
from citydesk.stream.decay import NO_CLICKS, add_click
from citydesk.stream.events import Articles, EventBatch, Events, on_offer

SITE_LENGTH, GROUP_LENGTH = 512, 24
# A group of clicks has a list too: each context value, each category, what follows each article.
# Past these numbers groups share lists, so memory stays bounded.
CONTEXT_ROWS, CATEGORY_ROWS, ARTICLE_ROWS = 1021, 1024, 65_536
FIRST_ARTICLE_ROW = CONTEXT_ROWS + CATEGORY_ROWS
GROUP_HALF_LIFE = float(2 * HOUR)
RECENT_READS, NEWEST_ARTICLES = 5, 10
EVERYTHING = np.empty(0, np.bool_)
READ = -1.0  # in `votes`


class TopLists(NamedTuple):
    """Each row lists articles, the most read first, beside their log counts."""

    half_lives: Array
    log_counts: Array  # [article, half-life]
    site_articles: Array  # [half-life, position]
    site_counts: Array
    group_articles: Array
    group_counts: Array


@dataclass(eq=False)
class Retriever(Component):
    size: int = 80
    # In minutes, a site-wide list each. With none, the newest articles are retrieved.
    half_lives: tuple[float, ...] = (10.0, 90.0, 720.0)
    personal: bool = True  # False leaves only the site-wide lists
    state_arrays = TopLists._fields[1:]

    def __post_init__(self) -> None:
        site, group = (len(self.half_lives), SITE_LENGTH), (0, GROUP_LENGTH)
        self.log_counts = np.empty((0, len(self.half_lives)))
        self.site_articles, self.site_counts = np.full(site, -1, np.int32), np.full(site, NO_CLICKS)
        self.group_articles, self.group_counts = np.empty(group, np.int32), np.empty(group)
        self._lives = np.array(self.half_lives, float) * MINUTE
        self._votes, self._voted = np.empty(0), np.empty(0, np.int32)

    def replay(self, batch: EventBatch, allowed: Array = EVERYTHING, wanted: int = 0) -> Array:
        """Each question's candidates, [question, position], padded with -1.

        The first `size` never depend on the request. More follow where those hold fewer than
        `wanted` of the `allowed` articles.
        """
        articles = len(batch.catalogue)
        if articles > len(self._votes):
            self.log_counts = grown(self.log_counts, articles, NO_CLICKS)
            self._votes = np.zeros(len(self.log_counts))
            self._voted = np.empty(len(self.log_counts), np.int32)
        if self.personal:
            rows = FIRST_ARTICLE_ROW + min(articles, ARTICLE_ROWS)
            self.group_articles = grown(self.group_articles, rows, -1)
            self.group_counts = grown(self.group_counts, rows, NO_CLICKS)
        lists = TopLists(self._lives, *[getattr(self, name) for name in self.state_arrays])
        out = np.full((len(batch.asked), self.size + min(wanted, articles)), -1, np.int32)
        scratch = self._votes, self._voted
        used = _replay(batch.events, batch.articles, lists, *scratch, allowed, self.size, out)
        return np.ascontiguousarray(out[:, : max(used, self.size)])


@inlined
def _position_of(listed: Array, row: int, article: int) -> int:
    """Where the article is, or else the first free position, or else the last."""
    at = 0
    while at < listed.shape[1] - 1 and listed[row, at] != article and listed[row, at] >= 0:
        at += 1
    return at


@inlined
def _move_up(listed: Array, counts: Array, row: int, at: int, article: int, count: float) -> None:
    if count < counts[row, at]:
        return
    while at > 0 and counts[row, at - 1] < count:
        listed[row, at], counts[row, at] = listed[row, at - 1], counts[row, at - 1]
        at -= 1
    listed[row, at], counts[row, at] = article, count


@inlined
def _group_row(events: Events, articles: Articles, event: int, group: int, article: int) -> int:
    """The lists that a click goes to: its contexts, its category, and the read before it."""
    contexts = events.context.shape[1]
    if group < contexts:
        value = events.context[event, group]
        return (value + 97 * group) % CONTEXT_ROWS if value >= 0 else -1
    if group == contexts:
        category = articles.category[article]
        return CONTEXT_ROWS + category % CATEGORY_ROWS if category >= 0 else -1
    past = events.start[event] + group - contexts - 1
    if past < events.start[event + 1]:
        return FIRST_ARTICLE_ROW + events.past_article[past] % ARTICLE_ROWS
    return -1


@compiled
def _observe(events: Events, articles: Articles, lists: TopLists, first: int, end: int) -> None:
    for event in range(first, end):
        article, time = events.article[event], events.time[event]
        for row in range(len(lists.half_lives)):
            count = add_click(lists.log_counts[article, row], time, lists.half_lives[row])
            lists.log_counts[article, row] = count
            if count >= lists.site_counts[row, -1]:
                at = _position_of(lists.site_articles, row, article)
                _move_up(lists.site_articles, lists.site_counts, row, at, article, count)
        for group in range(events.context.shape[1] + 2 if len(lists.group_counts) else 0):
            row = _group_row(events, articles, event, group, article)
            if row >= 0:
                at = _position_of(lists.group_articles, row, article)
                is_listed = lists.group_articles[row, at] == article
                count = lists.group_counts[row, at] if is_listed else NO_CLICKS
                count = add_click(count, time, GROUP_HALF_LIFE)
                _move_up(lists.group_articles, lists.group_counts, row, at, article, count)


@compiled
def _vote(
    ranked: Array, weight: float, most: int, articles: Articles, time: int, votes: Array,
    voted: Array, count: int,
) -> int:  # fmt: skip
    """Reciprocal-rank votes for a list's first unread articles. Returns how many have a vote."""
    rank = 0
    for article in ranked:
        if article < 0 or rank == most:
            break
        if votes[article] != READ and on_offer(articles, article, time):
            if votes[article] == 0:
                voted[count] = article
                count += 1
            votes[article] += weight / (rank + 4)
            rank += 1
    return count


@inlined
def published_by(articles: Articles, time: int) -> int:
    low, high = 0, len(articles.by_publication)
    while low < high:
        middle = (low + high) // 2
        if articles.published[articles.by_publication[middle]] <= time:
            low = middle + 1
        else:
            high = middle
    return low


@compiled
def _count_votes(
    events: Events, articles: Articles, lists: TopLists, event: int, size: int, votes: Array,
    voted: Array,
) -> int:  # fmt: skip
    time, groups = events.time[event], lists.group_articles
    count: int = np.int64(0)  # type: ignore[assignment]
    published = articles.by_publication[: published_by(articles, time)]
    if len(lists.half_lives) == 0:
        return _vote(published[::-1], 1.0, size, articles, time, votes, voted, count)
    for row in range(len(lists.half_lives)):
        ranked = lists.site_articles[row]
        count = _vote(ranked, 1 / (1 + row), size, articles, time, votes, voted, count)
    if len(groups) == 0:
        return count
    contexts, first = events.context.shape[1], events.start[event]
    for group in range(contexts):
        row = _group_row(events, articles, event, group, 0)
        if row >= 0:
            count = _vote(groups[row], 0.8 / contexts, size, articles, time, votes, voted, count)
    for back in range(min(RECENT_READS, events.start[event + 1] - first)):
        read, weight = events.past_article[first + back], 1 / (1 + back)
        followers = groups[FIRST_ARTICLE_ROW + read % ARTICLE_ROWS]
        count = _vote(followers, 0.5 * weight, size, articles, time, votes, voted, count)
        row = _group_row(events, articles, event, contexts, read)
        if row >= 0:
            count = _vote(groups[row], 0.25 * weight, size, articles, time, votes, voted, count)
    for back in range(min(len(published), NEWEST_ARTICLES)):
        newest = published[len(published) - 1 - back : len(published) - back]
        count = _vote(newest, 0.4 / (4 + back), size, articles, time, votes, voted, count)
    return count


@compiled
def _append_best(
    pool: Array, keys: Array, allowed: Array, most: int, votes: Array, out: Array, filled: int
) -> int:
    """Move the best of the pool to `out`. They are marked as read, so none is taken twice."""
    end = filled + most
    for position in np.argsort(-keys, kind="mergesort"):
        article = pool[position]
        if filled == end:
            break
        if votes[article] != READ and (len(allowed) == 0 or allowed[article]):
            out[filled], votes[article] = article, READ
            filled += 1
    return filled


@inlined
def _read_or_undated(
    articles: Articles, counts: Array, time: int, allowed: Array, votes: Array, pool: Array,
    keys: Array,
) -> int:  # fmt: skip
    """Fill the pool with them, and return how many there are."""
    count = 0
    for article in range(len(pool)):
        if len(allowed) and not allowed[article]:
            continue
        if counts.shape[1] and counts[article, -1] > NO_CLICKS:
            keys[count] = counts[article, -1]
        elif articles.published[article] == NEVER:
            keys[count] = -2e9 + articles.first_click[article] / HOUR
        else:
            continue
        if votes[article] != READ and on_offer(articles, article, time):
            pool[count], count = article, count + 1
    return count


@inlined
def _newest_unread(
    articles: Articles, counts: Array, time: int, allowed: Array, votes: Array, pool: Array,
    keys: Array,
) -> int:  # fmt: skip
    """The same, until the pool is full."""
    count, position = 0, published_by(articles, time)
    while position and count < len(pool):
        position -= 1
        article = articles.by_publication[position]
        if len(allowed) and not allowed[article]:
            continue
        is_unread = not counts.shape[1] or counts[article, -1] == NO_CLICKS
        if is_unread and votes[article] != READ and on_offer(articles, article, time):
            pool[count], keys[count] = article, -1e9 + articles.published[article] / HOUR
            count += 1
    return count


@compiled
def _top_up(
    articles: Articles, lists: TopLists, time: int, allowed: Array, most: int, votes: Array,
    out: Array, filled: int,
) -> int:  # fmt: skip
    """When the lists run out, search the catalogue: the most read, the newest, then the undated."""
    pool, keys = np.empty(len(articles.published), np.int32), np.empty(len(articles.published))
    counts = lists.log_counts
    count = _read_or_undated(articles, counts, time, allowed, votes, pool, keys)
    rest = slice(count, count + most)
    count += _newest_unread(articles, counts, time, allowed, votes, pool[rest], keys[rest])
    return _append_best(pool[:count], keys[:count], allowed, most, votes, out, filled)


@compiled
def _replay(
    events: Events, articles: Articles, lists: TopLists, votes: Array, voted: Array,
    allowed: Array, size: int, out: Array,
) -> int:  # fmt: skip
    observed, widest = np.int64(0), 0
    for event in range(len(events.time)):
        if events.question[event] < 0:
            continue
        _observe(events, articles, lists, observed, event)
        observed, time, row = np.int64(event + 1), events.time[event], out[events.question[event]]
        past = events.past_article[events.start[event] : events.start[event + 1]]
        for article in past:
            votes[article] = READ
        pool = voted[: _count_votes(events, articles, lists, event, size, votes, voted)]
        keys = np.empty(len(pool))
        for position, article in enumerate(pool):
            keys[position] = votes[article]
        filled, mask, missing = np.int64(0), allowed[:0], size
        for _ in range(2):  # the usual candidates, then what the request still lacks
            end = filled + missing
            if filled < end:
                filled = _append_best(pool, keys, mask, missing, votes, row, filled)
            if filled < end:
                filled = _top_up(articles, lists, time, mask, end - filled, votes, row, filled)
            mask, missing = allowed, len(row) - size
            for article in row[:filled]:
                missing -= len(allowed) == 0 or allowed[article]
        widest = max(widest, filled)  # type: ignore[assignment]
        for marked in (past, pool, row[:filled]):
            for article in marked:
                votes[article] = 0
    _observe(events, articles, lists, observed, len(events.time))
    return widest
