"""The simulation, written out as the two tables that a newsroom would export."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from citydesk.data.synthetic.audience import (
    DEVICES,
    SimulatedClicks,
    SimulatedReaders,
    choose_articles,
    draw_readers,
    draw_sessions,
)
from citydesk.data.synthetic.newsroom import SHARES, SimulatedArticles, draw_articles
from citydesk.data.synthetic.settings import SyntheticSettings
from citydesk.data.synthetic.words import BEATS, LOCAL_TERMS, NONLOCAL_TERMS, PHRASES
from citydesk.data.tables import complete_articles, timestamps

FIRST_DAY = int(np.datetime64("2018-12-01", "us").astype(np.int64))
SITE = "https://news.example"
NAMES_NO_PLACE = 0.1


def simulate(settings: SyntheticSettings, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    rng = np.random.default_rng(seed)
    articles = draw_articles(settings.articles, settings.days, rng)
    table = article_table(articles, rng)
    if settings.hide_labels:
        table["locality"] = ""

    readers = draw_readers(settings, rng)
    sessions = draw_sessions(readers, settings.sessions, settings.days, rng)
    return click_table(sessions, readers, articles, rng), complete_articles(table)


def click_table(
    sessions: SimulatedClicks,
    readers: SimulatedReaders,
    articles: SimulatedArticles,
    rng: np.random.Generator,
    first_day: int = FIRST_DAY,
) -> pd.DataFrame:
    chosen = choose_articles(sessions, readers, articles, rng)
    order = np.argsort(sessions.time, kind="stable")
    reader = sessions.reader[order]
    clicks = {
        "reader_id": _text((f"reader-{n}" for n in range(len(readers.town))), reader),
        "article_id": _text(_ids(articles), chosen[order]),
        "time": timestamps(first_day + sessions.time[order]),
        "region": _text(LOCAL_TERMS, readers.town[reader]),
        "device": _text(DEVICES, readers.device[reader]),
    }
    return pd.DataFrame(clicks)


def article_table(
    articles: SimulatedArticles,
    rng: np.random.Generator,
    first_day: int = FIRST_DAY,
    site: str = SITE,
) -> pd.DataFrame:
    count = len(articles.published)
    beats = np.array([BEATS[name] for name in SHARES])[articles.category, articles.theme]
    subject = beats[np.arange(count), 1 + articles.story % (beats.shape[1] - 1)]
    place = np.array([NONLOCAL_TERMS, LOCAL_TERMS])[articles.local.astype(int), articles.place]
    place[rng.random(count) < NAMES_NO_PLACE] = "The"
    table = pd.DataFrame(
        {
            "article_id": _ids(articles),
            "category": _text(SHARES, articles.category),
            "subcategory": beats[:, 0],
            "locality": np.where(articles.local, "local", "nonlocal"),
            "title": list(
                map(" ".join, zip(place, subject, rng.choice(PHRASES, count), strict=True))
            ),
            "published_at": timestamps(first_day + articles.published),
        }
    )
    slug = table["title"].str.lower().str.replace(" ", "-") + "-" + table["article_id"]
    return table.assign(url=f"{site}/" + table["subcategory"] + "/" + slug)


def _ids(articles: SimulatedArticles) -> list[str]:
    return [f"a{n}" for n in range(len(articles.published))]


def _text(names: Iterable[str], codes: NDArray) -> pd.api.extensions.ExtensionArray:
    return pd.array(list(names), dtype="str").take(codes)
