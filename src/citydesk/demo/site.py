"""The newspaper's pages. Like any site's, they get their boxes from the script."""

import re
import shlex
from email.utils import format_datetime
from typing import Any

from babel.dates import format_timedelta
from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from citydesk.data.synthetic.newsroom import SHARES
from citydesk.data.tables import now, timestamp
from citydesk.demo.newspaper import Newspaper
from citydesk.demo.pictures import picture
from citydesk.demo.project import TEST
from citydesk.evaluation.ab import words
from citydesk.project.folder import Project
from citydesk.store.ab_tests import read_result

SECTIONS = {re.sub(r"\W+", "-", name.lower()): name for name in SHARES}
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src 'self' {}; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
TYPES = {"html": "text/html", "css": "text/css", "xml": "application/xml"}


class Site:
    def __init__(self, paper: Newspaper, project: Project) -> None:
        self._paper = paper
        self._headers = {
            "Content-Security-Policy": POLICY.format(paper.address),
            "X-Content-Type-Options": "nosniff",
            "X-Robots-Tag": "noindex",
        }
        self._templates = templates = Environment(
            loader=PackageLoader("citydesk.demo"),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        templates.globals |= {
            "address": paper.address,
            "folder": project.root,
            "sections": SECTIONS,
        }
        templates.filters |= {"age": _age, "rfc822": format_datetime, "quote": shlex.quote}

    def routes(self) -> list[Route]:
        return [
            Route("/", self._front_page),
            Route("/style.css", self._style),
            Route("/feed", self._feed),
            Route("/test", self._test),
            Route("/pictures/{name}.svg", self._picture),
            Route("/{path:path}", self._section_or_story),
        ]

    async def _front_page(self, request: Request) -> Response:
        return self._render("front.html", request, stories=self._paper.published())

    async def _style(self, request: Request) -> Response:
        return self._render("style.css", request)

    async def _feed(self, request: Request) -> Response:
        return self._render("feed.xml", request, stories=self._paper.published())

    def _test(self, request: Request) -> Response:
        """Not async, so it reads the store in a thread."""
        result = read_result(request.state.service.store, TEST)
        return self._render("test.html", request, result=result, words=words)

    async def _picture(self, request: Request) -> Response:
        return Response(picture(request.path_params["name"]), 200, self._headers, "image/svg+xml")

    async def _section_or_story(self, request: Request) -> Response:
        path, stories = request.path_params["path"], self._paper.published()
        if path in SECTIONS:
            return self._render("section.html", request, section=SECTIONS[path], stories=stories)
        for story in stories:
            if story["url"] == f"{self._paper.address}/{path}":
                return self._render("story.html", request, story=story)
        return self._render("missing.html", request, status=404)

    def _render(self, name: str, request: Request, status: int = 200, **values: Any) -> Response:
        text = self._templates.get_template(name).render(path=request.url.path, **values)
        return Response(text, status, self._headers, TYPES[name.partition(".")[2]])


def _age(published: Any) -> str:
    return format_timedelta(published - timestamp(now()), add_direction=True, locale="en")
