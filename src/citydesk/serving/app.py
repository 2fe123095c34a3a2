"""The HTTP calls.

They hand their input straight to pydantic, and describe it with `openapi_extra`. That keeps the
request path short, and takes context under any name and JSON under any content type.
"""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from importlib.metadata import version
from typing import Any, TypeVar
from urllib.parse import parse_qsl

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic_core import to_json
from starlette.requests import ClientDisconnect

from citydesk.errors import CitydeskError
from citydesk.serving import intake, messages, metrics
from citydesk.serving.gate import Gate
from citydesk.serving.messages import Question, Refusal, Refused
from citydesk.serving.service import Service
from citydesk.store.store import StoreError, Writes

Rows = TypeVar("Rows")
Lifespan = Callable[[FastAPI], AbstractAsyncContextManager[dict[str, Service]]]

_REFUSALS = {
    401: "The token is missing or wrong.",
    413: "The body or the batch is too large.",
    422: "The input is wrong. Nothing was stored.",
    503: "The store cannot be used. Send it again later.",
}


def _described(*statuses: int, **extra: object) -> dict[str, Any]:
    return {
        "responses": {s: {"model": Refusal, "description": _REFUSALS[s]} for s in statuses},
        "openapi_extra": {"security": [{"token": []}], **extra},
    }


def _batch_of(row: type[BaseModel], most: int) -> dict[str, Any]:
    schema = {"type": "array", "maxItems": most, "items": row.model_json_schema()}
    body = {"required": True, "content": {"application/json": {"schema": schema}}}
    return {"response_model": messages.Receipt, **_described(*_REFUSALS, requestBody=body)}


_QUERY = [
    {"name": name, "in": "query", "description": schema["description"], "schema": schema}
    for name, schema in Question.model_json_schema()["properties"].items()
] + [
    {"name": name, "in": "query", "description": "Context.", "schema": {"type": "string"}}
    for name in ("region", "device")
]

router = APIRouter()


@router.get(
    "/v1/recommendations", response_model=messages.Answer, **_described(401, 422, parameters=_QUERY)
)
async def recommendations(request: Request) -> Response:
    """Articles for one reader, in the order to show them. Any other parameter is context."""
    pairs = parse_qsl(request.scope["query_string"].decode(errors="replace"))
    excluded = [value for name, value in pairs if name == "exclude"]
    question = Question.model_validate(dict(pairs, exclude=excluded))
    return _json(await request.state.service.recommend(question))


@router.post("/v1/clicks", **_batch_of(messages.ClickRow, messages.MAX_CLICKS))
async def clicks(request: Request) -> Response:
    """Store clicks and count them at once. Only a reader's first read of an article counts."""
    service: Service = request.state.service
    rows = await _rows(request, messages.CLICKS)
    accepted = intake.clicks_of(rows, service.live, service.article_pattern)
    if accepted:
        await service.write(Writes(clicks=accepted))
    return _receipt("clicks", len(accepted))


@router.post("/v1/articles", **_batch_of(messages.ArticleRow, messages.MAX_ARTICLES))
async def articles(request: Request) -> Response:
    """Add articles or update known ones."""
    service: Service = request.state.service
    accepted = intake.articles_of(await _rows(request, messages.ARTICLES), service.live)
    if accepted:
        await service.write(Writes(articles=accepted))
    return _receipt("articles", len(accepted))


@router.delete("/v1/articles/{id:path}", status_code=204, **_described(401, 422, 503))
async def withdraw(request: Request, id: str) -> None:
    """Withdraw an article for good, by id or URL, even one that has not arrived yet."""
    service: Service = request.state.service
    await service.write(Writes(withdrawn=[intake.article_id(id, service.live)]))
    metrics.STORED.labels("withdrawals").inc()


@router.delete("/v1/readers/{id:path}", status_code=204, **_described(401, 422, 503))
async def erase(request: Request, id: str) -> None:
    """Erase a reader from memory, the store and later training. Their later clicks are dropped."""
    try:
        reader_id = messages.fits_as_id(id)
    except ValueError as error:
        raise Refused(422, str(error)) from None
    await request.state.service.write(Writes(erased=[reader_id]))
    metrics.STORED.labels("erasures").inc()


@router.get("/healthz")
async def health(request: Request) -> messages.Health:
    """200 whenever recommendations can be served. `problems` says what else is failing."""
    service: Service = request.state.service
    problems = service.problems.summary()
    return messages.Health(
        status="degraded" if problems else "ok",
        model_version=service.live.version,
        problems=problems,
    )


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
async def prometheus() -> Response:
    """Prometheus metrics."""
    return Response(metrics.exposition(), media_type=CONTENT_TYPE_LATEST)


def create_app(lifespan: Lifespan, token: str) -> Gate:
    """The lifespan provides the state `service`."""
    app = FastAPIOffline(
        title="citydesk",
        summary="Recommendations for a local news site.",
        version=version("citydesk"),
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
        lifespan=lifespan,
        routes=list(router.routes),
        exception_handlers=dict.fromkeys((Refused, ValidationError, CitydeskError), _refuse),
    )
    # FastAPI keeps the description that this call builds.
    app.openapi()["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    return Gate(app, token)


async def _rows(request: Request, shape: TypeAdapter[Rows]) -> Rows:
    body = bytearray()
    announced = int(request.headers.get("content-length", 0))
    try:
        async for chunk in request.stream():
            body += chunk
            if max(announced, len(body)) > messages.MAX_BODY_BYTES:
                raise Refused(413, f"A body holds {messages.MAX_BODY_BYTES:,} bytes at most.")
    except ClientDisconnect:
        raise Refused(422, "The body was cut off.") from None
    return shape.validate_json(body)


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, ValidationError):
        error = Refused.invalid(error)
    if not isinstance(error, Refused):
        error = Refused(503 if isinstance(error, StoreError) else 422, str(error))
    response = _json(error.refusal.model_dump(exclude_none=True), error.status)
    if error.status == 503:
        response.headers["Retry-After"] = "1"
    return response


def _receipt(kind: str, rows: int) -> Response:
    metrics.STORED.labels(kind).inc(rows)
    return _json({"accepted": rows})


def _json(content: object, status: int = 200) -> Response:
    return Response(to_json(content), status, media_type="application/json")
