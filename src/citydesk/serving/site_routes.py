"""The calls for the site's own server."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response, Security
from fastapi.security import HTTPBearer
from pydantic_core import to_json

from citydesk.serving import messages, monitoring, normalise
from citydesk.serving.json_body import JsonRoute
from citydesk.serving.service import Service
from citydesk.store.store import Writes

_ERRORS = {
    401: "The token is missing or wrong.",
    413: "The body or the batch is too large.",
    422: "The input is wrong. Nothing was stored.",
    503: "The store cannot be used. Send it again later.",
}


def _errors(*statuses: int) -> dict[int | str, dict[str, Any]]:
    return {s: {"model": messages.ErrorResponse, "description": _ERRORS[s]} for s in statuses}


router = APIRouter(
    prefix="/v1",
    route_class=JsonRoute,
    # For /docs. The middleware checks the token, since FastAPI reads a body before any dependency.
    dependencies=[Security(HTTPBearer(scheme_name="token"))],
    responses=_errors(401, 422),
)


@router.get("/recommendations", response_model=messages.RecommendationResponse)
async def recommendations(
    query: Annotated[messages.RecommendationQuery, Query()], request: Request
) -> Response:
    """Articles for one reader, in the order to show them. Any other parameter is context."""
    answer = await request.state.service.recommend(query)
    return Response(to_json(answer), media_type="application/json")


@router.post("/clicks", responses=_errors(413, 503))
async def clicks(rows: messages.ClickRows, request: Request) -> messages.Accepted:
    """Store clicks and count them at once. Only a reader's first read of an article counts."""
    service: Service = request.state.service
    pattern = service.project.params.data.article_pattern
    if accepted := normalise.stored_clicks(rows, service.live, pattern):
        await service.write(Writes(clicks=accepted))
    monitoring.STORED.labels("clicks").inc(len(accepted))
    return messages.Accepted(accepted=len(accepted))


@router.post("/articles", responses=_errors(413, 503))
async def articles(rows: messages.ArticleRows, request: Request) -> messages.Accepted:
    """Add articles or update known ones."""
    service: Service = request.state.service
    if accepted := normalise.stored_articles(rows, service.live):
        await service.write(Writes(articles=accepted))
    monitoring.STORED.labels("articles").inc(len(accepted))
    return messages.Accepted(accepted=len(accepted))


@router.delete("/articles/{id:path}", status_code=204, responses=_errors(503))
async def withdraw(id: str, request: Request) -> None:
    """Withdraw an article for good, by id or URL, even one that has not arrived yet."""
    service: Service = request.state.service
    await service.write(Writes(withdrawn=[normalise.article_id(id, service.live)]))
    monitoring.STORED.labels("withdrawals").inc()


@router.delete("/readers/{id:path}", status_code=204, responses=_errors(503))
async def erase(id: messages.Id, request: Request) -> None:
    """Erase a reader from memory, the store and later training. Their later clicks are dropped."""
    await request.state.service.write(Writes(erased=[id]))
    monitoring.STORED.labels("erasures").inc()
