"""Reads a body as JSON, up to the limit, whatever its content type: `curl -d` calls it a form."""

from typing import Any

from fastapi import Request
from pydantic_core import from_json

from citydesk.serving.messages import RequestError


async def read_json(request: Request, most_bytes: int, expected: str) -> Any:
    """Unlike Python's parser, pydantic's refuses deep nesting, and text that is not Unicode."""
    body, has_more = bytearray(), True
    while has_more:
        message = await request.receive()
        if message["type"] == "http.disconnect":
            raise RequestError(400, "The connection closed before the body had arrived.")
        body += message.get("body", b"")
        has_more = message.get("more_body", False)
        announced = int(request.headers.get("content-length", 0)) if has_more else 0
        if max(announced, len(body)) > most_bytes:
            raise RequestError(413, f"A body holds {most_bytes:,} bytes at most.")
    try:
        return from_json(body)
    except ValueError as error:
        problem = str(error).replace("recursion limit exceeded", "nested more than 200 deep")
        raise RequestError(422, f"{expected} Invalid JSON: {problem}.") from None
