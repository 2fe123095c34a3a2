"""Who reads, when, and which article they choose."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from citydesk.data.synthetic.newsroom import SHARES, FrontPage, SimulatedArticles
from citydesk.data.synthetic.rhythm import running_total, warp_to_busy_hours
from citydesk.data.synthetic.settings import SyntheticSettings
from citydesk.data.synthetic.words import LOCAL_TERMS, THEMES
from citydesk.data.tables import DAY, SECOND

DEVICES = {"mobile": 0.6, "desktop": 0.3, "tablet": 0.1}
READERS_PER_DAILY_SESSION = 16
CLICKS_PER_SESSION = 3.5
NEW_VISIT = 0.2  # the chance that a session's next click comes at another time of day
FOLLOW_STORY = 0.35  # the chance of looking for more of the story just read
HEADLINES_SEEN = 24
CHUNK = 20_000


@dataclass(frozen=True)
class SimulatedReaders:
    """A general taste for categories and themes, and a local one for categories and towns.

    Each taste averages 1 over readers, so the local taste moves no clicks towards local news.
    """

    activity: NDArray[np.float64]
    town: NDArray[np.int64]
    device: NDArray[np.int64]
    categories: NDArray[np.float64]
    themes: NDArray[np.float64]
    local_categories: NDArray[np.float64]
    towns: NDArray[np.float64]
    local_taste: NDArray[np.float64]  # by category

    def preference(self, reader: NDArray, article: NDArray, articles: SimulatedArticles) -> NDArray:
        category = articles.category[article]
        general = self.categories[reader, category] * self.themes[reader, articles.theme[article]]
        town = self.towns[reader, articles.place[article]]
        local = self.local_categories[reader, category] * town
        return general + self.local_taste[category] * articles.local[article] * (local - general)


@dataclass(frozen=True)
class SimulatedClicks:
    """One entry per click, session by session. `step` counts a session's clicks from 0."""

    reader: NDArray[np.int64]
    time: NDArray[np.int64]
    step: NDArray[np.int64]


def draw_readers(settings: SyntheticSettings, rng: np.random.Generator) -> SimulatedReaders:
    count = round(READERS_PER_DAILY_SESSION * settings.sessions / settings.days)

    def taste(choices: int, evenness: float) -> NDArray[np.float64]:
        return choices * (0.95 * rng.dirichlet(np.full(choices, evenness), count) + 0.05 / choices)

    towns = taste(len(LOCAL_TERMS), 0.1)
    by_category = settings.local_taste_by_category
    return SimulatedReaders(
        activity=rng.lognormal(0, 1.5, count),
        town=towns.argmax(axis=1),
        device=rng.choice(len(DEVICES), count, p=list(DEVICES.values())),
        categories=taste(len(SHARES), 1.0),
        themes=taste(len(THEMES), 0.15),
        local_categories=taste(len(SHARES), 1.0),
        towns=towns,
        local_taste=np.array([by_category.get(name, settings.local_taste) for name in SHARES]),
    )


def draw_sessions(
    readers: SimulatedReaders, sessions: int, days: int, rng: np.random.Generator
) -> SimulatedClicks:
    """One-day sessions of two or more clicks, in one visit or several."""
    day = np.arange(sessions) * days // sessions
    chance = readers.activity / readers.activity.sum()
    reader = np.concatenate(
        [rng.choice(len(chance), today, replace=False, p=chance) for today in np.bincount(day)]
    )
    lengths = 1 + rng.geometric(1 / (CLICKS_PER_SESSION - 1), sessions)
    session = np.repeat(np.arange(sessions), lengths)
    step = running_total(np.ones_like(session), np.diff(session, prepend=-1) > 0)

    arrives = (step == 0) | (rng.random(len(step)) < NEW_VISIT)
    arrival = warp_to_busy_hours(rng.random(int(arrives.sum())))[np.cumsum(arrives) - 1]
    reading = (rng.lognormal(np.log(70), 0.8, len(step)) * SECOND).astype(np.int64)
    time = day[session] * DAY + (arrival + running_total(reading, arrives)) % DAY
    return SimulatedClicks(reader[session], time[np.lexsort((time, session))], step)


def pick(weights: NDArray[np.float64], rng: np.random.Generator) -> NDArray[np.int64]:
    """One position along the last axis, in proportion to its weight."""
    return np.argmax(weights / rng.standard_exponential(weights.shape), axis=-1)


def choose_articles(
    sessions: SimulatedClicks,
    readers: SimulatedReaders,
    articles: SimulatedArticles,
    rng: np.random.Generator,
) -> NDArray:
    """Each click's article: more of the last story, or a pick among the headlines on show."""
    page = FrontPage(articles)
    chosen = np.full(len(sessions.time), -1)
    for step in range(sessions.step.max() + 1):
        clicks = np.flatnonzero(sessions.step == step)
        for rows in np.split(clicks, range(CHUNK, len(clicks), CHUNK)):
            earlier = chosen[rows[:, None] - np.arange(1, step + 1)]
            shown = page.draw(sessions.time[rows], HEADLINES_SEEN, rng)
            preference = readers.preference(sessions.reader[rows, None], shown, articles)
            preference[(shown[:, :, None] == earlier[:, None, :]).any(axis=2)] = 1e-9
            chosen[rows] = shown[np.arange(len(rows)), pick(preference, rng)]
            if step:
                related = page.related(earlier[:, 0], rng)
                follows = rng.random(len(rows)) < FOLLOW_STORY
                follows &= articles.published[related] < sessions.time[rows]
                follows &= (related[:, None] != earlier).all(axis=1)
                chosen[rows[follows]] = related[follows]
    return chosen
