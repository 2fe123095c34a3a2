"""The calls for the site's own server."""

import asyncio
from collections.abc import Mapping
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response, Security
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer
from pydantic_core import to_json

from citydesk.serving import messages, monitoring, normalise
from citydesk.serving.direct_route import DirectRoute
from citydesk.serving.lists import Lists
from citydesk.serving.service import Service
from citydesk.store.readers import clicks_of, is_erased, lists_of, reads_in
from citydesk.store.rows import Impression, Writes

WHERE_THE_TOKEN_IS = (
    "The token is in the file `.citydesk/token` of your project's folder, unless the variable "
    "`CITYDESK_TOKEN` was set for the service."
)
_ERRORS = {
    401: "The token is missing or wrong.",
    404: "Nothing is held on this reader, or they were erased.",
    413: "The body or the batch is too large.",
    422: "The input is wrong. Nothing was stored.",
    503: "The store cannot be used. Send it again later.",
}


def _errors(*statuses: int) -> dict[int | str, dict[str, Any]]:
    return {status: messages.described_error(_ERRORS[status]) for status in statuses}


_NOT_FOUND = "Nothing has this name yet. The call is stored, and holds if something comes."
_DELETED = _errors(503) | {202: {"model": messages.Receipt, "description": _NOT_FOUND}}

router = APIRouter(
    prefix="/v1",
    route_class=DirectRoute,
    # For /docs. The middleware checks the token, since FastAPI reads a body before any dependency.
    dependencies=[Security(HTTPBearer(scheme_name="token", description=WHERE_THE_TOKEN_IS))],
    responses=_errors(401, 422),
)


@router.get("/recommendations", response_model=messages.RecommendationResponse)
async def recommendations(
    query: Annotated[messages.RecommendationQuery, Query()], request: Request
) -> Response:
    """Articles for one reader, in the order to show them. Any other parameter is context."""
    answer = await request.state.lists.for_site(query)
    return Response(to_json(answer), media_type="application/json")


@router.post("/clicks", response_model=messages.Receipt, responses=_errors(413, 503))
async def clicks(rows: messages.ClickRows, request: Request) -> Response:
    """Store clicks and count them at once. Only a reader's first read of an article counts.

    A click on a story that has not arrived waits for it, for two days.
    """
    service: Service = request.state.service
    params, clicks_add = service.project.params, service.live.model.intake.clicks_add
    by_url = clicks_add != "ids" and bool(
        params.serving.feed or params.data.address or clicks_add == "pages"
    )
    clicks = normalise.stored_clicks(rows, service.live, params.data.article_pattern, by_url)
    writes = Writes(clicks=sorted(filter(None, clicks), key=lambda click: click.time))
    lists: Lists = request.state.lists
    for row, click in zip(rows, clicks, strict=True):
        if row.list_id and click and (clicked := lists.click_on_article(row.list_id, click)):
            writes.impressions.append(clicked)
    if writes.clicks:
        await service.write(writes)
    writes.outcomes["dropped"] += len(rows) - len(writes.clicks)
    return _receipt("clicks", writes.outcomes)


@router.post("/impressions", response_model=messages.Receipt, responses=_errors(413, 503))
async def impressions(rows: messages.ImpressionRows, request: Request) -> Response:
    """Store that lists were seen. Each counts once, and only within a day of its answer."""
    shown = (request.state.lists.ids.open(row.list_id) for row in rows)
    writes = Writes(impressions=[Impression(one) for one in shown if one])
    if writes.impressions:
        await request.state.service.write(writes)
    writes.impression_outcomes["dropped"] += len(rows) - len(writes.impressions)
    return _receipt("impressions", writes.impression_outcomes)


@router.post("/articles", response_model=messages.Receipt, responses=_errors(413, 503))
async def articles(rows: messages.ArticleRows, request: Request) -> Response:
    """Add articles or update known ones."""
    service: Service = request.state.service
    writes = Writes(articles=normalise.stored_articles(rows, service.live))
    if writes.articles:
        await service.write(writes)
    return _receipt("articles", writes.outcomes)


@router.delete("/articles/{id:path}", status_code=204, responses=_DELETED)
async def withdraw(id: str, request: Request) -> Response:
    """Withdraw an article, by id or URL, even one that has not arrived yet.

    Posting it again does not bring it back.
    """
    service: Service = request.state.service
    name, found = normalise.article_name([id], service.live)
    await service.write(Writes(withdrawn=[name]))
    return _deleted("withdrawals", found)


@router.delete("/withdrawals/{id:path}", status_code=204, responses=_DELETED)
async def restore(id: str, request: Request) -> Response:
    """Undo an article's withdrawal, by id or URL."""
    service: Service = request.state.service
    name, found = normalise.article_name([id], service.live)
    await service.write(Writes(restored=[name]))
    return _deleted("restorations", found)


@router.get("/readers/{id:path}", response_model=messages.ReaderData, responses=_errors(404, 503))
async def reader(id: messages.Id, request: Request) -> Response:
    """All that the store and the log hold on a reader, with clicks that wait for their story."""
    service: Service = request.state.service
    async with service.searching:
        answer = await asyncio.to_thread(_reader_data, service, id)
    return Response(answer, media_type="application/json")


@router.delete("/readers/{id:path}", status_code=204, responses=_DELETED)
async def erase(id: messages.Id, request: Request) -> Response:
    """Erase a reader from memory, the store and later training. Their later clicks are dropped."""
    service: Service = request.state.service
    in_memory, writes = service.live.model.stream.readers.get(id) >= 0, Writes(erased=[id])
    await service.write(writes)
    return _deleted("erasures", in_memory or writes.erased_clicks + writes.erased_lists > 0)


def _reader_data(service: Service, reader_id: str) -> bytes:
    if is_erased(service.store, reader_id):
        raise messages.RequestError(
            404, "This reader was erased. `citydesk readers show` finds what files still hold."
        )
    clicks, lists = clicks_of(service.store, reader_id), lists_of(service.store, reader_id)
    reads = reads_in(service.project.reader_log, reader_id)
    if not (clicks or lists or reads):
        raise messages.RequestError(404, "Nothing is held on this reader.")
    return to_json({"reader_id": reader_id, "clicks": clicks, "lists": lists, "reads": reads})


def _receipt(kind: str, outcomes: Mapping[Any, int]) -> Response:
    receipt = messages.Receipt.of(outcomes)
    monitoring.stored(kind).inc(receipt.accepted)
    return Response(receipt.model_dump_json(), media_type="application/json")


def _deleted(kind: str, found: bool) -> Response:
    monitoring.stored(kind).inc()
    if found:
        return Response(status_code=204)
    return JSONResponse(messages.Receipt.of({"not_found": 1}).model_dump(), 202)
