"""Reads a body as JSON, up to the limit, whatever its content type: `curl -d` calls it a form."""

from collections.abc import AsyncGenerator, Callable
from typing import Any

from fastapi import Request
from fastapi.routing import APIRoute
from pydantic_core import from_json
from starlette.datastructures import MutableHeaders

from citydesk.serving.messages import MAX_BODY_BYTES, NOT_A_LIST, RequestError


class JsonRequest(Request):
    async def stream(self) -> AsyncGenerator[bytes, None]:
        announced, received = int(self.headers.get("content-length", 0)), 0
        async for chunk in super().stream():
            received += len(chunk)
            if max(announced, received) > MAX_BODY_BYTES:
                raise RequestError(413, f"A body holds {MAX_BODY_BYTES:,} bytes at most.")
            yield chunk

    async def json(self) -> Any:
        """Unlike Python's parser, pydantic's refuses deep nesting, and text that is not Unicode."""
        try:
            return from_json(await self.body())
        except ValueError as error:
            problem = str(error).replace("recursion limit exceeded", "nested more than 200 deep")
            raise RequestError(422, f"{NOT_A_LIST} Invalid JSON: {problem}.") from None


class JsonRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Any]:
        handle = super().get_route_handler()

        async def handle_as_json(request: Request) -> Any:
            MutableHeaders(scope=request.scope)["content-type"] = "application/json"
            return await handle(JsonRequest(request.scope, request.receive))

        return handle_as_json if self.body_field else handle
