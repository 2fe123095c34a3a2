"""Fetches pages from a site's own hosts, and from nowhere else."""

import asyncio
import re
import time
from collections.abc import Iterable
from typing import NamedTuple

import httpx

from citydesk.data.urls import full_url, is_url
from citydesk.ingest.links import absolute_link
from citydesk.ingest.pages import is_private
from citydesk.ingest.paths import is_address
from citydesk.ingest.story_page import StoryPage, parse_page
from citydesk.ingest.web import HEADERS, host_of

MAX_PAGE_BYTES = 2_000_000  # the rest is not read: the tags stand at the top
PAGE_SECONDS = 10.0
MAX_REDIRECTS = 5
BACK_OFF = 120  # pauses, after a 429

_SCHEME = re.compile(r"^(?:https?:)?//", re.IGNORECASE)


class PageResponse(NamedTuple):
    status: int  # 0: there was no answer
    page: StoryPage | None = None
    redirected: bool = False  # to another page, and not just to another spelling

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
        """Where to ask for a URL, which may lack its scheme or host. None if it may not be read."""
        if not is_url(url) or is_private(full_url(url)):
            return None
        host, _, path = _SCHEME.sub("", url).partition("/")
        origin = self._origins.get(host_of(f"//{host}") if host else next(iter(self._origins), ""))
        if origin is None:
            return None
        # An address from a log is taken to be https, which a site on loopback does not speak.
        host = host if is_address(url) else origin.netloc.decode()
        return self._on_site(f"{origin.scheme}://{host}/{path}")

    async def read(self, url: str) -> PageResponse:
        status, target = 0, (first := self.address(url) or "")
        # A client of its own, so that no cookie counts these reads towards a paywall's meter.
        async with httpx.AsyncClient(headers=HEADERS, verify=self._tls, timeout=None) as client:
            for _ in range(MAX_REDIRECTS + 1):
                if not target:
                    break
                await self._wait_for_turn()
                try:
                    content, response = await asyncio.wait_for(_get(client, target), PAGE_SECONDS)
                except httpx.HTTPError, httpx.InvalidURL, TimeoutError, UnicodeError:
                    return PageResponse(0)
                status = response.status_code
                if status == 429:
                    self._next_request += BACK_OFF * self._pause
                if not response.has_redirect_location:
                    page = (
                        await asyncio.to_thread(parse_page, content, response) if content else None
                    )
                    return PageResponse(status, page, full_url(target) != full_url(first))
                location = absolute_link(response.headers["Location"], target)
                target = "" if is_private(full_url(location)) else self._on_site(location) or ""
        return PageResponse(status, redirected=status > 0)

    def _on_site(self, url: str) -> str | None:
        is_ours = host_of(url) in self._origins
        return str(httpx.URL(url).copy_with(userinfo=b"", fragment=None)) if is_ours else None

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
