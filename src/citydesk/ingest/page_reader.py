"""Fetches pages from a site's own hosts, and from nowhere else."""

import asyncio
import time
from collections.abc import Iterable
from typing import NamedTuple

import httpx

from citydesk.ingest.links import absolute_link
from citydesk.ingest.story_page import StoryPage, parse_page
from citydesk.ingest.web import HEADERS, host_of

MAX_PAGE_BYTES = 2_000_000  # the rest is not read: the tags stand at the top
PAGE_SECONDS = 10.0
MAX_REDIRECTS = 5


class PageResponse(NamedTuple):
    status: int  # 0: there was no answer
    page: StoryPage | None = None
    redirected: bool = False

    @property
    def is_gone(self) -> bool:
        """A 404 behind a redirect may be that of a login page."""
        return self.status in (404, 410) and not self.redirected


class PageReader:
    """`sites` are addresses on the allowed hosts. Two requests start `pause` seconds apart."""

    def __init__(self, sites: Iterable[str], pause: float) -> None:
        self._origins = {host_of(site): httpx.URL(site) for site in sites if host_of(site)}
        self._pause, self._next_request = pause, 0.0
        self._tls = httpx.create_ssl_context()

    def address(self, url: str) -> str | None:
        """Where to ask for a URL, which may lack its scheme or host. None if it is off the site."""
        if url.lower().startswith(("http://", "https://")):
            is_ours = host_of(url) in self._origins
            return str(httpx.URL(url).copy_with(userinfo=b"", fragment=None)) if is_ours else None
        host, _, path = url.removeprefix("//").partition("/")
        origin = self._origins.get(host_of(f"//{host}") if host else next(iter(self._origins), ""))
        if origin is None:
            return None
        return self.address(f"{origin.scheme}://{origin.netloc.decode()}/{path}")

    async def read(self, url: str) -> PageResponse:
        status, target = 0, self.address(url)
        # A client of its own, so that no cookie counts these reads towards a paywall's meter.
        async with httpx.AsyncClient(headers=HEADERS, verify=self._tls, timeout=None) as client:
            for redirects in range(MAX_REDIRECTS + 1):
                if not target:
                    break
                await self._wait_for_turn()
                try:
                    content, response = await asyncio.wait_for(_get(client, target), PAGE_SECONDS)
                except (httpx.HTTPError, httpx.InvalidURL, TimeoutError):
                    return PageResponse(0)
                status = response.status_code
                if not response.has_redirect_location:
                    page = (
                        await asyncio.to_thread(parse_page, content, response) if content else None
                    )
                    return PageResponse(status, page, redirected=redirects > 0)
                location = absolute_link(response.headers["Location"], target)
                target = location and self.address(location)
        return PageResponse(status, redirected=status > 0)

    async def _wait_for_turn(self) -> None:
        now = time.monotonic()
        turn = max(now, self._next_request)
        self._next_request = turn + self._pause
        await asyncio.sleep(turn - now)


async def _get(client: httpx.AsyncClient, url: str) -> tuple[bytes, httpx.Response]:
    """The content is empty unless it is a web page."""
    content = bytearray()
    async with client.stream("GET", url) as response:
        if response.status_code == 200 and "html" in response.headers.get("Content-Type", "html"):
            async for chunk in response.aiter_bytes():
                content += chunk
                if len(content) > MAX_PAGE_BYTES:
                    del content[content.rfind(b">", 0, MAX_PAGE_BYTES) + 1 :]
                    break
    return bytes(content), response
