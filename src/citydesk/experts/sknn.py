"""Session-based nearest neighbours."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from citydesk.compiled import compiled, inlined
from citydesk.data.arrays import Array, grown
from citydesk.data.segments import GLOBAL, Segment
from citydesk.data.tables import DAY
from citydesk.experts.expert import Expert
from citydesk.experts.settings import SKNNSettings
from citydesk.stream.events import EventBatch, Events
from citydesk.stream.histories import LONGEST_SESSION

ARTICLE, EARLIER, SIZE = range(3)  # of a click; SIZE is 0 once its session has moved on
START, LENGTH, ROOM = range(3)  # of an article's list
LATEST_CLICK, SESSION_DAY = range(2)  # of a reader
CLICKS, POOL = range(2)  # of `used`


class Index(NamedTuple):
    """A session is known by its latest click, and is listed anew under its articles with each.

    So every list is in order of recency, and merging them gives the sample and the overlaps.
    """

    clicks: Array
    sessions: Array  # by reader
    lists: Array  # by article
    pool: Array  # where the lists lie
    used: Array  # how much of `clicks` and of `pool`


@dataclass(eq=False)
class SKNN(Expert):
    """Scores an article by the summed cosine of the most similar recent sessions that hold it.

    It compares the reader's latest day, never with that reader's own session.
    """

    settings: SKNNSettings = field(default_factory=SKNNSettings)
    segment: Segment = GLOBAL
    abstains = True
    holds_readers = True

    def __post_init__(self) -> None:
        shapes = ((0, 3), (0, 2), (0, 3), (1024,), (2,))
        self.index = Index(*[np.zeros(shape, np.int32) for shape in shapes])
        self._scores = np.zeros(0, np.float32)

    @property
    def signals(self) -> tuple[str, ...]:
        return (f"sknn:{self.segment.name}",)

    def replay(self, batch: EventBatch, candidates: Array, out: Array) -> None:
        events, catalogue, index = _with_stories_before(batch.events), batch.catalogue, self.index
        inside = self.segment.mask(catalogue)
        clicks = int(inside[events.article[events.question < 0]].sum())
        self.index = index._replace(
            clicks=grown(index.clicks, int(index.used[CLICKS]) + clicks, 0),
            sessions=grown(index.sessions, events.reader.max(initial=-1) + 1, -1),
            lists=grown(index.lists, len(catalogue), 0),
        )
        self._scores = grown(self._scores, len(catalogue) + 1, 0)
        rule = inside, self.settings.sample, self.settings.neighbours
        done = 0
        while (
            done := _replay(events, done, self.index, *rule, self._scores, candidates, out)
        ) >= 0:
            pool = self.index.pool
            self.index = self.index._replace(pool=grown(pool, 2 * len(pool), 0))


def _with_stories_before(events: Events) -> Events:
    """A read that is history only joins its session with the next click, which tells of it."""
    if not len(at := np.flatnonzero(events.story_before >= 0)):
        return events
    names = "time", "reader", "question", "start"
    doubled = {name: np.insert(own := getattr(events, name), at, own[at]) for name in names}
    article = np.insert(events.article, at, events.story_before[at])
    return events._replace(article=article, **doubled)


@inlined
def _list(index: Index, article: int, click: int, sample: int) -> None:
    lists, pool = index.lists, index.pool
    start, length = lists[article, START], lists[article, LENGTH]
    if length == lists[article, ROOM]:
        # Keep the sessions that can still be sampled: one more, as the reader's own is not.
        kept, end = 0, start + length
        for position in range(end - 1, start - 1, -1):
            if kept <= sample and index.clicks[pool[position], SIZE]:
                kept += 1
                pool[end - kept] = pool[position]
        if 2 * kept >= length:
            start, lists[article, ROOM] = index.used[POOL], 2 * length + 2
            index.used[POOL] += lists[article, ROOM]
        for position in range(kept):
            pool[start + position] = pool[end - kept + position]
        lists[article, START], length = start, kept
    pool[start + length], lists[article, LENGTH] = click, length + 1


@inlined
def _observe(index: Index, reader: int, article: int, day: int, sample: int) -> bool:
    """False, with nothing changed, if the pool must grow first."""
    clicks, click = index.clicks, index.used[CLICKS]
    earlier = (
        index.sessions[reader, LATEST_CLICK] if index.sessions[reader, SESSION_DAY] == day else -1
    )
    size = clicks[earlier, SIZE] + 1 if earlier >= 0 else 1
    if size > LONGEST_SESSION:
        return True
    clicks[click, ARTICLE], clicks[click, EARLIER] = article, earlier
    needed, member = np.int64(0), click
    while member >= 0:
        needed += 2 * index.lists[clicks[member, ARTICLE], ROOM] + 2
        member = clicks[member, EARLIER]
    if index.used[POOL] + needed > len(index.pool):
        return False
    clicks[click, SIZE] = size
    if earlier >= 0:
        clicks[earlier, SIZE] = 0
    index.sessions[reader, LATEST_CLICK], index.sessions[reader, SESSION_DAY] = click, day
    index.used[CLICKS] += 1
    member = click
    while member >= 0:
        _list(index, clicks[member, ARTICLE], click, sample)
        member = clicks[member, EARLIER]
    return True


@compiled
def _neighbours(
    index: Index, session: Array, own: int, sample: int, most: int
) -> tuple[Array, Array]:
    """The most similar of the sampled sessions; of equals, the more recent."""
    lists, pool, clicks = index.lists, index.pool, index.clicks
    position, head = np.empty(len(session), np.int64), np.empty(len(session), np.int32)
    latest = -1
    for member, article in enumerate(session):
        position[member] = lists[article, START] + lists[article, LENGTH] - 1
        head[member] = pool[position[member]] if lists[article, LENGTH] else -1
        latest = max(latest, head[member])
    best, similarity = np.empty(most + 1, np.int32), np.zeros(most + 1)
    sampled = found = 0
    while latest >= 0 and sampled < sample:
        click, latest, shared = latest, -1, 0
        for member in range(len(session)):
            if head[member] == click:
                shared += 1
                position[member] -= 1
                more = position[member] >= lists[session[member], START]
                head[member] = pool[position[member]] if more else -1
            latest = max(latest, head[member])
        size = clicks[click, SIZE]
        if size == 0 or click == own:
            continue
        sampled += 1
        squared = shared * shared / size  # orders as the cosine does, with exact ties
        if squared > similarity[most - 1]:
            rank, found = found, min(found + 1, most)
            while rank > 0 and similarity[rank - 1] < squared:
                best[rank], similarity[rank] = best[rank - 1], similarity[rank - 1]
                rank -= 1
            best[rank], similarity[rank] = click, squared
    return best[:found], similarity


@compiled
def _score(
    events: Events, event: int, index: Index, inside: Array, sample: int, most: int,
    scores: Array, candidates: Array, out: Array,
) -> None:  # fmt: skip
    clicks, session, reader = (
        index.clicks,
        np.empty(LONGEST_SESSION, np.int32),
        events.reader[event],
    )
    size, day = 0, -1
    for past in range(events.start[event], events.start[event + 1]):
        if size == len(session) or (size and events.past_time[past] // DAY != day):
            break
        if inside[events.past_article[past]]:
            session[size], day = events.past_article[past], events.past_time[past] // DAY
            size += 1
    known = reader >= 0 and index.sessions[reader, SESSION_DAY] == day
    own = index.sessions[reader, LATEST_CLICK] if known else -1
    best, similarity = _neighbours(index, session[:size], own, sample, most)
    for rank, click in enumerate(best):
        while click >= 0:
            scores[clicks[click, ARTICLE]] += np.sqrt(similarity[rank] / size)
            click = clicks[click, EARLIER]
    for position, candidate in enumerate(candidates):
        out[position] = scores[candidate] if scores[candidate] > 0 else np.nan
    for click in best:
        while click >= 0:
            scores[clicks[click, ARTICLE]], click = 0, clicks[click, EARLIER]


@compiled
def _replay(
    events: Events, first: int, index: Index, inside: Array, sample: int, most: int,
    scores: Array, candidates: Array, out: Array,
) -> int:  # fmt: skip
    """Returns -1, or the event to go on from once the pool has grown."""
    for event in range(first, len(events.time)):
        article, question = events.article[event], events.question[event]
        if question >= 0:
            listed, own = candidates[question], out[0, question]
            _score(events, event, index, inside, sample, most, scores, listed, own)
        elif inside[article]:
            day = events.time[event] // DAY
            if not _observe(index, events.reader[event], article, day, sample):
                return event
    return -1
