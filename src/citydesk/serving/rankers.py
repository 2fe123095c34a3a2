"""Which ranker a query names. A version beside the champion is added when first asked for."""

import asyncio
from collections.abc import Iterable

from citydesk.recommender.ranker import BASELINES
from citydesk.serving.champion import ChampionLoader
from citydesk.store.live_model import LiveModel
from citydesk.tracking.loading import load_ranker, version_named
from citydesk.tracking.registry import CHAMPION

MAX_VERSIONS = 4  # beside the champion and those of boxes. One more replaces the first


class Rankers:
    def __init__(self, loader: ChampionLoader) -> None:
        self._loader = loader
        self._one_at_a_time = asyncio.Lock()
        self._kept: set[str] = set()
        self.failing: dict[str, Exception] = {}  # of those that boxes use

    async def ready(self, name: str, live: LiveModel) -> str:
        """A baseline's name or a version's number, once the model has it. Empty: the champion."""
        if name in ("", CHAMPION, *BASELINES):
            return "" if name == CHAMPION else name
        number, state = version_named(name, self._loader.aliases), live.model.state
        if number != live.version and number not in state.rankers:
            async with self._one_at_a_time:
                if number not in state.rankers:
                    ranker = await asyncio.to_thread(load_ranker, self._loader.registry, number)
                    with state.adding(number, ranker) as backfill:
                        await asyncio.to_thread(backfill)
        return "" if number == live.version else number

    async def keep_ready(self, names: Iterable[str], live: LiveModel) -> None:
        """For the boxes and their tests, whose readers must not wait for a version to load."""
        kept, failing = set(), {}
        for name in names:
            try:
                kept.add(await self.ready(name, live))
            except Exception as error:
                failing[name] = error
        self._kept, self.failing = kept, failing

    def evict(self, live: LiveModel) -> None:
        """Call it while no query waits for its answer."""
        if not self._one_at_a_time.locked():
            versions = filter(str.isdecimal, live.model.state.rankers)
            for oldest in [one for one in versions if one not in self._kept][:-MAX_VERSIONS]:
                live.model.state.remove(oldest)
