"""Which ranker a query names. A version beside the champion is added when first asked for."""

import asyncio

from citydesk.recommender.ranker import BASELINES
from citydesk.serving.champion import ChampionLoader
from citydesk.store.live_model import LiveModel
from citydesk.tracking.loading import load_ranker, version_named
from citydesk.tracking.registry import CHAMPION

MAX_VERSIONS = 4  # beside the champion; one more replaces the one that was added first


class Rankers:
    def __init__(self, loader: ChampionLoader) -> None:
        self._loader = loader
        self._one_at_a_time = asyncio.Lock()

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

    def evict(self, live: LiveModel) -> None:
        """Call it while no query waits for its answer."""
        if not self._one_at_a_time.locked():
            for oldest in [*filter(str.isdecimal, live.model.state.rankers)][:-MAX_VERSIONS]:
                live.model.state.remove(oldest)
