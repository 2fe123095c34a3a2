"""The calls for monitoring, which need no token because `middleware.OPEN` lists them."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST

from citydesk.serving import metrics
from citydesk.serving.messages import Health
from citydesk.serving.service import Service

router = APIRouter()


@router.get("/healthz")
async def health(request: Request) -> Health:
    """200 whenever recommendations can be served. `problems` says what else is failing."""
    service: Service = request.state.service
    problems = service.problems.summary()
    status = "degraded" if problems else "ok"
    return Health(status=status, model_version=service.live.version, problems=problems)


@router.get("/metrics", response_class=PlainTextResponse)
async def prometheus() -> Response:
    """Prometheus metrics."""
    return Response(metrics.exposition(), media_type=CONTENT_TYPE_LATEST)
