"""Puts the desk together. Every page but the login needs a login, and every form its token."""

from pathlib import Path

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from secure import (
    CacheControl,
    ContentSecurityPolicy,
    CrossOriginOpenerPolicy,
    ReferrerPolicy,
    Secure,
    XContentTypeOptions,
)
from secure.middleware import SecureASGIMiddleware
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from citydesk.errors import CitydeskError
from citydesk.serving.desk import changes, health, labels, login, now, results
from citydesk.serving.desk.pages import compile_templates, error_page, redirect, style_sheet
from citydesk.serving.desk.session import CookieMiddleware, Keys, require_form_token
from citydesk.store.errors import StoreError

MAX_FORM_BYTES = 20_000
HEADERS = Secure(
    csp=ContentSecurityPolicy()
    .default_src("'none'")
    .style_src("'self'")
    .script_src("'self'")
    .img_src("data:")
    .form_action("'self'")
    .base_uri("'none'")
    .frame_ancestors("'none'"),
    cache=CacheControl().no_store(),
    coop=CrossOriginOpenerPolicy().same_origin(),
    referrer=ReferrerPolicy().same_origin(),
    xcto=XContentTypeOptions().nosniff(),
)


def create_desk(keys: Keys) -> FastAPI:
    compile_templates()
    errors = login.LoggedOutError, CitydeskError, HTTPException, RequestValidationError
    desk = FastAPI(
        openapi_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False},
        exception_handlers=dict.fromkeys(errors, _error_response),
    )
    desk.state.keys, desk.state.guesses = keys, login.GuessLimit()
    genuine, closed = Depends(require_form_token), Depends(login.require_login)
    desk.include_router(login.router, prefix="/desk", dependencies=[genuine])
    for page in (now, results, labels, health, changes):
        desk.include_router(
            page.router, prefix="/desk", dependencies=[closed, genuine, Depends(changes.catch_up)]
        )
    desk.add_route("/desk/style.css", style_sheet)
    desk.mount("/desk/static", StaticFiles(directory=Path(__file__).with_name("static")))
    desk.add_middleware(CookieMiddleware, keys=keys)
    desk.add_middleware(RequestBodyLimitMiddleware, max_body_size=MAX_FORM_BYTES)
    desk.add_middleware(SecureASGIMiddleware, secure=HEADERS)
    return desk


async def _error_response(request: Request, error: Exception) -> Response:
    """A change that is refused goes back to its page, with the reason."""
    if isinstance(error, login.LoggedOutError):
        return login.ask_for_password(request)
    if isinstance(error, HTTPException):
        return error_page(request, error.status_code, error.detail)
    if isinstance(error, RequestValidationError):
        fault = error.errors()[0]
        error = CitydeskError(f"Check the field “{fault['loc'][-1]}”. {fault['msg']}.")
    if request.method == "POST":
        return await redirect(request, str(error), is_error=True)
    return error_page(request, 503 if isinstance(error, StoreError) else 422, str(error))
