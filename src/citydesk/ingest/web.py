"""Fetching from a newsroom's site, with time-outs, retries and a limit on size."""

import time
from collections.abc import Mapping
from typing import NamedTuple

import httpx

from citydesk.errors import CitydeskError

MOST_FEED_BYTES = 50_000_000
SILENCE_SECONDS = 20.0
ANSWER_SECONDS = 120.0
RETRY_PAUSES = (0.5, 2.0, 6.0)
_LONGEST_PAUSE = 30
_PASSING_FAULTS = (408, 429, 500, 502, 503, 504)


class Page(NamedTuple):
    content: bytes
    response: httpx.Response


class Refused(CitydeskError):
    def __init__(self, response: httpx.Response) -> None:
        self.status = response.status_code
        super().__init__(
            f"{shown(response.url)} answered {self.status} {response.reason_phrase}. "
            "Check that the address opens without logging in, or try again later."
        )


def shown(url: httpx.URL | str) -> str:
    """Without a password or a key."""
    return str(httpx.URL(url).copy_with(userinfo=b"", query=None))


def too_big(name: str) -> CitydeskError:
    return CitydeskError(
        f"{name} is larger than the limit of {MOST_FEED_BYTES // 10**6} MB for a feed. "
        "Use a shorter feed, or a table of the articles."
    )


def connect() -> httpx.Client:
    headers = {"User-Agent": "citydesk"}
    return httpx.Client(timeout=SILENCE_SECONDS, follow_redirects=True, headers=headers)


def fetch(client: httpx.Client, url: str, params: Mapping[str, str | int] | None = None) -> Page:
    try:
        target = httpx.URL(url).copy_merge_params(params) if params else httpx.URL(url)
    except httpx.InvalidURL as error:
        raise CitydeskError(
            f"The article source is no valid address ({error}). Correct it."
        ) from None
    pauses = iter(RETRY_PAUSES)
    while True:
        pause = next(pauses, None)
        try:
            with client.stream("GET", target) as response:
                if response.is_success:
                    return Page(_content(response), response)
                if pause is None or response.status_code not in _PASSING_FAULTS:
                    raise Refused(response)
                if (asked := response.headers.get("Retry-After", "")).isdecimal():
                    pause = min(int(asked), _LONGEST_PAUSE)
        except httpx.RequestError as error:
            if pause is None:
                raise CitydeskError(
                    f"{shown(target)} did not answer ({error or type(error).__name__}). "
                    "Check the address, or try again later."
                ) from None
        time.sleep(pause)


def _content(response: httpx.Response) -> bytes:
    stated = response.headers.get("Content-Length", "")
    if stated.isdecimal() and int(stated) > MOST_FEED_BYTES:
        raise too_big(shown(response.url))
    content = bytearray()
    deadline = time.monotonic() + ANSWER_SECONDS
    for chunk in response.iter_bytes():
        content += chunk
        if len(content) > MOST_FEED_BYTES:
            raise too_big(shown(response.url))
        if time.monotonic() > deadline:
            raise httpx.ReadTimeout("the answer came too slowly")
    return bytes(content)
