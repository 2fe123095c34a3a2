"""The calls for readers' browsers. Anyone can make them, so they hold no secret and trust nothing.

The script sends its bodies as text/plain, which needs no preflight.
"""

import logging
from functools import lru_cache
from importlib.resources import files
from typing import Annotated, Any

from fastapi import APIRouter, Body, Request, Response
from pydantic_core import to_json

from citydesk.serving.box import messages
from citydesk.serving.box.visitor import Visitor
from citydesk.serving.direct_route import DirectRoute
from citydesk.serving.messages import RequestError, described_error

log = logging.getLogger(__name__)

SCRIPT = files(__package__).joinpath("citydesk.js").read_bytes()
SCRIPT_HEADERS = {
    "Access-Control-Allow-Origin": "*",
    "Cache-Control": "public, max-age=3600",
    "Cross-Origin-Resource-Policy": "cross-origin",
    "X-Content-Type-Options": "nosniff",
}
FOREIGN = "This origin may not show the box. The site's own go in serving.origins, in params.yaml."
_Responses = dict[int | str, dict[str, Any]]
_ERRORS: _Responses = {
    403: described_error(FOREIGN),
    413: described_error("The body is too large."),
    422: described_error("The input is wrong."),
}
_BUSY: _Responses = {503: described_error("The store cannot be used.")}
_TOO_MANY: _Responses = {429: described_error("Too many erasures have been asked for.")}

router = APIRouter(prefix="/box", route_class=DirectRoute, tags=["for the box's script"])


@router.get("/citydesk.js", include_in_schema=False)
@router.head("/citydesk.js", include_in_schema=False)
async def script() -> Response:
    return Response(SCRIPT, headers=SCRIPT_HEADERS, media_type="text/javascript")


@router.post("/view", response_model=messages.Drawn, responses=_ERRORS)
async def view(message: Annotated[messages.View, Body()], request: Request) -> Response:
    """Count a page view, and give the stories of its boxes."""
    visitor, headers = _admit(request)
    boxes = await request.state.browsers.view(message, visitor)
    return Response(to_json({"boxes": boxes}), 200, headers, "application/json")


@router.post("/seen", status_code=202, response_class=Response, responses=_ERRORS)
async def seen(message: Annotated[messages.Seen, Body()], request: Request) -> Response:
    """A box's top edge has been in view for a second."""
    visitor, headers = _admit(request)
    request.state.browsers.seen(message, visitor)
    return Response(None, 202, headers)


@router.post("/click", status_code=204, responses=_ERRORS | _BUSY)
async def box_click(message: Annotated[messages.Click, Body()], request: Request) -> Response:
    """A place in a box was clicked. The answer does not say whether that counts."""
    visitor, headers = _admit(request)
    await request.state.browsers.click(message, visitor)
    return Response(None, 204, headers)


@router.post("/forget", status_code=202, response_class=Response, responses=_ERRORS | _TOO_MANY)
async def forget(message: Annotated[messages.Forget, Body()], request: Request) -> Response:
    """A reader has withdrawn their consent, and is erased within seconds."""
    visitor, headers = _admit(request)
    request.state.browsers.forget(message.reader, visitor)
    return Response(None, 202, headers)


def _admit(request: Request) -> tuple[Visitor, dict[str, str]]:
    """The visitor, and the headers that let their browser read the answer."""
    headers, browsers = dict(request.scope["headers"]), request.state.browsers
    if (origin := headers.get(b"origin", b"").decode("latin-1")) not in browsers.origins:
        _report_foreign(origin[:100] if _report_foreign.cache_info().currsize < 20 else "others")
        raise RequestError(403, FOREIGN)
    address = request.scope["client"][0] if request.scope.get("client") else ""
    return Visitor.of(address, headers, browsers.limits), {"Access-Control-Allow-Origin": origin}


@lru_cache
def _report_foreign(origin: str) -> None:
    """Once each, and only the first few."""
    log.warning("The box was refused to the origin %r. See serving.origins.", origin)
