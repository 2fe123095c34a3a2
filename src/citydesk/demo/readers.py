"""Simulated readers. They call the service in its own process, with what the script would send."""

import asyncio
import itertools
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from citydesk.data.synthetic.audience import DEVICES, choose_articles, draw_sessions, pick
from citydesk.data.synthetic.words import LOCAL_TERMS
from citydesk.demo.newspaper import Newspaper
from citydesk.serving.box import messages
from citydesk.serving.box.browsers import Browsers
from citydesk.serving.box.visitor import Visitor
from citydesk.store.errors import StoreError

AT_ONCE = 10  # each of them opens a page a second
MOST_VISITS = 30_000  # so that a forgotten demo does not fill the disk
VISITS_IN_A_DRAW = 100
CONSENTING = 3  # one reader in so many has an id
NO_CLICK = 10.0  # against this, a story weighs the reader's liking (1 on average) over its place


class Visit(NamedTuple):
    number: int
    reader: int
    articles: list[int]  # those that they find without the box


class Audience:
    def __init__(self, paper: Newspaper, boxes: Sequence[str], seed: int | None = None) -> None:
        self._paper, self._boxes, self._rng = paper, list(boxes), np.random.default_rng(seed)

    async def run(self, browsers: Browsers) -> None:
        visits = itertools.islice(self.visits(), MOST_VISITS)

        async def one_after_another() -> None:
            for visit in visits:
                with suppress(StoreError):  # the service reports it
                    await self._read(visit, browsers)

        await asyncio.gather(*(one_after_another() for _ in range(AT_ONCE)))

    def visits(self) -> Iterator[Visit]:
        paper, numbers = self._paper, itertools.count()
        while True:
            sessions = draw_sessions(paper.readers, VISITS_IN_A_DRAW, 1, self._rng)
            sessions = replace(sessions, time=np.full_like(sessions.time, paper.clock()))
            chosen = choose_articles(sessions, paper.readers, paper.articles, self._rng)
            starts = np.flatnonzero(sessions.step == 0)
            for start, articles in zip(starts, np.split(chosen, starts[1:]), strict=True):
                yield Visit(next(numbers), int(sessions.reader[start]), articles.tolist())

    def place_clicked(self, reader: int, shown: Sequence[int], read: Sequence[int]) -> int:
        """From 1, or 0 for none. They see the stories alone, and never which ranker chose them."""
        paper, articles = self._paper, np.array(shown, int)
        liking = paper.readers.preference(np.array(reader), articles, paper.articles)
        weights = liking * ~np.isin(articles, read) / np.arange(1, len(shown) + 1)
        return int(pick(np.append(NO_CLICK, weights), self._rng))

    async def _read(self, visit: Visit, browsers: Browsers) -> None:
        paper, reader, visitor = self._paper, visit.reader, self._visitor(visit)
        reader_id = None if reader % CONSENTING else f"{reader:032x}"
        ahead, read, referrer = visit.articles[::-1], list[int](), ""
        while ahead:
            if (article := ahead.pop()) in read:
                continue
            await asyncio.sleep(1 - time.time() % 1)  # all at once, so they share a batch
            read.append(article)
            url = paper.stories[article]["url"]
            view = messages.View(url=url, referrer=referrer, reader=reader_id, boxes=self._boxes)
            referrer = url
            for box in filter(None, await browsers.view(view, visitor)):
                browsers.seen(messages.Seen(list_id=box["list_id"]), visitor)
                shown = self._stories_in(box)
                if place := self.place_clicked(reader, shown, read):
                    click = messages.Click(list_id=box["list_id"], place=place)
                    await browsers.click(click, visitor)
                    ahead.append(shown[place - 1])
                    break

    def _stories_in(self, box: dict[str, Any]) -> list[int]:
        """Down to the first that someone has posted through /v1, which nobody has a taste for."""
        numbers, urls = self._paper.numbers, (story["url"] for story in box["articles"])
        return [numbers[url] for url in itertools.takewhile(numbers.__contains__, urls)]

    def _visitor(self, visit: Visit) -> Visitor:
        readers = self._paper.readers
        device, town = list(DEVICES)[readers.device[visit.reader]], readers.town[visit.reader]
        context = {"device": device, "region": LOCAL_TERMS[town]}
        return Visitor(f"visit {visit.number}", context=context)
