"""The running service: one model, used only on the event loop, and the store, only off it.

Both reads and writes travel in groups. The questions of one turn of the loop are scored together,
and the writes that arrive during one commit share the next.
"""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from citydesk.recommender.request import Request
from citydesk.serving import metrics
from citydesk.serving.live import Changes, LiveModel
from citydesk.serving.messages import Question
from citydesk.serving.problems import Problems
from citydesk.store.store import Store, StoreError, Writes

log = logging.getLogger(__name__)

FOLLOW_SECONDS = 0.1  # the longest that another worker's write goes unseen
WRITE_SECONDS = 5.0
LARGEST_GROUP = 64

Reply = dict[str, Any]


class Service:
    def __init__(self, store: Store, live: LiveModel, article_pattern: str | None) -> None:
        self.store = store
        self.live = live
        self.article_pattern = article_pattern
        self.problems = Problems()
        self._successor: LiveModel | None = None
        self._questions: list[tuple[Question, asyncio.Future[Reply]]] = []
        self._writes: dict[asyncio.Future[bool], Writes] = {}
        self._work = asyncio.Event()
        metrics.VERSION.set(int(live.version))

    async def recommend(self, question: Question) -> Reply:
        loop = asyncio.get_running_loop()
        if not self._questions:
            loop.call_soon(self._answer_waiting)
        self._questions.append((question, reply := loop.create_future()))
        return await reply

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

    def hand_over_to(self, successor: LiveModel) -> None:
        """It takes over between two answers, as soon as it has caught up with the store."""
        self._successor = successor
        self._work.set()

    @property
    def newest_version(self) -> str:
        return (self._successor or self.live).version

    async def follow_store(self) -> None:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(FOLLOW_SECONDS):
                    await self._work.wait()
            self._work.clear()
            waiting, self._writes = self._writes, {}
            stored = False
            with self.problems.watching("store"):
                live = self._successor or self.live
                live.apply(await asyncio.to_thread(self._exchange, list(waiting.values()), live))
                self._put_in_service(live)
                stored = True
            for future in waiting:
                if not future.done():
                    future.set_result(stored)

    def _exchange(self, group: Sequence[Writes], live: LiveModel) -> Changes:
        writes = Writes()
        for one in group:
            writes.extend(one)
        # A store that can be read may still be locked, so only a write shows that it has healed.
        writing = group or "store" in self.problems
        position = self.store.write(writes) if writing else self.store.position()
        changes = live.fetch(position, suspects=writes.erased)
        return changes._replace(clicks=list(changes.clicks))

    def _put_in_service(self, live: LiveModel) -> None:
        if live is self._successor:
            self._successor = None
        if live is not self.live:
            self.live = live
            metrics.SWAPS.inc()
            metrics.VERSION.set(int(live.version))
            log.info("Now serving version %s.", live.version)

    def _answer_waiting(self) -> None:
        waiting, self._questions = self._questions, []
        for start in range(0, len(waiting), LARGEST_GROUP):
            self._answer(waiting[start : start + LARGEST_GROUP])

    def _answer(self, group: Sequence[tuple[Question, asyncio.Future[Reply]]]) -> None:
        try:
            replies = self._replies([question for question, _ in group])
        except Exception as error:
            if len(group) > 1:  # so that one bad question fails alone
                for one in group:
                    self._answer([one])
            elif not group[0][1].done():
                group[0][1].set_exception(error)
            return
        for (_, future), reply in zip(group, replies, strict=True):
            if not future.done():
                future.set_result(reply)

    def _replies(self, questions: Sequence[Question]) -> list[Reply]:
        live, catalogue = self.live, self.live.model.catalogue
        rankings = live.model.rank_many([self._request(q) for q in questions], at=live.clock())
        ids, titles, urls = catalogue.ids.names, catalogue.text["title"], catalogue.text["url"]
        return [
            {
                "articles": [
                    {"article_id": ids[a], "score": score, "title": titles[a], "url": urls[a]}
                    for a, score in zip(articles.tolist(), scores.tolist(), strict=True)
                ],
                "model_version": live.version,
            }
            for articles, scores in rankings
        ]

    def _request(self, question: Question) -> Request:
        resolve, given = self.live.addresses.resolve, question.model_extra or {}
        return Request(
            reader_id=question.reader_id,
            k=question.k,
            context={name: given[name] for name in self.live.model.context if name in given},
            exclude=[resolve(name) for name in question.exclude] or None,
            reading=question.reading and resolve(question.reading),
            category=question.category,
            locality=question.locality,
        )
