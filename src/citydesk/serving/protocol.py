"""Limits on each connection. Uvicorn would wait for a request, and buffer it, forever."""

import asyncio
import json
import sys
import time
from functools import cache
from typing import Any

from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

MAX_HEAD_BYTES = 100_000  # the request line and the headers
MAX_HEADERS = 200
TOO_MANY_HEADERS = f"A request has {MAX_HEADERS} headers at most."
MAX_PIPELINED = 100
MAX_WAIT_SECONDS = 10
MIN_BYTES_A_SECOND = 1_000  # a body that comes this fast may take as long as it needs
MAX_UNFINISHED_BYTES = 200_000_000  # in all of a worker's half-received bodies
MAX_CONNECTIONS = 2_000
SPARE_FILES = 200  # for the store, the registry and a new champion


@cache
def connection_limit() -> int:
    if sys.platform == "win32":
        return MAX_CONNECTIONS
    import resource

    files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return min(MAX_CONNECTIONS, max(files - SPARE_FILES, files // 2))


class BoundedProtocol(HttpToolsProtocol):
    """When room runs out, those who keep the service waiting make way for those who do not."""

    connections: set[Any]
    _seconds_left: float

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._head_bytes = self._body_bytes = 0
        self._wait(MAX_WAIT_SECONDS, receiving=True)
        self._timer = self.loop.call_later(1, self._tick)
        if len(self.connections) > connection_limit():
            self._make_room()

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        """The parser gathers a header in silence, so it is fed no more than the limit at a time."""
        while data and not self.transport.is_closing():
            room = MAX_HEAD_BYTES - self._head_bytes
            part, data = data[:room], data[room:]
            self._head_bytes += len(part)
            super().data_received(part)
            if len(self.headers or ()) > MAX_HEADERS:
                self._refuse(431, TOO_MANY_HEADERS)
            if self._head_bytes >= MAX_HEAD_BYTES:
                self._refuse(431, f"The URL and headers hold {MAX_HEAD_BYTES:,} bytes at most.")
        if self._body_bytes > MAX_HEAD_BYTES:
            self._limit_unfinished_bodies()

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._wait(MAX_WAIT_SECONDS, receiving=True)
        if len(self.pipeline) >= MAX_PIPELINED:
            self._stop_parser(429, f"Send {MAX_PIPELINED} requests at most ahead of the answers.")

    def on_headers_complete(self) -> None:
        if len(self.headers) > MAX_HEADERS:
            self._stop_parser(431, TOO_MANY_HEADERS)
        self._head_bytes = 0
        super().on_headers_complete()
        self._in_body = True

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        if self.cycle.response_complete:  # it was refused, and the rest is thrown away
            self._body_bytes = 0
        else:
            self._body_bytes += len(body)
            earned = len(body) / MIN_BYTES_A_SECOND
            self._seconds_left = min(self._seconds_left + earned, MAX_WAIT_SECONDS)
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._head_bytes = self._body_bytes = 0
        self._wait(self.timeout_keep_alive, receiving=False)
        super().on_message_complete()

    def send_400_response(self, msg: str) -> None:
        self._refuse(400, msg)

    def _wait(self, seconds: float, receiving: bool) -> None:
        self._seconds_left = seconds
        self._since, self._receiving = time.monotonic(), receiving
        self._in_body = False

    def _waits_for_client(self) -> bool:
        return self._receiving or self.flow.write_paused or self.cycle.response_complete

    def _tick(self) -> None:
        """Counting ticks, and not reading a clock, blames no client for a stall of our own."""
        self._timer = self.loop.call_later(1, self._tick)
        if self._waits_for_client():
            self._seconds_left -= 1
        if self._seconds_left < -1:  # it has not even read its refusal
            self.transport.abort()
        elif self._seconds_left < 0:
            self._refuse(408, f"A request must arrive within {MAX_WAIT_SECONDS} seconds.")

    def _make_room(self) -> None:
        waiting = [each for each in self.connections if each._waits_for_client()]
        unfinished = [each for each in waiting if each._receiving]
        # A few unfinished requests are normal: every new connection is one.
        flooded = len(unfinished) > connection_limit() // 4
        oldest = min(unfinished if flooded else waiting, key=lambda each: each._since)
        oldest._refuse(503, f"A worker holds {connection_limit():,} connections at most.")

    def _limit_unfinished_bodies(self) -> None:
        if sum(each._body_bytes for each in self.connections) > MAX_UNFINISHED_BYTES:
            largest = max(self.connections, key=lambda each: each._body_bytes)
            largest._refuse(503, f"A worker receives {MAX_UNFINISHED_BYTES:,} bytes at a time.")

    def _stop_parser(self, status: int, detail: str) -> None:
        self._refuse(status, detail)
        raise ValueError(detail)

    def _refuse(self, status: int, detail: str) -> None:
        """Close the connection. Say why, unless that would pass for another request's answer."""
        if self.transport.is_closing():
            return
        answered = self._in_body and self.cycle.response_started
        if self._receiving and not answered and not self.pipeline:
            body = json.dumps({"detail": detail}).encode()
            head = b"content-type: application/json\r\ncontent-length: %d\r\n" % len(body)
            self.transport.write(STATUS_LINE[status] + head + b"connection: close\r\n\r\n" + body)
        if self.cycle:
            self.cycle.disconnected = True
        self.connections.discard(self)
        if self.flow.write_paused:
            self.transport.abort()
        else:
            self.transport.close()
