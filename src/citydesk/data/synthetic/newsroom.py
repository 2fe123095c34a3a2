"""What is published, when, and how much attention it draws."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from citydesk.data.synthetic.rhythm import running_total, warp_to_busy_hours
from citydesk.data.synthetic.settings import Category
from citydesk.data.synthetic.words import LOCAL_TERMS, THEMES
from citydesk.data.tables import DAY, HOUR

# The 2022 paper's Table 2: per cent of all articles that are (local, non-local).
SHARES: dict[Category, tuple[float, float]] = {
    "News": (34.02, 13.92),
    "Sports": (30.35, 3.40),
    "Life & Culture": (11.43, 6.89),
}
ARTICLES_PER_STORY = 2.5
DAYS_BETWEEN_FOLLOW_UPS = 0.5
# Interest is a sum of three fading parts: the front page, the day's catching up, and search.
LIFETIMES = np.array([2 * HOUR, 18 * HOUR, 14 * DAY])
ATTENTION = np.array([0.55, 0.30, 0.15])


@dataclass(frozen=True)
class SimulatedArticles:
    """One entry per article, in order of publication."""

    published: NDArray[np.int64]
    category: NDArray[np.int64]
    local: NDArray[np.bool_]
    theme: NDArray[np.int64]
    place: NDArray[np.int64]
    story: NDArray[np.int64]
    appeal: NDArray[np.float64]  # [part of interest, article]


def draw_articles(count: int, days: int, rng: np.random.Generator) -> SimulatedArticles:
    """Running stories, from the day before the log opens. Locality has no bearing on appeal."""
    shares = np.cumsum(list(SHARES.values()))
    segment = np.searchsorted(shares / shares[-1], (np.arange(count) + 0.5) / count)
    opens = (rng.random(count) < 1 / ARTICLES_PER_STORY) | (np.diff(segment, prepend=-1) > 0)
    story, stories = np.cumsum(opens) - 1, int(opens.sum())

    delay = running_total(rng.exponential(DAYS_BETWEEN_FOLLOW_UPS, count), opens)
    moment = (rng.uniform(0, days + 1, stories)[story] + delay) % (days + 1)
    order = np.argsort(moment)
    story, segment = story[order], segment[order]
    appeal = rng.lognormal(0, 1.0, stories)[story] * rng.lognormal(0, 0.8, count)
    staying_power = rng.lognormal(0, 0.7, (len(LIFETIMES), stories))[:, story]
    return SimulatedArticles(
        published=warp_to_busy_hours(moment[order] - moment.min() - 1),
        category=segment // 2,
        local=segment % 2 == 0,
        theme=rng.integers(len(THEMES), size=stories)[story],
        place=rng.integers(len(LOCAL_TERMS), size=stories)[story],
        story=story,
        appeal=appeal * staying_power,
    )


class FrontPage:
    """Draws articles in proportion to the interest in them at any moment.

    Exponential fading keeps the ratio between two published articles fixed. So one running total
    of appeal (in logs) serves every moment, cut off at the newest article.
    """

    def __init__(self, articles: SimulatedArticles) -> None:
        self.articles = articles
        head_start = articles.published / LIFETIMES[:, None]
        self.totals = np.logaddexp.accumulate(np.log(articles.appeal) + head_start, axis=1)
        self.by_story = np.argsort(articles.story, kind="stable")
        self.story_size = np.bincount(articles.story)
        self.story_start = np.cumsum(self.story_size) - self.story_size

    def draw(self, times: NDArray[np.int64], each: int, rng: np.random.Generator) -> NDArray:
        newest = np.searchsorted(self.articles.published, times) - 1
        totals = self.totals[:, newest].T
        interest = np.exp(totals - times[:, None] / LIFETIMES) * ATTENTION / LIFETIMES
        edges = np.cumsum(interest, axis=1) / interest.sum(axis=1, keepdims=True)
        chance = rng.random((len(times), each))
        parts = sum(chance > edge[:, None] for edge in edges.T[:-1])
        points = np.take_along_axis(totals, np.asarray(parts), axis=1)
        points -= rng.standard_exponential(points.shape)
        drawn = np.empty(points.shape, np.int64)
        for part, running in enumerate(self.totals):
            drawn[parts == part] = np.searchsorted(running, points[parts == part])
        return drawn

    def related(self, read: NDArray[np.int64], rng: np.random.Generator) -> NDArray[np.int64]:
        """Any article of the same story: perhaps the same one, or one that is yet to come."""
        story = self.articles.story[read]
        return self.by_story[self.story_start[story] + rng.integers(self.story_size[story])]
