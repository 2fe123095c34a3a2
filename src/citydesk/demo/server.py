"""Runs the site, the service and the readers in one process, on one port."""

import asyncio
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.routing import Route

from citydesk.demo.newspaper import Newspaper
from citydesk.demo.project import BOXES, make_project
from citydesk.demo.readers import Audience
from citydesk.demo.site import Site
from citydesk.serving.server import DESK_PATHS, UVICORN_OPTIONS, worker

SERVICE_PATHS = (
    *("/box/{call:path}", "/v1/{call:path}", "/healthz", "/metrics"),
    *("/docs", "/openapi.json", "/static-offline-docs/{file:path}"),
    *DESK_PATHS,
)


def serve(
    folder: Path, listener: socket.socket, address: str, on_ready: Callable[[str], None]
) -> None:
    paper = Newspaper(address)
    project = make_project(folder, paper)
    service = worker(project)

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[Any]:
        async with service.router.lifespan_context(service) as state:
            assert state
            reading = asyncio.create_task(Audience(paper, BOXES).run(state["browsers"]))
            on_ready(project.password.read_text().strip())
            yield state
            reading.cancel()
            with suppress(asyncio.CancelledError):
                await reading

    routes = [*(Route(path, service) for path in SERVICE_PATHS), *Site(paper, project).routes()]
    app = Starlette(routes=routes, lifespan=lifespan)
    uvicorn.Server(uvicorn.Config(app, log_level="warning", **UVICORN_OPTIONS)).run([listener])
