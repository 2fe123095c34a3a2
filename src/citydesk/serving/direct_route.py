"""Takes a query or a body straight to its endpoint. FastAPI's way costs several times as much."""

from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from typing import Any, get_origin, get_type_hints

from fastapi import Request, Response
from fastapi.routing import APIRoute
from pydantic import TypeAdapter, ValidationError
from starlette.routing import BaseRoute
from starlette.types import ASGIApp, Receive, Scope, Send

from citydesk.errors import CitydeskError
from citydesk.serving.json_body import read_json
from citydesk.serving.messages import MAX_BODY_BYTES, NOT_A_LIST, RequestError

MAX_MESSAGE_BYTES = 64_000  # about all that a browser sends from a page that is closing
NOT_AN_OBJECT = "The body must be a JSON object."


class DirectRoute(APIRoute):
    """For an endpoint that takes `query`, `rows` or `message`, and then the request.

    It returns a Response. Its signature and dependencies only describe it in /docs. Any other
    endpoint is FastAPI's.
    """

    answer: Callable[[Request], Awaitable[Response]] | None = None

    def get_route_handler(self) -> Callable[[Request], Any]:
        hints = get_type_hints(self.endpoint, include_extras=True)
        if "rows" in hints:
            read = partial(read_json, most_bytes=MAX_BODY_BYTES, expected=NOT_A_LIST)
            return self._handler(hints["rows"], read, NOT_A_LIST)
        if "message" in hints:
            read = partial(read_json, most_bytes=MAX_MESSAGE_BYTES, expected=NOT_AN_OBJECT)
            return self._handler(hints["message"], read, NOT_AN_OBJECT)
        if "query" in hints:
            model = get_type_hints(self.endpoint)["query"]
            return self._handler(model, _query_reader(model))
        return super().get_route_handler()

    def _handler(
        self, kind: Any, read: Callable[[Request], Any], expected: str = ""
    ) -> Callable[[Request], Any]:
        adapter = TypeAdapter(kind)

        async def handle(request: Request) -> Response:
            given = await read(request)
            try:
                valid = adapter.validate_python(given, from_attributes=True)
            except ValidationError as error:
                raise RequestError.invalid(error.errors()[0], expected) from None
            return await self.endpoint(valid, request)

        self.answer = handle
        return handle


class DirectMiddleware:
    """Spares those endpoints the router and its layers, which cost more than most of them do."""

    def __init__(
        self,
        app: ASGIApp,
        routes: Iterable[BaseRoute],
        on_error: Callable[[Request, Exception], Awaitable[Response]],
    ) -> None:
        self._app, self._on_error = app, on_error
        self._routes = {
            (method, route.path): (route, route.answer)
            for route in routes
            if isinstance(route, DirectRoute) and route.answer
            for method in route.methods or ()
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not (found := self._routes.get((scope.get("method", ""), scope.get("path", "")))):
            return await self._app(scope, receive, send)
        scope["route"], answer = found
        request = Request(scope, receive)
        try:
            response = await answer(request)
        except (RequestError, CitydeskError) as error:
            response = await self._on_error(request, error)
        await response(scope, receive, send)


def _query_reader(model: Any) -> Callable[[Request], Any]:
    lists = [name for name, f in model.model_fields.items() if get_origin(f.annotation) is list]

    async def read(request: Request) -> dict[str, Any]:
        given = request.query_params
        return dict(given.items()) | {name: given.getlist(name) for name in lists}

    return read
