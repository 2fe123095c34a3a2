"""The running service: one model, used only on the event loop, and the store, only off it.

Both reads and writes go in batches. The queries of one turn of the loop are scored together,
and the writes that arrive during one commit share the next.
"""

import asyncio
import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from citydesk.data.arrays import Array
from citydesk.data.catalogue import Catalogue
from citydesk.data.tables import LOCALITIES, NEVER
from citydesk.evaluation.ab.design import ABTest
from citydesk.project.folder import Project
from citydesk.recommender.request import Request
from citydesk.serving import monitoring
from citydesk.serving.champion import ChampionLoader
from citydesk.serving.messages import from_microseconds
from citydesk.serving.rankers import Rankers
from citydesk.store.ab_tests import read_tests
from citydesk.store.editorial_changes import (
    RANKER,
    EditorialChange,
    desk_rules,
    in_force,
    read_changes,
)
from citydesk.store.errors import DiskFullError, StoreError
from citydesk.store.live_model import Changes, LiveModel
from citydesk.store.project_store import ProjectStore
from citydesk.store.rows import Impression, Position, StoredClick, Writes
from citydesk.store.schema import is_unavailable
from citydesk.store.snapshot import delete_snapshot

log = logging.getLogger(__name__)

FOLLOW_SECONDS = 0.1  # the longest that another worker's write goes unseen
WRITE_SECONDS = 5.0
FULL_SECONDS = 600  # for how long a full disk is reported, unless as large a write succeeds
MAX_BATCH = 64
MAX_UNSTORED = 20_000  # rows that nobody waits for, kept while the store is down

Pending = tuple[Request, asyncio.Future[dict[str, Any]]]


class Service:
    def __init__(self, project: Project) -> None:
        self.project, self.store = project, ProjectStore(project)
        self.loader = loader = ChampionLoader(project, self.store)
        self.live = loader.resume(loader.version())
        self.problems = monitoring.Problems()
        self.listed: dict[str, float] = {}  # when each article was last in an answer
        self.answered = 0
        self.searching = asyncio.Lock()  # one search of the log at a time leaves threads for writes
        self._full_rows, self._full_until = 0, 0.0
        self.rankers = Rankers(loader)
        self.tests: list[ABTest] = []  # those that are running
        self.changes: list[EditorialChange] = []
        self.choices: list[EditorialChange] = []  # those of them that give a box its ranker
        self._edited = -1
        self._follow_editors(self.store.position())
        self._unstored = Writes()
        self._next_live: LiveModel | None = None
        self._queries: list[Pending] = []
        self._writes: dict[asyncio.Future[bool], Writes | None] = {}
        self._work = asyncio.Event()
        monitoring.show_version(self.live.version)

    async def recommend(self, request: Request) -> dict[str, Any]:
        """The request is used up."""
        live = None
        while live is not self.live:  # the champion may change while a version is added
            ranker = await self.rankers.ready(request.ranker, live := self.live)
        request.ranker = ranker
        loop = asyncio.get_running_loop()
        if not self._queries:
            loop.call_soon(self._answer_once_all_have_come)
        self._queries.append((request, response := loop.create_future()))
        return await response

    async def write(self, writes: Writes) -> None:
        """Returns once the writes are on disk and in this worker's model."""
        await self._next_batch(writes)

    async def catch_up(self) -> None:
        """Returns once this worker has all that any worker had stored."""
        if "store" not in self.problems:
            await self._next_batch(None)

    async def _next_batch(self, writes: Writes | None) -> None:
        stored = asyncio.get_running_loop().create_future()
        self._writes[stored] = writes
        self._work.set()
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(WRITE_SECONDS):
                    if await stored:
                        return
        finally:
            self._writes.pop(stored, None)
        self.problems.mark("store", True)
        raise StoreError("The store cannot be used. Send this again later: a repeat is harmless.")

    def write_soon(
        self, clicks: Sequence[StoredClick] = (), impressions: Sequence[Impression] = ()
    ) -> None:
        """With the next batch, so a reader's page does not wait for the disk."""
        if self._unstored.rows < MAX_UNSTORED:
            self._unstored.clicks += clicks
            self._unstored.impressions += impressions

    async def flush(self) -> None:
        if self._unstored.rows:
            await self.write(Writes())

    def swap_to(self, live: LiveModel) -> None:
        """It takes over between two answers, as soon as it has caught up with the store."""
        self._next_live = live
        self._work.set()

    @property
    def newest_live(self) -> LiveModel:
        return self._next_live or self.live

    async def follow_store(self) -> None:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(FOLLOW_SECONDS):
                    await self._work.wait()
            self._work.clear()
            waiting, self._writes = self._writes, {}
            soon, self._unstored = self._unstored, Writes()
            batch, stored = [*([soon] if soon.rows else ()), *filter(None, waiting.values())], False
            with self.problems.watching("store"):
                live = self.newest_live
                try:
                    changes = await asyncio.to_thread(self._write_and_fetch, batch, live)
                except StoreError as error:
                    # A row that the store will never take must not hold up all later ones.
                    if is_unavailable(error.__context__):
                        self.write_soon(soon.clicks, soon.impressions)
                    raise
                live.apply(changes)
                self._put_in_service(live)
                stored = True
            self.problems.mark("disk", time.monotonic() < self._full_until)
            self.problems.repeat()
            for future in waiting:
                if not future.done():
                    future.set_result(stored)

    def _write_and_fetch(self, batch: Sequence[Writes], live: LiveModel) -> Changes:
        # A store that can be read may still be locked, so only a write shows that it has healed.
        position = (
            self._write(batch) if batch or "store" in self.problems else self.store.position()
        )
        self._follow_editors(position)
        changes = live.fetch(position, likely_erased=[r for one in batch for r in one.erased])
        return changes._replace(steps=list(changes.steps))

    def _follow_editors(self, position: Position) -> None:
        if position.edited > self._edited:
            self.tests = [test for test in read_tests(self.store) if not test.stopped]
            if (changes := read_changes(self.store, self.changes)) != self.changes:
                self.loader.rules.desk = desk_rules(changes)
                self.changes, self.choices = changes, in_force(changes, RANKER)
            self._edited = position.edited

    def _write(self, batch: Sequence[Writes]) -> Position:
        """On a full disk a small write may still fit, so only a large one shows room."""
        rows = sum(one.rows for one in batch)
        try:
            position = self.store.write(*batch)
        except DiskFullError:
            self._full_rows, self._full_until = rows, time.monotonic() + FULL_SECONDS
            raise
        if any(one.erased for one in batch):
            delete_snapshot(self.project.snapshot)
        if rows >= self._full_rows:
            self._full_until = 0.0
        return position

    def _put_in_service(self, live: LiveModel) -> None:
        if live is self._next_live:
            self._next_live = None
        if live is not self.live:
            self._answer_waiting()  # their rankers are this model's
            self.live = live
            monitoring.SWAPS.inc()
            monitoring.show_version(live.version)
            log.info("Now serving version %s.", live.name)

    def _answer_once_all_have_come(self, seen: int = 0) -> None:
        """A turn of the loop that brings no query costs far less than a batch of its own."""
        if seen < len(self._queries) < MAX_BATCH:
            loop = asyncio.get_running_loop()
            loop.call_soon(self._answer_once_all_have_come, len(self._queries))
        else:
            self._answer_waiting()

    def _answer_waiting(self) -> None:
        waiting, self._queries = self._queries, []
        self.answered += len(waiting)
        for start in range(0, len(waiting), MAX_BATCH):
            self._answer(waiting[start : start + MAX_BATCH])
        self.rankers.evict(self.live)

    def _answer(self, batch: Sequence[Pending]) -> None:
        try:
            responses = self._responses([query for query, _ in batch])
        except Exception as error:
            if len(batch) > 1:  # so that one bad query fails alone
                for one in batch:
                    self._answer([one])
            elif not batch[0][1].done():
                batch[0][1].set_exception(error)
            return
        for (_, future), response in zip(batch, responses, strict=True):
            if not future.done():
                future.set_result(response)

    def _responses(self, queries: Sequence[Request]) -> list[dict[str, Any]]:
        live = self.live
        if embargoed := live.embargoed():
            for query in queries:
                query.exclude = [*(query.exclude or ()), *embargoed]
        responses, now = [], time.monotonic()
        for query, ranking in zip(
            queries, live.model.rank_many(queries, live.clock()), strict=True
        ):
            articles = _described(live.model.catalogue, *ranking)
            self.listed.update((article["article_id"], now) for article in articles)
            responses.append({"articles": articles, "model_version": query.ranker or live.name})
        return responses


def _described(catalogue: Catalogue, articles: Array, scores: Array) -> list[dict[str, Any]]:
    ids, text, categories = catalogue.ids.names, catalogue.text, catalogue.categories.names
    held = catalogue.category, catalogue.locality, catalogue.published, catalogue.paywalled
    columns = (column.tolist() for column in (articles, scores, *(one[articles] for one in held)))
    return [
        {
            "article_id": ids[article],
            "score": score,
            "title": text["title"][article],
            "url": text["url"][article],
            "subtitle": text["subtitle"][article],
            "image": text["image"][article],
            "category": categories[category] if category >= 0 else "",
            "locality": LOCALITIES[locality],
            "published_at": None if published == NEVER else from_microseconds(published),
            "paywalled": paywalled,
        }
        for article, score, category, locality, published, paywalled in zip(*columns, strict=True)
    ]
