"""Reads stories' own pages: to see that they are still there, and for what a feed leaves out."""

import asyncio
import time
from collections.abc import Mapping
from itertools import islice
from math import inf
from typing import Any

from citydesk.data.catalogue import Catalogue
from citydesk.data.tables import NEVER, timestamps
from citydesk.data.urls import is_url
from citydesk.ingest.page_reader import PageReader, PageResponse
from citydesk.ingest.pages import describe
from citydesk.ingest.story_page import StoryPage
from citydesk.serving.messages import ArticleRow
from citydesk.serving.polling.listed import ListedStories, unpublished_stories
from citydesk.serving.polling.rows import article_row, page_columns, write_rows
from citydesk.serving.service import Service

NEW_READERS_STORIES = 20
BATCH = 10  # of a new reader's stories and of the others, so that neither keeps the rest waiting
MAX_UNPUBLISHED = 1_000


class PageChecks:
    def __init__(self, service: Service, reader: PageReader, listed: ListedStories) -> None:
        self._service, self._reader, self._listed = service, reader, listed
        self._seconds = service.project.params.serving.feed_seconds
        self._entries: Mapping[str, ArticleRow] = {}
        self._checked: dict[str, float] = {}
        self._seen: dict[str, None] = {}  # those whose page has been there, the latest last
        self._missing: dict[str, None] = {}  # not yet believed

    @property
    def _catalogue(self) -> Catalogue:
        return self._service.live.model.catalogue

    async def check(self, entries: Mapping[str, ArticleRow]) -> None:
        """Read the next pages that are due. `entries` are those of the feed, by story."""
        self._entries = entries
        first = dict.fromkeys(self._listed.for_a_new_reader(NEW_READERS_STORIES), self._seconds)
        others = {story: period for story, period in self._periods().items() if story not in first}
        due = [*self._due(first), *self._due(others)]
        for story in due:
            await self._check(story)
        if due and self._missing and self._seen:
            await self._check(next(reversed(self._seen)))

    def _periods(self) -> dict[str, float]:
        """The seconds between two reads of each page."""
        unpublished = unpublished_stories(self._catalogue)[:MAX_UNPUBLISHED]
        periods = {story: inf for story, entry in self._entries.items() if _has_gaps(entry)}
        for place, story in enumerate(unpublished):
            # The longer ago a story left, the more rarely it is looked for.
            rarity = 1 if story in self._entries else (1 + place // 10) ** 2
            periods[story] = self._seconds * rarity
        listed = dict.fromkeys(self._listed.of_all_workers(), self._seconds)
        return listed | periods | listed  # first among those that have never been read

    def _due(self, periods: Mapping[str, float]) -> list[str]:
        waited = {story: time.monotonic() - self._checked.get(story, -inf) for story in periods}
        due = sorted((s for s in periods if waited[s] >= periods[s]), key=lambda s: -waited[s])
        return list(islice((s for s in due if self._reader.address(self._url(s))), BATCH))

    async def _check(self, story: str) -> None:
        self._checked[story] = time.monotonic()
        response = await self._reader.read(self._url(story))
        if self._is_gone(story, response):
            if not self._is_hidden(story):
                self._missing[story] = None
        elif await self._follow(story, response):
            # The site works, so a page that is missing both before and after this one is gone.
            while self._missing:
                await self._confirm(self._missing.popitem()[0])

    async def _confirm(self, story: str) -> None:
        url = self._url(story)
        response = await self._reader.read(url)
        if response.status == 404 and is_url(story) and not url.endswith("/") and "?" not in url:
            # An address from a log has lost its last slash, and some servers insist on it.
            slashed = await self._reader.read(f"{url}/")
            response = slashed if slashed.page else response
        if not self._is_gone(story, response):
            await self._follow(story, response)
        elif story in self._seen or await self._source(story) != "api":
            self._seen.pop(story, None)
            await self._write({"article_id": story, "status": "unpublished"}, "page")

    def _is_gone(self, story: str, response: PageResponse) -> bool:
        if not (page := response.page):
            return response.is_gone
        # A story that now leads to another would be listed twice.
        if response.redirected and page.published_at:
            other = self._catalogue.index.find(page.url)
            return other is not None and other != story and not self._is_hidden(other)
        return page.is_locked and not response.redirected

    async def _follow(self, story: str, response: PageResponse) -> bool:
        """Take over what the page adds. Says whether it was the story's page."""
        page, catalogue = response.page, self._catalogue
        if not page or (code := catalogue.ids.get(story)) < 0:
            return False
        title = catalogue.text["title"][code]
        is_story = page.published_at or (title and title.casefold() in page.title.casefold())
        if response.redirected and not (is_story and self._reader.address(page.url)):
            return False
        self._missing.pop(story, None)
        self._seen.pop(story, None)
        self._seen[story] = None
        # A page with neither date nor headline may be a captcha, or a notice of maintenance.
        changes = self._additions(story, page, response.redirected) if is_story else {}
        is_back = self._is_hidden(story) and (is_story or story in self._entries)
        if changes or is_back:
            source = await self._source(story) or "page"
            if is_back and source != "api":
                changes["status"] = "published"
            await self._write(changes | {"article_id": story}, source)
        return True

    def _additions(self, story: str, page: StoryPage, has_moved: bool) -> dict[str, Any]:
        catalogue, entry = self._catalogue, self._entries.get(story)
        code, url = catalogue.ids.get(story), self._url(story)
        title = catalogue.text["title"][code]
        is_bare = not entry and is_url(story) and title in ("", describe(story)["title"])
        is_same_story = has_moved or catalogue.index.find(page.url) == story
        wanted = {
            "url": not entry and is_same_story and page.url != url and (has_moved or is_bare),
            "title": page.title != title and (is_bare or title in ("", url)),
            "subtitle": not catalogue.text["subtitle"][code],
            "image": not catalogue.text["image"][code],
            "category": is_bare or catalogue.category[code] < 0,
            "published_at": is_bare
            or catalogue.published[code] == NEVER
            or (entry and not entry.published_at),
            "paywalled": page.paywalled != catalogue.paywalled[code]
            and not (entry and entry.paywalled is not None),
        }
        names = [name for name in wanted if wanted[name] and getattr(page, name) not in ("", None)]
        columns = page_columns(page, self._service) if names else {}
        known = {
            "category": [*catalogue.categories.names, ""][catalogue.category[code]],
            "published_at": timestamps(catalogue.published[[code]])[0],
        }
        return {name: columns[name] for name in names if columns[name] != known.get(name)}

    async def _write(self, columns: dict[str, Any], source: str) -> None:
        row = article_row(columns)
        is_known = self._catalogue.ids.get(columns["article_id"]) >= 0  # it may have a new id
        if row and is_known and len(row.model_fields_set) > 1:
            await write_rows(self._service, [row], source)

    async def _source(self, story: str) -> str | None:
        return (await asyncio.to_thread(self._service.store.sources, [story])).get(story)

    def _url(self, story: str) -> str:
        code = self._catalogue.ids.get(story)
        return self._catalogue.text["url"][code] if code >= 0 else ""

    def _is_hidden(self, story: str) -> bool:
        code = self._catalogue.ids.get(story)
        return code < 0 or bool(self._catalogue.unpublished[code])


def _has_gaps(entry: ArticleRow) -> bool:
    return not (entry.title and entry.category and entry.image and entry.published_at)
