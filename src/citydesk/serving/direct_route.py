"""Gives a query or a body straight to pydantic. FastAPI's own way costs several times as much."""

from collections.abc import Callable
from typing import Any, get_origin, get_type_hints

from fastapi import Request, Response
from fastapi.routing import APIRoute
from pydantic import TypeAdapter, ValidationError

from citydesk.serving.json_body import read_json
from citydesk.serving.messages import RequestError


class DirectRoute(APIRoute):
    """For an endpoint that takes `query` or `rows`, then the request, and returns a Response.

    Its signature and dependencies only describe it in /docs. Any other endpoint is FastAPI's.
    """

    def get_route_handler(self) -> Callable[[Request], Any]:
        hints = get_type_hints(self.endpoint, include_extras=True)
        if "rows" in hints:
            return self._handler(hints["rows"], read_json)
        if "query" in hints:
            model = get_type_hints(self.endpoint)["query"]
            return self._handler(model, _query_reader(model))
        return super().get_route_handler()

    def _handler(self, kind: Any, read: Callable[[Request], Any]) -> Callable[[Request], Any]:
        adapter = TypeAdapter(kind)

        async def handle(request: Request) -> Response:
            given = await read(request)
            try:
                valid = adapter.validate_python(given, from_attributes=True)
            except ValidationError as error:
                raise RequestError.invalid(error.errors()[0]) from None
            return await self.endpoint(valid, request)

        return handle


def _query_reader(model: Any) -> Callable[[Request], Any]:
    lists = [name for name, f in model.model_fields.items() if get_origin(f.annotation) is list]

    async def read(request: Request) -> dict[str, Any]:
        given = request.query_params
        return dict(given.items()) | {name: given.getlist(name) for name in lists}

    return read
