"""Brings new and changed stories from a feed or a WordPress site."""

import asyncio
from collections import Counter
from collections.abc import Sequence

import pandas as pd

from citydesk.data.tables import SECOND, microseconds, now
from citydesk.data.urls import exact_url
from citydesk.ingest import wordpress
from citydesk.ingest.articles import poll_articles
from citydesk.ingest.paths import is_address
from citydesk.serving.messages import ArticleRow, in_microseconds
from citydesk.serving.polling.rows import article_row, write_rows
from citydesk.serving.service import Service

OVERLAP = 5 * SECOND  # WordPress's times are whole seconds, by another clock


class SourcePoller:
    def __init__(self, service: Service, address: str) -> None:
        self._service, self._address = service, address
        self._is_trained_on = address == service.project.params.data.articles
        self.api: str | None = None  # if the source is WordPress
        self.has_answered = False
        self.entries: dict[str, ArticleRow] = {}  # of the last poll, by story
        self.own_ids: dict[str, str] = {}  # the source's id of each story that it has brought
        self._written: set[str] = set()
        self._written_to = service.live
        self._since: int | None = None

    @property
    def name(self) -> str:
        return "wordpress" if self.api else "feed"

    async def poll(self) -> None:
        if not self.has_answered and is_address(self._address):
            self.api = await asyncio.to_thread(wordpress.find_api, self._address)
        if self.api and self._since is None:
            published = self._service.live.model.catalogue.published
            newest = int(published[published <= now()].max(initial=0))
            await self._poll()
            self._since = newest or self._since  # next, what came while the service was off
        await self._poll()
        self.has_answered = True

    async def _poll(self) -> None:
        service, project, started = self._service, self._service.project, now()
        table = await asyncio.to_thread(
            poll_articles,
            self.api or self._address,
            project.workspace,
            project.params.data,
            self._since,
        )
        rows = await asyncio.to_thread(self._rows, table)
        if self._written_to is not service.live:  # a run may have learned otherwise
            self._written, self._written_to = set(), service.live
        texts = {row.model_dump_json(): row for row in rows}
        stories = await self._stories(rows)
        self.own_ids |= {story: own for own, story in stories.items()}
        for row in rows:
            row.article_id = stories[row.article_id or ""]
        known = service.live.model.catalogue.ids
        changed = [
            row
            for text, row in texts.items()
            if text not in self._written
            and (row.status != "unpublished" or known.get(row.article_id or "") >= 0)
        ]
        await write_rows(service, changed, self.name)
        index = service.live.model.catalogue.index
        self.entries = {index.identify(row.article_id or "", row.url or ""): row for row in rows}
        self._written = set(texts)
        if wordpress.MODIFIED in table:
            newest = int(microseconds(table[wordpress.MODIFIED].dropna()).max())
            self._since = min(newest, started - OVERLAP)

    def _rows(self, table: pd.DataFrame) -> list[ArticleRow]:
        rows = list(filter(None, map(article_row, table.to_dict("records"))))
        for row in rows:
            if self.api:
                row.image = row.image or ""  # WordPress says all, so none means none
            elif is_address(self._address) and row.status == "published":
                row.status = None  # a cached feed may still hold a story whose page is gone
        return rows

    async def _stories(self, rows: Sequence[ArticleRow]) -> dict[str, str]:
        """The story of each of the source's ids, which may have been trained under another."""
        catalogue = self._service.live.model.catalogue
        earlier = {own: story for story, own in self.own_ids.items()}
        stories = {own: earlier.get(own, own) for own in (row.article_id or "" for row in rows)}
        entries_at = Counter(exact_url(row.url) for row in rows if row.url)
        candidates = {}
        for row in rows:
            own, url = row.article_id or "", row.url or ""
            if own in earlier or own in catalogue.index or entries_at[exact_url(url)] != 1:
                continue
            story = catalogue.index.identify("", url)
            is_free = story not in stories and story not in self.own_ids
            if story in catalogue.index and is_free and not catalogue.index.replaces(own, url):
                candidates[story] = row
        sources = await asyncio.to_thread(self._service.store.sources, list(candidates))
        for story, row in candidates.items():
            # A source may give a new story the address of one of its old ones.
            is_ours = sources[story] == self.name if story in sources else self._is_trained_on
            published = catalogue.published[catalogue.ids.get(story)]
            if not is_ours or (row.published_at and in_microseconds(row.published_at) == published):
                stories[row.article_id or ""] = story
        return stories
