"""Puts the routes, the middleware and the answers to errors together."""

from collections.abc import Sequence
from importlib.metadata import version

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse
from fastapi_offline import FastAPIOffline
from starlette.types import Lifespan
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from citydesk.errors import CitydeskError
from citydesk.serving import monitoring, site_routes
from citydesk.serving.box import routes as box_routes
from citydesk.serving.direct_route import DirectMiddleware
from citydesk.serving.messages import RequestError
from citydesk.serving.middleware import TimingMiddleware, TokenMiddleware
from citydesk.store.errors import StoreError

FRONT_PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>citydesk</title>
<main><h1>citydesk</h1>
<p>This service recommends a news site's stories to its readers.</p>
<p>Editors have a page at <a href="/desk">/desk</a>.</p>
<p><a href="/docs">/docs</a> lists its calls, and <a href="/healthz">/healthz</a> its problems.</p>
</main></html>
"""


def create_app(lifespan: Lifespan[FastAPI], token: str, proxies: Sequence[str] = ()) -> FastAPI:
    """The lifespan provides the states `service`, `lists` and `browsers`."""
    errors = (RequestError, RequestValidationError, CitydeskError)
    app = FastAPIOffline(
        title="citydesk",
        summary="Recommendations for a local news site.",
        description=f"Calls under /v1 need **Authorize**. {site_routes.WHERE_THE_TOKEN_IS}",
        version=version("citydesk"),
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
        lifespan=lifespan,
        telemetry={"tracing": False, "metrics": False, "logs": False},  # addresses hold reader ids
        routes=[*box_routes.router.routes, *site_routes.router.routes, *monitoring.router.routes],
        exception_handlers=dict.fromkeys(errors, _error_response),
    )
    app.add_route("/", _front_page, include_in_schema=False)
    app.add_middleware(DirectMiddleware, routes=app.routes, on_error=_error_response)
    if proxies:
        app.add_middleware(ProxyHeadersMiddleware, trusted_hosts=list(proxies))
    app.add_middleware(TokenMiddleware, token=token)
    app.add_middleware(TimingMiddleware)  # the outer one, so that it counts a 401 too
    return app


async def _front_page(request: Request) -> HTMLResponse:
    return HTMLResponse(FRONT_PAGE)


async def _error_response(request: Request, error: Exception) -> JSONResponse:
    if isinstance(error, RequestValidationError):
        fault = error.errors()[0]
        error = RequestError.invalid(fault | {"loc": fault["loc"][1:]})  # less "body" or "query"
    if not isinstance(error, RequestError):
        error = RequestError(503 if isinstance(error, StoreError) else 422, str(error))
    headers = {"Retry-After": "1"} if error.status_code == 503 else None
    return JSONResponse(error.body.model_dump(exclude_none=True), error.status_code, headers)
