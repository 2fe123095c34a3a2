"""Erases the readers who withdraw their consent. An erasure is costly, so they go in batches."""

import asyncio

from citydesk.serving.service import Service
from citydesk.store.readers import known_readers
from citydesk.store.rows import Writes

SETTLE_SECONDS = 0.5  # for the reader's last page view to reach the store, from any worker
PAUSE_SECONDS = 5
MOST_PENDING = 10_000


class Erasures:
    def __init__(self, service: Service) -> None:
        self._service, self._pending = service, set[str]()

    def add(self, reader_id: str) -> bool:
        if has_room := len(self._pending) < MOST_PENDING:
            self._pending.add(reader_id)
        return has_room

    async def run(self) -> None:
        while True:
            asked = list(self._pending)
            await asyncio.sleep(SETTLE_SECONDS)
            if asked:
                with self._service.problems.watching("consent"):
                    await self._erase(asked)
                await asyncio.sleep(PAUSE_SECONDS)

    async def flush(self) -> None:
        if self._pending:
            await self._erase(list(self._pending))

    async def _erase(self, asked: list[str]) -> None:
        """An erasure is kept for good, so an id that nothing knows leaves none."""
        service = self._service
        await service.flush()
        known = await asyncio.to_thread(known_readers, service.store, asked)
        known.update(one for one in asked if service.live.model.stream.readers.get(one) >= 0)
        if known:
            await service.write(Writes(erased=sorted(known)))
        self._pending.difference_update(asked)
