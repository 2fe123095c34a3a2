"""The stories whose locality is doubtful, and why each story has the label that it has."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import suppress
from functools import cache
from itertools import batched
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.parquet import ParquetFile

from citydesk.data.arrays import Array, grown
from citydesk.data.catalogue import Catalogue
from citydesk.data.tables import LOCALITIES, NEVER, now
from citydesk.store.articles import StoredArticle, read_article, read_doubtful
from citydesk.store.live_model import LiveModel, Progress
from citydesk.store.store import Store

STEP = 500  # stories between two turns of the event loop
_COLUMNS = ["article_id", "locality", "locality_source", "doubt"]


class Reason(NamedTuple):
    locality: str
    source: str = ""  # a step of the label chain, `posted` or `file`. Empty if it is not known
    doubt: str = ""


_shared = cache(Reason)  # a site has a dozen different ones, for many thousand stories


class LabelQueue:
    """Of one live model, whose codes it keeps. It reads only what is new since the last look."""

    def __init__(self, catalogue: Catalogue, store: Store, reasons_file: Path) -> None:
        self._catalogue, self._store, self._file = catalogue, store, reasons_file
        self._lock = asyncio.Lock()
        self._written = 0  # the file, in nanoseconds
        self._of_run = pa.table(dict.fromkeys(_COLUMNS, pa.array([], pa.string())))
        self._head = 0  # how far the store has been read
        self._revision = -1  # and the catalogue
        self._has_title = np.zeros(0, bool)
        self._doubted = np.zeros(0, np.int8)  # the locality that is in doubt, or 0
        self._doubts: dict[int, Reason] = {}

    async def doubtful(self, live: LiveModel) -> Array:
        """The codes of those that no editor has settled: the most read first, then the newest."""
        async with self._lock:
            await self._follow_catalogue()
            await self._follow_run()
            await self._follow_store(live.progress)
        catalogue, known = self._catalogue, slice(len(self._has_title))
        locality, published = catalogue.locality[known], catalogue.published[known]
        wanted = self._has_title & ((locality == 0) | (locality == self._doubted[known]))
        wanted &= ~(catalogue.withdrawn[known] | catalogue.unpublished[known])
        wanted &= (published <= now()) | (published == NEVER)
        wanted[[code for code in live.desk.settled if code < len(wanted)]] = False
        return await asyncio.to_thread(
            _in_order, wanted, catalogue.reads[known].copy(), published.copy()
        )

    async def describe(self, live: LiveModel, code: int) -> tuple[Reason, StoredArticle]:
        """Why the story has its label, the desk aside, and what the store has of it."""
        name = self._catalogue.ids.names[code]
        stored, of_run = await asyncio.to_thread(self._look_up, name)
        locality = live.desk.under(code)
        given = [
            Reason(live.correction_of(code) or "", "file"),
            Reason(stored.get("locality") or "", "posted"),
            *([self._doubts[code]] if code in self._doubts else of_run),
            Reason(*(stored.get(column) or "" for column in ("label", "label_source", "doubt"))),
        ]
        fitting = (one for one in given if locality and one.locality == locality)
        reason = next(fitting, Reason(locality))
        if not reason.doubt and code < len(self._doubted):  # the newsroom has spoken since
            self._doubted[code] = 0
        return reason, stored

    def _look_up(self, name: str) -> tuple[StoredArticle, list[Reason]]:
        with self._store.transaction() as db:
            stored = read_article(db, name)
        rows = self._of_run.filter(pc.equal(self._of_run["article_id"], name))
        return stored, [Reason(*row[1:]) for row in _rows(rows)]

    async def _follow_catalogue(self) -> None:
        catalogue, revision = self._catalogue, self._catalogue.revision
        changed = np.flatnonzero(catalogue.revised > self._revision)
        self._has_title = grown(self._has_title, len(catalogue), False)[: len(catalogue)]
        self._doubted = grown(self._doubted, len(catalogue), 0)
        titles = catalogue.text["title"]
        async for start in _steps(len(changed)):
            codes = changed[start : start + STEP]
            self._has_title[codes] = [bool(titles[code]) for code in codes.tolist()]
        self._revision = revision

    async def _follow_run(self) -> None:
        # A run takes the file away for a while, and writes it anew. The last one serves till then.
        with suppress(OSError, pa.ArrowException):
            if (written := self._file.stat().st_mtime_ns) != self._written:
                self._of_run, shaky = await asyncio.to_thread(_read_reasons, self._file)
                self._doubted[:], self._doubts, self._head = 0, {}, 0
                async for start in _steps(len(shaky)):
                    self._note(_rows(shaky.slice(start, STEP)))
                self._written = written

    async def _follow_store(self, progress: Progress) -> None:
        """The service's own labels."""
        after = max(self._head, progress.logged)
        for rows in batched(
            await asyncio.to_thread(self._read_store, after, progress.head), STEP, strict=False
        ):
            self._note(rows)
            await asyncio.sleep(0)
        self._head = progress.head

    def _read_store(self, after: int, upto: int) -> list[Sequence[str]]:
        with self._store.transaction() as db:
            rows = read_doubtful(db, after, upto)
        if not rows:
            return []
        # Where the run has given a label, that is the one in use.
        ids = self._of_run["article_id"]
        in_run = ids.filter(pc.is_in(ids, pa.array([row[0] for row in rows], ids.type)))
        labelled = set(in_run.to_pylist())
        return [row for row in rows if row[0] not in labelled]

    def _note(self, rows: Iterable[Sequence[str]]) -> None:
        for name, locality, source, doubt in rows:
            if (code := self._catalogue.code(name)) >= 0:
                self._doubted = grown(self._doubted, code + 1, 0)
                self._doubted[code] = LOCALITIES.index(locality)
                self._doubts[code] = _shared(locality, source, doubt)


async def _steps(count: int) -> AsyncIterator[int]:
    for start in range(0, count, STEP):
        yield start
        await asyncio.sleep(0)


def _read_reasons(file: Path) -> tuple[pa.Table, pa.Table]:
    """Of the stories that the run has labelled, and of those among them that it doubts."""
    table = ParquetFile(file).read(_COLUMNS)
    labelled = table.filter(pc.not_equal(table["locality"], ""))
    return labelled, labelled.filter(pc.not_equal(labelled["doubt"], ""))


def _rows(table: pa.Table) -> Iterable[Sequence[str]]:
    return zip(*table.to_pydict().values(), strict=True)


def _in_order(wanted: Array, reads: Array, published: Array) -> Array:
    codes = np.flatnonzero(wanted)
    return codes[np.lexsort((-published[codes], -reads[codes]))]
