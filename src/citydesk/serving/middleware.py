"""What every request passes through first: its timing, and the token check."""

import hmac
import os
import re
import secrets
import time
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from citydesk.errors import CitydeskError
from citydesk.serving import monitoring

TOKEN_VARIABLE = "CITYDESK_TOKEN"
# Every other call needs the token, whichever way its route was added.
OPEN = re.compile(
    r"(GET|HEAD) /(healthz|metrics|docs|openapi\.json|static-offline-docs/.+|box/citydesk\.js|)/?"
    r"|POST /box/(view|seen|click|forget)"
)


def find_token(path: Path) -> str:
    """From the environment, or else from a file that only its owner can read, made on first use."""
    if not (token := os.environ.get(TOKEN_VARIABLE, "").strip()):
        with FileLock(path.with_suffix(".lock")):
            path.touch(mode=0o600)
            if not (token := path.read_text().strip()):
                token = secrets.token_urlsafe(32)
                path.write_text(f"{token}\n")
    if not (token.isascii() and token.isprintable()):
        raise CitydeskError(f"The token must be plain ASCII. Change {TOKEN_VARIABLE} or {path}.")
    return token


@dataclass
class TokenMiddleware:
    app: ASGIApp
    token: str = field(repr=False)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or self._allows(scope):
            return await self.app(scope, receive, send)
        detail = f"Send 'Authorization: Bearer TOKEN', with {TOKEN_VARIABLE} or .citydesk/token."
        response = JSONResponse({"detail": detail}, 401, {"WWW-Authenticate": "Bearer"})
        await response(scope, receive, send)

    def _allows(self, scope: Scope) -> bool:
        if OPEN.fullmatch(f"{scope.get('method')} {scope['path']}"):
            return True
        scheme, _, token = dict(scope["headers"]).get(b"authorization", b"").partition(b" ")
        is_right = hmac.compare_digest(token.strip(), self.token.encode())
        return is_right and scheme.lower() == b"bearer"


@dataclass
class TimingMiddleware:
    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        began, status = time.perf_counter(), 500

        async def note_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self.app(scope, receive, note_status)
        finally:
            # The route's name, never the path: that may hold a reader's id.
            call = getattr(scope.get("route"), "name", "other")
            monitoring.requests(call, status).observe(time.perf_counter() - began)
