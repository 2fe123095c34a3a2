"""What may enter a model: a source makes an article, and a click waits for one."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from citydesk.data.arrays import Array
from citydesk.data.catalogue import ArticleColumns, Catalogue
from citydesk.data.context import context_code
from citydesk.data.log import Log, require_complete
from citydesk.data.tables import NEVER, SECOND
from citydesk.data.urls import full_url, is_placeholder, is_url
from citydesk.data.vocabulary import Vocabulary
from citydesk.recommender.state import SharedState
from citydesk.recommender.waiting import MOST_WAITING, WAITING_TIME, WaitingClick, WaitingClicks

if TYPE_CHECKING:
    from citydesk.ingest.pages import SiteShape

# What clicks may add to the articles: that depends on how much the project's source tells.
ClicksAdd = Literal["nothing", "pages", "ids"]
JITTER = SECOND  # between workers' clocks and queues


class Intake:
    def __init__(self, state: SharedState, clicks_add: ClicksAdd) -> None:
        self.clicks_add, self.waiting = clicks_add, WaitingClicks()
        self.withdrawn_early: dict[str, None] = {}  # names that no story has yet
        self.export_end = -NEVER  # the last click of the export in the log that it was given
        self._state, self._stream, self._catalogue = state, state.stream, state.stream.catalogue

    def add_articles(self, articles: ArticleColumns) -> None:
        codes = self._catalogue.update(articles, by_url=True)
        self._withdraw_arrived()
        if self.waiting:
            self._observe_arrived(codes)

    def withdraw(self, names: Iterable[str]) -> None:
        self.withdrawn_early |= dict.fromkeys(names)
        self._withdraw_arrived()

    def restore(self, names: Sequence[str]) -> None:
        codes, early = self._catalogue.find(names), set(map(stored_name, names))
        self._catalogue.withdrawn[codes[codes >= 0]] = False
        self.withdrawn_early = {
            n: None for n in self.withdrawn_early if stored_name(n) not in early
        }

    def observe(self, clicks: pd.DataFrame) -> None:
        """In time order. With nobody to read a page, its address and its readers decide."""
        readers = Vocabulary()
        named = Log.encode(clicks, Catalogue(), readers, self._stream.context)
        self._stream.observe(self._with_stories(named, readers), self._state.consumers)
        if self.clicks_add == "pages":
            self._add_pages(named.catalogue.ids.names)

    def observe_arrays(
        self,
        reader_ids: Sequence[str],
        names: Sequence[str],
        times: Sequence[int] | Array,
        context: Mapping[str, Sequence[str]],
        history_only: Sequence[bool | None] | None = None,
    ) -> None:
        """In the order given, so that how the clicks are cut into calls changes nothing."""
        columns, moments = self._stream.context, np.array(times, np.int64)
        require_complete(reader_ids, names, moments)
        codes = np.full((len(moments), len(columns)), -1, np.int32)
        for position, column in enumerate(columns):
            if column in context:
                codes[:, position] = [context_code(column, value) for value in context[column]]
        readers, articles = Vocabulary(), Catalogue()
        marks = [] if history_only is None else [np.array(history_only, bool)]
        ids = readers.add(reader_ids), articles.codes(names)
        log = self._with_stories(Log(*ids, moments, codes, columns, articles, *marks), readers)
        if log.history_only.any():  # they are dated back, and need no place among the runs
            self._stream.histories.record(log.select(log.history_only))
        for run in self._runs(log.counted()):
            self._stream.observe(run, self._state.consumers)

    def _runs(self, log: Log) -> list[Log]:
        """The stream takes clicks in time order, so each late one opens a new run."""
        stream = self._stream
        counted = log.time <= stream.as_of
        old, log = log.select(counted).in_time_order(), log.select(~counted)
        newest = np.maximum.accumulate(np.maximum(log.time, stream.newest))
        log = replace(log, time=np.where(newest - log.time < JITTER, newest, log.time))
        starts = 0, *(np.flatnonzero(log.time[1:] < log.time[:-1]) + 1), len(log)
        return [
            run for run in (old, *(log.select(slice(*s)) for s in pairwise(starts))) if len(run)
        ]

    def _with_stories(self, named: Log, readers: Vocabulary) -> Log:
        """The clicks whose story is known, under the model's codes. The others wait.

        A read that is history only named a story that was known, so it has none to wait for.
        """
        names = named.catalogue.ids.names
        if self.clicks_add == "ids":
            self._catalogue.codes([name for name in names if is_bare_id(name)])
            self._withdraw_arrived()
        article = self._catalogue.find(names)[named.article]
        known = article >= 0
        unknown = named.select(np.flatnonzero(~(known | named.history_only))[-MOST_WAITING:])
        rows = unknown.reader, unknown.article, unknown.time, unknown.context
        self.waiting.add(
            (
                WaitingClick(readers.names[reader], stored_name(names[name]), time, tuple(context))
                for reader, name, time, context in zip(*(c.tolist() for c in rows), strict=True)
            ),
            newest=int(named.time.max(initial=0)),
        )
        log = replace(named, article=article, catalogue=self._catalogue)
        log = log if known.all() else log.select(known)
        reader, distinct = pd.factorize(log.reader)
        codes = self._stream.readers.add([readers.names[code] for code in distinct.tolist()])
        return replace(log, reader=codes[reader])

    def _withdraw_arrived(self) -> None:
        for name in list(self.withdrawn_early):
            if (code := self._catalogue.code(name)) >= 0:
                self._catalogue.withdrawn[code] = True
                del self.withdrawn_early[name]

    def _observe_arrived(self, codes: Array) -> None:
        stream, catalogue = self._stream, self._catalogue
        ids = (catalogue.ids.names[code] for code in codes.tolist())
        clues = {clue for article in ids for clue in catalogue.index.clues(article)}
        if arrived := self.waiting.take(lambda name: catalogue.code(name) >= 0, clues):
            readers, names, times, context = zip(*arrived, strict=True)
            columns = np.array(times, np.int64), np.array(context, np.int32), stream.context
            log = Log(stream.readers.add(readers), catalogue.find(names), *columns, catalogue)
            stream.observe_late(log.in_time_order(), self._state.consumers)

    def _add_pages(self, names: Sequence[str]) -> None:
        from citydesk.ingest.pages import MIN_READERS, articles_at

        unknown = {stored_name(name) for name in names if self._catalogue.code(name) < 0}
        read = sorted(filter(is_url, unknown))
        read = [
            self._shape.page(page) for page in read if self.waiting.readers_of(page) >= MIN_READERS
        ]
        if pages := [page for page in dict.fromkeys(read) if self._shape.fits(page)]:
            first_read = self._stream.newest - WAITING_TIME
            self.add_articles(articles_at(pages, self._catalogue.categories.names, first_read))

    @cached_property
    def _shape(self) -> SiteShape:
        from citydesk.ingest.pages import SiteShape

        return SiteShape(list(filter(None, self._catalogue.text["url"])), None)


def is_bare_id(name: str) -> bool:
    return not (is_url(name) or is_placeholder(name))


def stored_name(name: str) -> str:
    """What a name that no story has is kept as."""
    return full_url(name) if is_url(name) else name


def guess_clicks_add(catalogue: Catalogue) -> ClicksAdd:
    """For a bundle that does not say."""
    if any(map(is_url, catalogue.ids.names)):
        return "pages"
    return "nothing" if any(catalogue.text["title"]) or any(catalogue.text["url"]) else "ids"
