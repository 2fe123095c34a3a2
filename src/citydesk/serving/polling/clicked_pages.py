"""Makes a story of an address that several readers have opened, if its own page confirms it."""

import asyncio
import hashlib
import json
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress

from citydesk.data.urls import full_url
from citydesk.files import write_atomically
from citydesk.ingest.page_reader import PageReader
from citydesk.ingest.pages import MIN_READERS, SiteShape, describe
from citydesk.serving.polling.rows import article_row, page_columns, write_rows
from citydesk.serving.service import Service

QUEUE = 5  # the pages with the most readers are read in one round, and the others wait
RETRY_SECONDS = 24 * 3600
SHAPE_STORIES = 2_000


class ClickedPages:
    def __init__(self, service: Service, reader: PageReader) -> None:
        self._service, self._reader = service, reader
        self._file = service.project.state / "pages-read.json"  # digests, and no address
        self._shape, self._ending = SiteShape(()), ""
        self._shaped_by: Sequence[str] = ()

    async def admit(self) -> None:
        model = self._service.live.model
        if model.intake.clicks_add != "pages" or not model.waiting:
            return
        urls = model.catalogue.text["url"]
        newest = [urls[code] for code in model.catalogue.by_publication[-SHAPE_STORIES:].tolist()]
        read = await asyncio.to_thread(self._recently_read)
        queue = await asyncio.to_thread(self._queue, newest, model.waiting.pages(), read)
        for page, address in queue:
            read[_digest(address)] = time.time()
            await asyncio.to_thread(write_atomically, self._file, json.dumps(read))
            await self._read(page, address)

    def _queue(
        self, known: Sequence[str], waiting: Mapping[str, Sequence[str]], read: Mapping[str, float]
    ) -> list[tuple[str, str]]:
        """The pages to read now, each with the address to ask for."""
        self._learn_shape(known)
        readers = defaultdict[str, set[str]](set)
        for name, reader_ids in reversed(list(waiting.items())):  # of equals, the latest first
            readers[self._shape.page(name) if "?" in name else name].update(reader_ids)
        queue: list[tuple[str, str]] = []
        for page in sorted(readers, key=lambda page: -len(readers[page])):
            if len(queue) == QUEUE or len(readers[page]) < MIN_READERS:
                break
            address = self._reader.address(page if "?" in page else page + self._ending)
            if address and _digest(address) not in read and self._shape.fits(page):
                read = {**read, _digest(address): 0}  # a path alone, and the same with its host
                queue.append((page, address))
        return queue

    def _learn_shape(self, known: Sequence[str]) -> None:
        if known != self._shaped_by:
            urls = list(filter(None, map(self._reader.address, filter(None, known))))
            self._shape = SiteShape(urls, self._service.project.params.data.article_pattern)
            # An address from a log has lost its last slash, so a few are enough to show the custom.
            self._ending = "/" if 10 * sum(url.endswith("/") for url in urls) > len(urls) else ""
            self._shaped_by = known

    async def _read(self, page: str, address: str) -> None:
        found = (await self._reader.read(address)).page
        if not found or found.noindex or found.is_locked or not self._reader.address(found.url):
            return
        if full_url(found.url) != full_url(address):
            return
        columns = page_columns(found, self._service)
        guessed = {name: text for name, text in describe(page).items() if not columns.get(name)}
        row = article_row(columns | guessed)
        is_new = self._service.live.model.catalogue.code(found.url) < 0  # the feed may have come
        if row and row.published_at and is_new:
            await write_rows(self._service, [row], "page")

    def _recently_read(self) -> dict[str, float]:
        with suppress(FileNotFoundError, ValueError):
            read = json.loads(self._file.read_text())
            return {key: at for key, at in read.items() if abs(time.time() - at) < RETRY_SECONDS}
        return {}


def _digest(address: str) -> str:
    return hashlib.blake2b(full_url(address).encode(), digest_size=8).hexdigest()
