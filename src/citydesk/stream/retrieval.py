"""The candidate rule: merge short leaderboards of what is being read."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from citydesk.compiled import compiled, inlined
from citydesk.data.arrays import Array, grown
from citydesk.data.tables import HOUR, MINUTE, NEVER
from citydesk.stream.component import Component
from citydesk.stream.decay import COLD, warmed
from citydesk.stream.events import Articles, EventBatch, Events, on_offer

SITE_PLACES, NICHE_PLACES = 512, 24
# Niche boards: one for each context value, each category, and what follows each article.
# Past these numbers they share boards, so memory stays bounded.
CONTEXT_ROWS, CATEGORY_ROWS, ARTICLE_ROWS = 1021, 1024, 65_536
FIRST_ARTICLE_ROW = CONTEXT_ROWS + CATEGORY_ROWS
NICHE_HALF_LIFE = float(2 * HOUR)
RECENT_READS, NEWEST_ARTICLES = 5, 10
EVERYTHING = np.empty(0, np.bool_)
READ = -1.0  # in `votes`


class Boards(NamedTuple):
    """Each row lists articles, hottest first."""

    half_lives: Array
    heat: Array  # [article, half-life]
    site_articles: Array  # [half-life, place]
    site_heat: Array
    niche_articles: Array
    niche_heat: Array


@dataclass(eq=False)
class Retriever(Component):
    places: int = 80
    half_lives: tuple[float, ...] = (10.0, 90.0, 720.0)  # in minutes, a site-wide board each
    personal: bool = True  # False leaves only the site-wide boards
    state_arrays = Boards._fields[1:]

    def __post_init__(self) -> None:
        site, niche = (len(self.half_lives), SITE_PLACES), (0, NICHE_PLACES)
        self.heat = np.empty((0, len(self.half_lives)))
        self.site_articles, self.site_heat = np.full(site, -1, np.int32), np.full(site, COLD)
        self.niche_articles, self.niche_heat = np.empty(niche, np.int32), np.empty(niche)
        self._lives = np.array(self.half_lives, float) * MINUTE
        self._votes, self._voted = np.empty(0), np.empty(0, np.int32)

    def replay(self, batch: EventBatch, allowed: Array = EVERYTHING, wanted: int = 0) -> Array:
        """Each question's candidates, [question, place], with -1 in empty places.

        The first `places` never depend on the request. More follow where those hold fewer than
        `wanted` of the `allowed` articles.
        """
        articles = len(batch.catalogue)
        if articles > len(self._votes):
            self.heat = grown(self.heat, articles, COLD)
            self._votes, self._voted = np.zeros(len(self.heat)), np.empty(len(self.heat), np.int32)
        if self.personal:
            rows = FIRST_ARTICLE_ROW + min(articles, ARTICLE_ROWS)
            self.niche_articles = grown(self.niche_articles, rows, -1)
            self.niche_heat = grown(self.niche_heat, rows, COLD)
        boards = Boards(self._lives, *[getattr(self, name) for name in self.state_arrays])
        out = np.full((len(batch.asked), self.places + min(wanted, articles)), -1, np.int32)
        scratch = self._votes, self._voted
        used = _replay(batch.events, batch.articles, boards, *scratch, allowed, self.places, out)
        return np.ascontiguousarray(out[:, : max(used, self.places)])


@inlined
def _place_of(listed: Array, row: int, article: int) -> int:
    """Where the article is, or else the first free place, or else the last."""
    place = 0
    while place < listed.shape[1] - 1 and listed[row, place] != article and listed[row, place] >= 0:
        place += 1
    return place


@inlined
def _raise(listed: Array, heats: Array, row: int, place: int, article: int, heat: float) -> None:
    if heat < heats[row, place]:
        return
    while place > 0 and heats[row, place - 1] < heat:
        listed[row, place], heats[row, place] = listed[row, place - 1], heats[row, place - 1]
        place -= 1
    listed[row, place], heats[row, place] = article, heat


@inlined
def _niche_row(events: Events, articles: Articles, event: int, niche: int, article: int) -> int:
    """The boards that a click goes to: its contexts, its category, and the read before it."""
    contexts = events.context.shape[1]
    if niche < contexts:
        value = events.context[event, niche]
        return (value + 97 * niche) % CONTEXT_ROWS if value >= 0 else -1
    if niche == contexts:
        category = articles.category[article]
        return CONTEXT_ROWS + category % CATEGORY_ROWS if category >= 0 else -1
    past = events.start[event] + niche - contexts - 1
    if past < events.start[event + 1]:
        return FIRST_ARTICLE_ROW + events.past_article[past] % ARTICLE_ROWS
    return -1


@compiled
def _observe(events: Events, articles: Articles, boards: Boards, first: int, end: int) -> None:
    for event in range(first, end):
        article, time = events.article[event], events.time[event]
        for row in range(len(boards.half_lives)):
            heat = warmed(boards.heat[article, row], time, boards.half_lives[row])
            boards.heat[article, row] = heat
            if heat >= boards.site_heat[row, -1]:
                place = _place_of(boards.site_articles, row, article)
                _raise(boards.site_articles, boards.site_heat, row, place, article, heat)
        for niche in range(events.context.shape[1] + 2 if len(boards.niche_heat) else 0):
            row = _niche_row(events, articles, event, niche, article)
            if row >= 0:
                place = _place_of(boards.niche_articles, row, article)
                listed = boards.niche_articles[row, place] == article
                heat = warmed(
                    boards.niche_heat[row, place] if listed else COLD, time, NICHE_HALF_LIFE
                )
                _raise(boards.niche_articles, boards.niche_heat, row, place, article, heat)


@compiled
def _vote(
    ranked: Array, weight: float, most: int, articles: Articles, time: int, votes: Array,
    voted: Array, count: int,
) -> int:  # fmt: skip
    """Reciprocal-rank votes for a board's first unread articles. Returns how many have a vote."""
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


@compiled
def _poll(
    events: Events, articles: Articles, boards: Boards, event: int, places: int, votes: Array,
    voted: Array,
) -> int:  # fmt: skip
    time, count, niches = events.time[event], np.int64(0), boards.niche_articles
    for row in range(len(boards.half_lives)):
        ranked = boards.site_articles[row]
        count = _vote(ranked, 1 / (1 + row), places, articles, time, votes, voted, count)
    if len(niches) == 0:
        return count  # type: ignore[return-value]
    contexts, first = events.context.shape[1], events.start[event]
    for niche in range(contexts):
        row = _niche_row(events, articles, event, niche, 0)
        if row >= 0:
            count = _vote(niches[row], 0.8 / contexts, places, articles, time, votes, voted, count)
    for back in range(min(RECENT_READS, events.start[event + 1] - first)):
        read, weight = events.past_article[first + back], 1 / (1 + back)
        followers = niches[FIRST_ARTICLE_ROW + read % ARTICLE_ROWS]
        count = _vote(followers, 0.5 * weight, places, articles, time, votes, voted, count)
        row = _niche_row(events, articles, event, contexts, read)
        if row >= 0:
            count = _vote(niches[row], 0.25 * weight, places, articles, time, votes, voted, count)
    low, high = 0, len(articles.by_publication)
    while low < high:
        middle = (low + high) // 2
        if articles.published[articles.by_publication[middle]] <= time:
            low = middle + 1
        else:
            high = middle
    for back in range(min(low, NEWEST_ARTICLES)):
        newest = articles.by_publication[low - 1 - back : low - back]
        count = _vote(newest, 0.4 / (4 + back), places, articles, time, votes, voted, count)
    return count  # type: ignore[return-value]


@compiled
def _append_best(
    pool: Array, merit: Array, allowed: Array, most: int, votes: Array, out: Array, filled: int
) -> int:
    """Move the best of the pool to `out`. They are marked as read, so none is taken twice."""
    end = filled + most
    for position in np.argsort(-merit, kind="mergesort"):
        article = pool[position]
        if filled == end:
            break
        if votes[article] != READ and (len(allowed) == 0 or allowed[article]):
            out[filled], votes[article] = article, READ
            filled += 1
    return filled


@compiled
def _top_up(
    articles: Articles, boards: Boards, time: int, allowed: Array, most: int, votes: Array,
    out: Array, filled: int,
) -> int:  # fmt: skip
    """When the boards run out, search the catalogue: the hottest first, then the newest."""
    pool, merit = np.empty(len(articles.published), np.int32), np.empty(len(articles.published))
    count = 0
    for article in range(len(pool)):
        if votes[article] != READ and (len(allowed) == 0 or allowed[article]):  # noqa: SIM102
            if on_offer(articles, article, time):
                heat, published = boards.heat[article, -1], articles.published[article]
                unread_merit = -1e9 + (published if published != NEVER else 0) / HOUR
                pool[count], merit[count] = article, heat if heat > COLD else unread_merit
                count += 1
    return _append_best(pool[:count], merit[:count], allowed, most, votes, out, filled)


@compiled
def _replay(
    events: Events, articles: Articles, boards: Boards, votes: Array, voted: Array,
    allowed: Array, places: int, out: Array,
) -> int:  # fmt: skip
    observed, widest = np.int64(0), 0
    for event in range(len(events.time)):
        if events.question[event] < 0:
            continue
        _observe(events, articles, boards, observed, event)
        observed, time, row = event + 1, events.time[event], out[events.question[event]]  # type: ignore[assignment]
        past = events.past_article[events.start[event] : events.start[event + 1]]
        for article in past:
            votes[article] = READ
        pool = voted[: _poll(events, articles, boards, event, places, votes, voted)]
        merit = np.empty(len(pool))
        for position, article in enumerate(pool):
            merit[position] = votes[article]
        filled, rule, missing = np.int64(0), allowed[:0], places
        for _ in range(2):  # the usual places, then what the request still lacks
            end = filled + missing
            if filled < end:
                filled = _append_best(pool, merit, rule, missing, votes, row, filled)
            if filled < end:
                filled = _top_up(articles, boards, time, rule, end - filled, votes, row, filled)
            rule, missing = allowed, len(row) - places
            for article in row[:filled]:
                missing -= len(allowed) == 0 or allowed[article]
        widest = max(widest, filled)  # type: ignore[assignment]
        for marked in (past, pool, row[:filled]):
            for article in marked:
                votes[article] = 0
    _observe(events, articles, boards, observed, len(events.time))
    return widest
