"""The synthetic newspaper, dated now."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from citydesk.data.synthetic.audience import draw_readers, draw_sessions
from citydesk.data.synthetic.newsroom import draw_articles
from citydesk.data.synthetic.settings import SyntheticSettings
from citydesk.data.synthetic.tables import article_table, click_table
from citydesk.data.tables import DAY, HOUR, now

SETTINGS = SyntheticSettings(days=6, audience=10)
OPENING = 4 * DAY + 14 * HOUR  # of its own time: a busy hour, whatever the machine's clock says

Story = dict[str, Any]


class Newspaper:
    """Its later stories are scheduled, and come out while the demo runs."""

    def __init__(self, address: str) -> None:
        self.address, self._first_day = address, now() - OPENING
        self._rng = rng = np.random.default_rng(0)
        self.articles = draw_articles(SETTINGS.articles, SETTINGS.days, rng)
        self.readers = draw_readers(SETTINGS, rng)
        table = article_table(self.articles, rng, self._first_day, address)
        self.table = table.assign(image=f"{address}/pictures/" + table["article_id"] + ".svg")
        self.stories: list[Story] = self.table.to_dict("records")
        self.numbers = {story["url"]: number for number, story in enumerate(self.stories)}

    def clock(self) -> int:
        """Now, in the simulation's own time."""
        return now() - self._first_day

    def published(self) -> list[Story]:
        """Newest first."""
        return self.stories[: np.searchsorted(self.articles.published, self.clock())][::-1]

    def past_clicks(self) -> pd.DataFrame:
        sessions = draw_sessions(self.readers, SETTINGS.sessions, SETTINGS.days, self._rng)
        past = replace(
            sessions, **{k: v[sessions.time < OPENING] for k, v in vars(sessions).items()}
        )
        return click_table(past, self.readers, self.articles, self._rng, self._first_day)
