"""Starts a run when one is due, on the one worker that wins the lease in the store.

Pauses and the lease go by each worker's own monotonic clock. The wall clock only names the night.
"""

import asyncio
import logging
import secrets
import signal
from contextlib import suppress
from datetime import date
from math import inf
from time import monotonic
from typing import Any

import pandas as pd

from citydesk.data.errors import TOO_FEW_CLICKS, TooFewClicksError
from citydesk.data.log import Log
from citydesk.data.settings import WindowSettings
from citydesk.data.tables import HOUR, now, timestamps
from citydesk.data.windows import cut_windows
from citydesk.errors import CitydeskError
from citydesk.evaluation.promotion import FEWEST_AGAINST_STARTER
from citydesk.recommender.ranker import STARTER
from citydesk.serving.run_process import RunProcess
from citydesk.serving.service import Service
from citydesk.store.errors import StoreError
from citydesk.store.retraining import (
    RetrainingState,
    box_clicks,
    has_clicks,
    read_state,
    replace_state,
)
from citydesk.store.store import Store

log = logging.getLogger(__name__)

CHECK_SECONDS, LEASE_SECONDS = 2, 60
FIRST_PAUSE, LONGEST_PAUSE = 60, 6 * 3600  # after a failure; it doubles with each
LONGEST_RUN = 24 * 3600
NIGHT = 4 * HOUR  # after midnight
NIGHTS_APART = 3600  # at least, however the clock jumps
COUNTED_A_SECOND = 5_000  # clicks: the larger a log, the more rarely its questions are counted
INTERRUPTED = (130, -signal.SIGINT, -signal.SIGTERM)  # as when the whole service is told to stop


class Retraining:
    def __init__(self, service: Service) -> None:
        self._service, self._project, self._store = service, service.project, service.store
        self._name = secrets.token_hex(8)
        self._state: RetrainingState = RetrainingState(revision=-1)
        self._changed = monotonic()  # when the state was last seen to change
        self._ended = -inf  # when a run was last seen to end
        self._night: date | None = None  # the last night that has had its run
        self._next_count = -inf
        self._run: RunProcess | None = None
        self._began, self._head, self._clicks = -inf, 0, 0  # of that run

    async def check(self) -> None:
        """Call it every few seconds. It raises for as long as the last run has failed."""
        with suppress(StoreError):  # which is reported as that
            self._see(await asyncio.to_thread(read_state, self._store))
            if self._run:
                await self._follow(self._run)
            elif self._state.holder:
                if monotonic() - self._changed > LEASE_SECONDS:
                    await self._end_badly()  # its holder was killed, perhaps for the run's memory
            elif not await self._take_run_by_hand() and await self._is_due():
                await self._start()
        if self._state.failures:
            raise CitydeskError(
                f"See {self._project.run_log}, on the machine that ran it. "
                "If that ends with no error, the run was killed."
            )

    def close(self) -> None:
        """A run that is cut short stays due."""
        if self._run:
            self._run.close()
        with suppress(StoreError):
            if self._began > -inf and (state := read_state(self._store)).holder == self._name:
                replace_state(self._store, state, state._replace(holder=""))

    def _see(self, state: RetrainingState) -> None:
        if self._night is None:
            self._night = self._night_of(state.ended)
        elif state.ended != self._state.ended:
            self._ended, self._night = monotonic(), self._night_of(now())
        if state.revision != self._state.revision:
            self._changed = monotonic()
        self._state = state

    async def _change(self, **changes: Any) -> bool:
        """False if another worker came first."""
        seen = self._state
        new = seen._replace(revision=seen.revision + 1, **changes)
        if is_changed := await asyncio.to_thread(replace_state, self._store, seen, new):
            self._see(new)
        return is_changed

    async def _start(self) -> None:
        self._began = monotonic()
        self._head, self._clicks = self._service.live.progress.head, self._reads()
        if await self._change(holder=self._name):
            log.info("Retraining. The run's output goes to %s.", self._project.run_log)
            try:
                self._run = RunProcess(self._project.root, self._project.run_log)
            except OSError:
                await self._end_badly()
                raise

    async def _follow(self, run: RunProcess) -> None:
        status = run.status()
        if self._state.holder != self._name:  # this machine stood still, and lost the lease
            is_over = True
        elif status is None and monotonic() - self._began < LONGEST_RUN:
            await self._change()
            is_over = False
        elif status in (0, TOO_FEW_CLICKS):
            is_over = await self._end_well(now(), self._head, self._clicks)
            log.info("The log is still too small." if status else "Retraining has ended.")
        elif status in INTERRUPTED:
            is_over = await self._change(holder="")
        else:
            is_over = await self._end_badly()
        if is_over:
            self._run = None
            run.close()

    async def _end_well(self, ended: int, head: int, clicks: int) -> bool:
        return await self._change(holder="", failures=0, ended=ended, head=head, clicks=clicks)

    async def _end_badly(self) -> bool:
        return await self._change(holder="", failures=self._state.failures + 1, ended=now())

    async def _take_run_by_hand(self) -> bool:
        """It counts like any other, and so it ends a row of failures."""
        ended, decided = (
            file.stat().st_mtime_ns // 1000 if file.exists() else 0
            for file in (self._project.reader_summary, self._project.registration)
        )
        # A run keeps its log before it decides on promotion, and may stop in between.
        if not (self._state.ended < ended <= min(decided, now()) and self._project.has_run):
            return False
        summary = self._project.last_ingest()
        served = summary.get("store", {})
        identity, _, rest = served.get("version", "").partition(":")
        head = int(rest.partition(":")[0]) if identity == self._store.identity else 0
        if await self._end_well(ended, head, summary["rows_kept"] + served.get("clicks", 0)):
            self._night = self._night_of(ended)
        return True

    async def _is_due(self) -> bool:
        state = self._state
        if state.failures:
            # Whoever restarts the service has perhaps mended the cause.
            doublings = state.failures - 1 if self._ended > -inf else 0
            return monotonic() - self._changed >= min(FIRST_PAUSE * 2**doublings, LONGEST_PAUSE)
        is_night = self._night_of(now()) != self._night and monotonic() - self._ended > NIGHTS_APART
        if state.ended and not await asyncio.to_thread(self._has_news, is_night):
            return False
        return self._service.live.version != STARTER or await self._has_enough_questions()

    def _has_news(self, is_night: bool) -> bool:
        """New clicks are counted, and not all, since old ones expire."""
        state, params = self._state, self._project.params
        wanted = 1 if is_night else state.clicks
        if params.serving.train_on_store and has_clicks(self._store, state.head, wanted):
            return True
        if not is_night:
            return False
        files = params.data.files(self._project.workspace)
        has_new_files = any(state.ended < f.stat().st_mtime_ns // 1000 <= now() for f in files)
        # A run also clears its copies of the log of erased readers.
        return has_new_files or bool(self._store.erasures(state.head))

    async def _has_enough_questions(self) -> bool:
        stream = self._service.live.model.stream
        if monotonic() < self._next_count or self._reads() < FEWEST_AGAINST_STARTER:
            return False
        self._next_count = monotonic() + self._reads() / COUNTED_A_SECOND
        reads, windows = stream.histories.log(), self._project.params.windows
        questions = await asyncio.to_thread(validation_questions, reads, windows, self._store)
        return questions >= FEWEST_AGAINST_STARTER

    def _reads(self) -> int:
        return self._service.live.model.stream.histories.counted

    def _night_of(self, time: int) -> date:
        return self._store.day_of(time - NIGHT)


def validation_questions(reads: Log, settings: WindowSettings, store: Store) -> int:
    """How many a run on this log would have: only a reader who has read before asks one.

    The run finds the views that came from a box. Here each click in a box is taken to be one.
    """
    try:
        windows = cut_windows(pd.DataFrame({"time": timestamps(reads.counted().time)}), settings)
    except TooFewClicksError:
        return 0
    span, asks = windows.span("validation"), reads.returning() & ~reads.history_only
    return int(asks[reads.rows(span)].sum()) - box_clicks(store, span)
