"""Reads a body as JSON, up to the limit, whatever its content type: `curl -d` calls it a form."""

from typing import Any

from fastapi import Request
from pydantic_core import from_json
from starlette.requests import ClientDisconnect

from citydesk.serving.messages import RequestError


async def read_json(request: Request, most_bytes: int, expected: str) -> Any:
    """Unlike Python's parser, pydantic's refuses deep nesting, and text that is not Unicode."""
    announced, body = int(request.headers.get("content-length", 0)), bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if max(announced, len(body)) > most_bytes:
                raise RequestError(413, f"A body holds {most_bytes:,} bytes at most.")
    except ClientDisconnect:
        raise RequestError(400, "The connection closed before the body had arrived.") from None
    try:
        return from_json(body)
    except ValueError as error:
        problem = str(error).replace("recursion limit exceeded", "nested more than 200 deep")
        raise RequestError(422, f"{expected} Invalid JSON: {problem}.") from None
