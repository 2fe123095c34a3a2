"""Fetching from a newsroom's site, with time-outs, retries and a limit on size."""

import time
import zlib
from collections.abc import Mapping

import httpx

from citydesk.errors import CitydeskError

HEADERS = {"User-Agent": "citydesk"}
MAX_FEED_BYTES = 50_000_000
MAX_COMPRESSIONS = 2
READ_TIMEOUT = 20.0
TOTAL_TIMEOUT = 120.0
RETRY_DELAYS = (0.5, 2.0, 6.0)
_MAX_RETRY_AFTER = 30
_RETRY_STATUSES = (408, 429, 500, 502, 503, 504)


class StatusError(CitydeskError):
    def __init__(self, response: httpx.Response) -> None:
        self.status = response.status_code
        super().__init__(
            f"{redact_url(response.url)} answered {self.status} {response.reason_phrase}. "
            "Check that the address opens without logging in, or try again later."
        )


def redact_url(url: httpx.URL | str) -> str:
    """Without a password or a key."""
    return str(httpx.URL(url).copy_with(userinfo=b"", query=None))


def host_of(url: httpx.URL | str) -> str:
    """With its port, and the same with or without www. Empty where there is none."""
    try:
        return httpx.URL(url).netloc.decode().removeprefix("www.")
    except httpx.InvalidURL, UnicodeError:
        return ""


def too_big_error(name: str) -> CitydeskError:
    return CitydeskError(
        f"{name} is larger than the limit of {MAX_FEED_BYTES // 10**6} MB for a feed. "
        "Use a shorter feed, or a table of the articles."
    )


def connect() -> httpx.Client:
    return httpx.Client(timeout=READ_TIMEOUT, follow_redirects=True, headers=HEADERS)


def fetch(
    client: httpx.Client, url: str, params: Mapping[str, str | int] | None = None
) -> tuple[bytes, httpx.Response]:
    try:
        target = httpx.URL(url).copy_merge_params(params) if params else httpx.URL(url)
    except httpx.InvalidURL as error:
        raise CitydeskError(
            f"The article source is no valid address ({error}). Correct it."
        ) from None
    delays = iter(RETRY_DELAYS)
    while True:
        delay = next(delays, None)
        try:
            with client.stream("GET", target, headers={"Accept-Encoding": "gzip"}) as response:
                if response.is_success:
                    return _content(response), response
                if delay is None or response.status_code not in _RETRY_STATUSES:
                    raise StatusError(response)
                if (asked := response.headers.get("Retry-After", "")).isdecimal():
                    delay = min(int(asked), _MAX_RETRY_AFTER)
        except httpx.RequestError as error:
            if delay is None:
                raise CitydeskError(
                    f"{redact_url(target)} did not answer ({error or type(error).__name__}). "
                    "Check the address, or try again later."
                ) from None
        time.sleep(delay)


def _content(response: httpx.Response) -> bytes:
    stated = response.headers.get("Content-Length", "")
    if stated.isdecimal() and int(stated) > MAX_FEED_BYTES:
        raise too_big_error(redact_url(response.url))
    content = bytearray()
    deadline = time.monotonic() + TOTAL_TIMEOUT
    for chunk in response.iter_raw():
        content += chunk
        if len(content) > MAX_FEED_BYTES:
            raise too_big_error(redact_url(response.url))
        if time.monotonic() > deadline:
            raise httpx.ReadTimeout("the answer came too slowly")
    return _unpacked(bytes(content), response)


def _unpacked(content: bytes, response: httpx.Response) -> bytes:
    """httpx would unpack a chunk whole, however large it turns out."""
    encodings = response.headers.get_list("Content-Encoding", split_commas=True)
    layers = [name for name in encodings if name.lower() in ("gzip", "x-gzip", "deflate")]
    if len(layers) > MAX_COMPRESSIONS:
        raise CitydeskError(
            f"{redact_url(response.url)} is compressed more than the limit of {MAX_COMPRESSIONS} "
            "times. Turn off compression in all but one of its servers and proxies."
        )
    for _ in layers:
        # gzip or zlib, whose headers are told apart by zlib, or a bare deflate stream.
        has_header = content.startswith(b"\x1f\x8b") or int.from_bytes(content[:2]) % 31 == 0
        stream = zlib.decompressobj(zlib.MAX_WBITS + 32 if has_header else -zlib.MAX_WBITS)
        try:
            content = stream.decompress(content, MAX_FEED_BYTES + 1)
        except zlib.error as error:
            raise httpx.DecodingError(str(error)) from None
        if len(content) > MAX_FEED_BYTES:
            raise too_big_error(redact_url(response.url))
    return content
