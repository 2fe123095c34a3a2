"""What the service does in the background. None of it delays an answer, or can stop it."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from typing import Any

from filelock import FileLock, Timeout

from citydesk.ab.tracking import Tracker
from citydesk.data.tables import DAY, now
from citydesk.editorial.editorial import unknown_pins_and_blocks
from citydesk.serving import retraining
from citydesk.serving.labelling import Labelling
from citydesk.serving.lists import Lists
from citydesk.serving.polling.tasks import SiteTasks
from citydesk.serving.rollback import ROLLBACK
from citydesk.serving.service import FOLLOW_SECONDS, Service
from citydesk.serving.snapshots import Snapshots
from citydesk.store import expiry
from citydesk.store.editorial_changes import ALIAS, RANKER, EditorialChange

POLLS_BEFORE_RETRY = 6  # of the registry, after a champion that did not load
TRACKING_SECONDS = 60

type Moves = list[tuple[int, int | None]]


def _moves(changes: list[EditorialChange]) -> Moves:
    """The changes that may have moved the champion, and whether each was undone."""
    return [(one.number, one.undone) for one in changes if one.kind in (ROLLBACK, ALIAS, RANKER)]


class PeriodicTasks:
    def __init__(self, service: Service, lists: Lists) -> None:
        self._service, self._project, self._lists = service, service.project, lists
        self._settings = service.project.params.serving
        lock = service.project.state / f"tasks-{service.store.identity[:8]}.lock"
        self._leader_lock = FileLock(lock)
        self._tied = 0, 0
        self._site = SiteTasks(service)
        self._retraining = retraining.Retraining(service)
        self._tracker = Tracker(service.project, service.store)

    def loops(self) -> Iterator[Coroutine[Any, Any, None]]:
        yield self._follow_champion()
        yield self._follow_rules()
        yield self._check_names()
        yield self._load_rankers_of_boxes()
        yield self._repeat("withdrawals", 1, self._tie_withdrawals)
        yield self._repeat("erasure", 1, self._scrub)
        yield self._repeat("snapshot", 1, Snapshots(self._service).keep_current)
        yield self._repeat("labels", 0.25, Labelling(self._service).label_new)
        yield self._repeat("expiry", 60, self._expire)
        yield self._repeat("tracking", TRACKING_SECONDS, self._track_tests)
        if self._settings.retrain:
            yield self._repeat("retraining", retraining.CHECK_SECONDS, self._retraining.check)
        if jobs := list(self._site.jobs()):
            yield from (self._repeat(*job) for job in jobs)
            yield self._share_listed()

    def close(self) -> None:
        self._retraining.close()
        self._leader_lock.release()

    async def _repeat(self, part: str, seconds: float, job: Callable[[], Awaitable[None]]) -> None:
        while True:
            if self._is_leader():
                with self._service.problems.watching(part):
                    await job()
            await asyncio.sleep(seconds)

    def _is_leader(self) -> bool:
        """One worker of a machine runs these tasks. The rest get the results from the store."""
        try:
            return self._leader_lock.is_locked or bool(self._leader_lock.acquire(blocking=False))
        except Timeout:
            return False

    async def _share_listed(self) -> None:
        while not self._is_leader():
            await self._site.listed.share()
            await asyncio.sleep(self._settings.feed_seconds / 4)

    async def _follow_champion(self) -> None:
        service, seconds = self._service, self._settings.champion_seconds
        failed, retry_at = "", 0.0
        moves = _moves(service.changes)
        while True:
            moves = await self._wait_for_move(moves, seconds)
            with service.problems.watching("registry"):
                version = await asyncio.to_thread(service.loader.version)
                live = service.newest_live
                if version == live.version and not service.loader.is_outdated(live):
                    service.problems.mark("champion", False)
                elif version != failed or time.monotonic() > retry_at:
                    failed, retry_at = version, time.monotonic() + POLLS_BEFORE_RETRY * seconds
                    with service.problems.watching("champion"):
                        live = await asyncio.to_thread(service.loader.load, version)
                        await service.rankers.keep_ready(self._lists.rankers(), live)
                        service.swap_to(live)
                        failed = ""

    async def _wait_for_move(self, known: Moves, seconds: float) -> Moves:
        """For so long at most. A rollback or a promotion is stored, and every worker sees that."""
        end, seen = time.monotonic() + seconds, None
        while True:
            await asyncio.sleep(min(seconds, FOLLOW_SECONDS))
            if seen is not self._service.changes:
                moves = _moves(seen := self._service.changes)
            if moves != known or time.monotonic() >= end:
                return moves

    async def _load_rankers_of_boxes(self) -> None:
        service = self._service
        while True:
            with service.problems.watching("boxes"):
                await service.rankers.keep_ready(self._lists.rankers(), service.newest_live)
                for error in service.rankers.failing.values():
                    raise error
            await asyncio.sleep(self._settings.champion_seconds if service.rankers.failing else 0.5)

    async def _follow_rules(self) -> None:
        """Answers follow the file by themselves. This reports a broken one while nobody asks."""
        rules = self._service.loader.rules
        while True:
            rules.refresh()
            self._service.problems.mark("editorial", rules.problem is not None)
            with self._service.problems.watching("editorial_copy"):
                rules.save_copy()
            await asyncio.sleep(0.5)

    async def _check_names(self) -> None:
        service = self._service
        while True:
            unknown = unknown_pins_and_blocks(
                service.loader.rules.rules, service.live.model.catalogue
            )
            service.problems.mark("rules", bool(unknown))
            await asyncio.sleep(1)

    async def _tie_withdrawals(self) -> None:
        live, store = self._service.live, self._service.store
        catalogue = live.model.catalogue
        if (state := (id(live), catalogue.revision)) != self._tied:
            stored = await asyncio.to_thread(store.withdrawals, 0, live.progress.head)
            stories = {}
            for one in stored:
                name = one.story or one.article_id
                if (code := catalogue.code(name)) >= 0 and catalogue.ids.names[code] != name:
                    stories[one.article_id] = catalogue.ids.names[code]
            if stories:
                await asyncio.to_thread(store.tie_withdrawals, stories)
            self._tied = state

    async def _track_tests(self) -> None:
        await asyncio.to_thread(self._tracker.keep_current)

    async def _scrub(self) -> None:
        await asyncio.to_thread(self._service.store.scrub)

    async def _expire(self) -> None:
        store, keep, present = self._service.store, int(self._settings.keep_days * DAY), now()
        believed = await asyncio.to_thread(expiry.expire_by_age, store, keep, present)
        is_held = believed < present
        spared = is_held and await asyncio.to_thread(expiry.has_older, store, present - keep)
        self._service.problems.mark("clock", spared)
        while overdue := await asyncio.to_thread(expiry.overdue, store, believed):
            code = self._service.live.model.catalogue.code
            arrived = {number for number, name in overdue if code(name) >= 0}
            never_came = [number for number, _ in overdue if number not in arrived]
            await asyncio.to_thread(expiry.settle, store, list(arrived), never_came)
