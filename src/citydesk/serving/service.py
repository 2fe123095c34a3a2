"""The running service: one model, used only on the event loop, and the store, only off it.

Both reads and writes go in batches. The queries of one turn of the loop are scored together,
and the writes that arrive during one commit share the next.
"""

import asyncio
import logging
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

from citydesk.project.folder import Project
from citydesk.recommender.request import Request
from citydesk.serving import monitoring
from citydesk.serving.champion import ChampionLoader
from citydesk.serving.messages import RecommendationQuery
from citydesk.serving.rankers import Rankers
from citydesk.store.live_model import Changes, LiveModel
from citydesk.store.store import Store, StoreError, Writes

log = logging.getLogger(__name__)

FOLLOW_SECONDS = 0.1  # the longest that another worker's write goes unseen
WRITE_SECONDS = 5.0
MAX_BATCH = 64

Pending = tuple[RecommendationQuery, asyncio.Future[dict[str, Any]]]


class Service:
    def __init__(self, project: Project) -> None:
        self.project, self.store = project, Store(project.store)
        self.loader = loader = ChampionLoader(project, self.store)
        self.live = loader.load(loader.version())
        self.problems = monitoring.Problems()
        self._rankers = Rankers(loader)
        self._next_live: LiveModel | None = None
        self._queries: list[Pending] = []
        self._writes: dict[asyncio.Future[bool], Writes] = {}
        self._work = asyncio.Event()
        monitoring.VERSION.set(int(self.live.version))

    async def recommend(self, query: RecommendationQuery) -> dict[str, Any]:
        live = None
        while live is not self.live:  # the champion may change while a version is added
            ranker = await self._rankers.ready(query.ranker, live := self.live)
        query.ranker = ranker
        loop = asyncio.get_running_loop()
        if not self._queries:
            loop.call_soon(self._answer_waiting)
        self._queries.append((query, response := loop.create_future()))
        return await response

    async def write(self, writes: Writes) -> None:
        """Returns once the writes are on disk and in this worker's model."""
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

    def swap_to(self, live: LiveModel) -> None:
        """It takes over between two answers, as soon as it has caught up with the store."""
        self._next_live = live
        self._work.set()

    @property
    def newest_version(self) -> str:
        return (self._next_live or self.live).version

    async def follow_store(self) -> None:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(FOLLOW_SECONDS):
                    await self._work.wait()
            self._work.clear()
            waiting, self._writes = self._writes, {}
            stored = False
            with self.problems.watching("store"):
                live = self._next_live or self.live
                live.apply(await asyncio.to_thread(self._write_and_fetch, waiting.values(), live))
                self._put_in_service(live)
                stored = True
            for future in waiting:
                if not future.done():
                    future.set_result(stored)

    def _write_and_fetch(self, batch: Collection[Writes], live: LiveModel) -> Changes:
        writes = Writes()
        for one in batch:
            writes.extend(one)
        # A store that can be read may still be locked, so only a write shows that it has healed.
        writing = batch or "store" in self.problems
        position = self.store.write(writes) if writing else self.store.position()
        changes = live.fetch(position, likely_erased=writes.erased)
        return changes._replace(clicks=list(changes.clicks))

    def _put_in_service(self, live: LiveModel) -> None:
        if live is self._next_live:
            self._next_live = None
        if live is not self.live:
            self._answer_waiting()  # their rankers are this model's
            self.live = live
            monitoring.SWAPS.inc()
            monitoring.VERSION.set(int(live.version))
            log.info("Now serving version %s.", live.version)

    def _answer_waiting(self) -> None:
        waiting, self._queries = self._queries, []
        for start in range(0, len(waiting), MAX_BATCH):
            self._answer(waiting[start : start + MAX_BATCH])
        self._rankers.evict(self.live)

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

    def _responses(self, queries: Sequence[RecommendationQuery]) -> list[dict[str, Any]]:
        live, catalogue = self.live, self.live.model.catalogue
        rankings = live.model.rank_many([self._request(q) for q in queries], at=live.clock())
        ids, titles, urls = catalogue.ids.names, catalogue.text["title"], catalogue.text["url"]
        return [
            {
                "articles": [
                    {"article_id": ids[a], "score": score, "title": titles[a], "url": urls[a]}
                    for a, score in zip(articles.tolist(), scores.tolist(), strict=True)
                ],
                "model_version": query.ranker or live.version,
            }
            for query, (articles, scores) in zip(queries, rankings, strict=True)
        ]

    def _request(self, query: RecommendationQuery) -> Request:
        resolve = self.live.addresses.resolve
        return Request(
            reader_id=query.reader_id or None,
            k=query.k,
            context=query.model_extra,
            exclude=[resolve(name) for name in query.exclude] or None,
            reading=resolve(query.reading) if query.reading else None,
            category=query.category or None,
            locality=query.locality,
            ranker=query.ranker,
        )
