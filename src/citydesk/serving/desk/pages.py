"""How a page is drawn, and how a change leads back to one."""

import re
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from fastapi import Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from citydesk.data.tables import timestamp
from citydesk.data.urls import as_link
from citydesk.report import words
from citydesk.report.templating import environment
from citydesk.serving.desk.session import form_token

HOME = "/desk"
LONGEST_MESSAGE = 300  # it travels in the cookie

_OWN_ADDRESS = re.compile(r"/desk(/[a-z]+)?(\?[\w=&%+.~-]*)?", re.ASCII)
_templates = environment("citydesk.serving.desk")
_templates.auto_reload = False
# A bare path would lead to the service, and not to the site.
_templates.filters["link"] = lambda url: "" if url[:1] in ("", "/") else as_link(url)


def compile_templates() -> None:
    """At the start, since lists would wait for it."""
    for file in Path(__file__).with_name("templates").glob("[!.]*"):
        _templates.get_template(file.name)


def render(request: Request, template: str, status: int = 200, **values: Any) -> Response:
    params = request.state.service.project.params
    query = urlencode(request.query_params.multi_items())
    shared = {
        "here": request.url.path + f"?{query}" * bool(query),
        "csrf_token": form_token(request),
        "message": request.session.pop("message", None),
        "is_made_up": params.data.is_made_up,
        "when": partial(_when, zone(request)),
    }
    return HTMLResponse(_templates.get_template(template).render(shared | values), status)


async def style_sheet(request: Request) -> Response:
    return Response(_templates.get_template("desk.css").render(), media_type="text/css")


def error_page(request: Request, status: int, problem: str) -> Response:
    return render(request, "error.html", status, problem=problem)


async def redirect(request: Request, message: str, is_error: bool = False) -> Response:
    """To the page that the form was on, which shows the message once."""
    request.session["message"] = message[:LONGEST_MESSAGE], is_error
    back = str((await request.form()).get("back"))
    return RedirectResponse(back if _OWN_ADDRESS.fullmatch(back) else HOME, 303)


def zone(request: Request) -> tzinfo:
    """The newsroom's time zone."""
    return request.state.service.project.params.data.zone or UTC


def _when(zone: tzinfo, moment: int | datetime) -> str:
    local = moment if isinstance(moment, datetime) else timestamp(moment)
    with suppress(OverflowError):  # a pin until the year 9999
        local = local.astimezone(zone)
    return f"{words.day(local)}, {local:%H:%M}"
