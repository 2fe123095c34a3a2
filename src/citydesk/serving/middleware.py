"""What every request passes through first: its timing, and the token check."""

import hmac
import re
import time
from dataclasses import dataclass, field

from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from citydesk.serving import monitoring
from citydesk.serving.credentials import TOKEN_VARIABLE

# Every other call needs the token, whichever way its route was added.
OPEN = re.compile(
    r"(GET|HEAD) /(healthz|metrics|docs|openapi\.json|static-offline-docs/.+|box/citydesk\.js|)/?"
    r"|POST /box/(view|seen|click|forget)"
    r"|(GET|HEAD|POST) /desk(/.*)?"  # it asks for its own login
)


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
