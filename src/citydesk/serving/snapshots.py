"""Keeps the snapshot close behind the store, and rid of erased readers."""

import asyncio
import time

from citydesk.serving.service import Service
from citydesk.store.snapshot import Snapshot, delete_snapshot, progress_of

ROWS_BEHIND = 50_000  # a start replays these in about a second
PAUSE_SECONDS = 30  # between two snapshots
# A snapshot holds up the answers, so a worker that gives this many a second puts it off.
BUSY_ANSWERS, LONGEST_DELAY_SECONDS = 100, 600


class Snapshots:
    def __init__(self, service: Service) -> None:
        self._service, self._path = service, service.project.snapshot
        self._next = self._last_free = time.monotonic()
        self._answered = 0

    async def keep_current(self) -> None:
        """Call it once a second."""
        service, live = self._service, self._service.live
        saved = await asyncio.to_thread(self._saved_head, live.key)
        is_due = live.progress.head - (saved or live.progress.logged) >= ROWS_BEHIND
        is_free = self._is_free() and time.monotonic() > self._next
        if is_due and is_free and not service.loader.is_outdated(live):
            self._next = time.monotonic() + PAUSE_SECONDS
            await asyncio.to_thread(Snapshot.of(live, live.key).save, self._path)
            await asyncio.to_thread(self._saved_head, live.key)  # for an erasure meanwhile

    def _is_free(self) -> bool:
        earlier, self._answered = self._answered, self._service.answered
        is_busy = self._answered - earlier >= BUSY_ANSWERS
        if is_busy and time.monotonic() < self._last_free + LONGEST_DELAY_SECONDS:
            return False
        self._last_free = time.monotonic()
        return True

    def _saved_head(self, key: str) -> int:
        """Deletes a snapshot that is of no use, or that may hold an erased reader."""
        progress = progress_of(self._path, key)
        if progress and not self._service.store.erasures(progress.head):
            return progress.head
        delete_snapshot(self._path)
        return 0
