"""Which of the site's addresses the service asks for, and how often."""

from collections.abc import Awaitable, Callable, Iterator

from citydesk.ingest.page_reader import PageReader
from citydesk.ingest.paths import is_address
from citydesk.serving.polling.clicked_pages import ClickedPages
from citydesk.serving.polling.listed import ListedStories
from citydesk.serving.polling.page_checks import PageChecks
from citydesk.serving.polling.source import SourcePoller
from citydesk.serving.polling.wordpress_checks import WordPressChecks
from citydesk.serving.service import Service

PAUSE, MIN_PAUSE = 0.5, 0.1  # seconds between two pages. Quicker polls shorten it


class SiteTasks:
    def __init__(self, service: Service) -> None:
        params = service.project.params
        settings, self._seconds = params.serving, params.serving.feed_seconds
        sources = list(filter(None, (settings.feed, params.data.address)))
        self._sites = [*settings.sites, *filter(is_address, sources)]
        self.listed = ListedStories(service)
        self._poller = SourcePoller(service, sources[0]) if sources else None
        self._posts = self._poller and WordPressChecks(service, self._poller, self.listed)
        self._pause = max(min(self._seconds / 120, PAUSE), MIN_PAUSE)
        reader = PageReader(self._sites, self._pause)
        self._pages = PageChecks(service, reader, self.listed)
        self._clicked = ClickedPages(service, reader)

    def jobs(self) -> Iterator[tuple[str, float, Callable[[], Awaitable[None]]]]:
        """Each with its name in /healthz, and the seconds between two rounds."""
        if self._poller:
            yield "feed", self._seconds, self._poll
        if self._sites:
            yield "pages", self._pause, self._check_pages
            yield "clicked", max(self._seconds / 4, self._pause), self._admit_pages

    async def _poll(self) -> None:
        assert self._poller and self._posts
        await self._poller.poll()
        if self._poller.api:
            await self._posts.check()

    def _reads_pages(self) -> bool:
        """WordPress's API says all. Until a source has answered, it may be WordPress."""
        return not self._poller or (self._poller.has_answered and not self._poller.api)

    async def _check_pages(self) -> None:
        if self._reads_pages():
            await self._pages.check(self._poller.entries if self._poller else {})

    async def _admit_pages(self) -> None:
        if self._reads_pages():
            await self._clicked.admit()
