"""Puts the routes, the middleware and the answers to errors together."""

from importlib.metadata import version

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi_offline import FastAPIOffline
from starlette.types import Lifespan

from citydesk.errors import CitydeskError
from citydesk.serving import monitoring, site_routes
from citydesk.serving.messages import RequestError
from citydesk.serving.middleware import TimingMiddleware, TokenMiddleware
from citydesk.store.errors import StoreError


def create_app(lifespan: Lifespan[FastAPI], token: str) -> FastAPI:
    """The lifespan provides the state `service`."""
    errors = (RequestError, RequestValidationError, CitydeskError)
    app = FastAPIOffline(
        title="citydesk",
        summary="Recommendations for a local news site.",
        version=version("citydesk"),
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
        lifespan=lifespan,
        telemetry={"tracing": False, "metrics": False, "logs": False},  # addresses hold reader ids
        routes=[*site_routes.router.routes, *monitoring.router.routes],
        exception_handlers=dict.fromkeys(errors, _error_response),
    )
    app.add_middleware(TokenMiddleware, token=token)
    app.add_middleware(TimingMiddleware)  # the outer one, so that it counts a 401 too
    return app


async def _error_response(request: Request, error: Exception) -> JSONResponse:
    if isinstance(error, RequestValidationError):
        fault = error.errors()[0]
        error = RequestError.invalid(fault | {"loc": fault["loc"][1:]})  # less "body" or "query"
    if not isinstance(error, RequestError):
        error = RequestError(503 if isinstance(error, StoreError) else 422, str(error))
    headers = {"Retry-After": "1"} if error.status_code == 503 else None
    return JSONResponse(error.body.model_dump(exclude_none=True), error.status_code, headers)
