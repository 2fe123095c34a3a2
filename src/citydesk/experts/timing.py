"""When the article appeared, against the reader's own clicks: could they have seen it?"""

from dataclasses import dataclass
from enum import auto

import numpy as np

from citydesk.compiled import Columns, compiled, inlined
from citydesk.data.arrays import Array
from citydesk.data.tables import MINUTE
from citydesk.experts.expert import Expert
from citydesk.stream.events import VISIT_GAP, Articles, EventBatch, Events, appeared

DEPTH = 50


class TimingSignal(Columns):
    AFTER_LAST_CLICK = auto()
    AFTER_LAST_VISIT = auto()
    AFTER_LAST_ARTICLE = auto()
    CLICKS_SINCE = auto()
    VISITS_SINCE = auto()
    NEWER_READ_THIS_VISIT = auto()


@dataclass(eq=False)
class Timing(Expert):
    signals = TimingSignal.signals("timing")

    def replay(self, batch: EventBatch, candidates: Array, out: Array) -> None:
        if len(candidates):
            _score(batch.events, batch.articles, batch.asked, candidates, out)
            np.arcsinh(out, out=out)


@inlined
def _lead(time: int, other: int) -> float:
    return max(-2000.0, min(2000.0, (time - other) / (10 * MINUTE)))


@compiled
def _score(events: Events, articles: Articles, asked: Array, candidates: Array, out: Array) -> None:
    visits = np.zeros(DEPTH + 1)  # among the latest so many clicks
    for question, event in enumerate(asked):
        first, now = events.start[event], events.time[event]
        depth = min(events.start[event + 1] - first, DEPTH)
        times, read = events.past_time[first : first + depth], events.past_article[first:]
        this_visit = 0
        for back in range(depth):
            gap = (times[back - 1] if back else now) - times[back]
            visits[back + 1] = visits[back] + (gap > VISIT_GAP)
            this_visit += visits[back + 1] == 0
        for at, article in enumerate(candidates[question]):
            born = min(appeared(articles, article), now) if article >= 0 else now
            since = newer = 0
            while since < depth and times[since] > born:
                since += 1
            for back in range(this_visit):
                newer += appeared(articles, read[back]) > born
            last_click = times[0] if depth else born
            last_visit = times[this_visit] if this_visit < depth else born
            last_born = min(appeared(articles, read[0]), now) if depth else born
            out[TimingSignal.AFTER_LAST_CLICK, question, at] = _lead(born, last_click)
            out[TimingSignal.AFTER_LAST_VISIT, question, at] = _lead(born, last_visit)
            out[TimingSignal.AFTER_LAST_ARTICLE, question, at] = _lead(born, last_born)
            out[TimingSignal.CLICKS_SINCE, question, at] = since
            out[TimingSignal.VISITS_SINCE, question, at] = visits[since]
            out[TimingSignal.NEWER_READ_THIS_VISIT, question, at] = newer
