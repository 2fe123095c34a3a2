"""Starts the service of the project around the current folder."""

import asyncio
import gc
import logging
import multiprocessing
import os
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, closing, suppress
from typing import Any

import torch
import uvicorn
from fastapi import FastAPI
from starlette.routing import Route
from uvicorn.config import STARTUP_FAILURE

from citydesk.errors import CitydeskError
from citydesk.project.folder import Project
from citydesk.serving.app import create_app
from citydesk.serving.background import PeriodicTasks
from citydesk.serving.box.browsers import Browsers
from citydesk.serving.champion import ChampionLoader
from citydesk.serving.credentials import (
    PASSWORD_VARIABLE,
    TOKEN_VARIABLE,
    find_password,
    find_token,
)
from citydesk.serving.desk.app import create_desk
from citydesk.serving.desk.session import Keys
from citydesk.serving.lists import Lists
from citydesk.serving.monitoring import SHARED_FOLDER
from citydesk.serving.protocol import BoundedProtocol
from citydesk.serving.service import Service
from citydesk.store.project_store import ProjectStore

log = logging.getLogger(__name__)

DESK_PATHS = "/desk", "/desk/{page:path}"
UVICORN_OPTIONS: dict[str, Any] = {
    "http": BoundedProtocol,
    "access_log": False,  # addresses hold reader ids
    "ws": "none",  # so does the log line of a refused WebSocket
    "proxy_headers": False,
    "server_header": False,
    "timeout_keep_alive": 75,
    "timeout_worker_healthcheck": 60,
    "timeout_graceful_shutdown": 10,
}


def serve(host: str, port: int, workers: int, reservation: ExitStack) -> None:
    # Whatever can be refused at once is refused here, and not by every worker in turn.
    project = Project.find()
    with closing(ProjectStore(project)) as store:
        ChampionLoader(project, store).version()
    find_password(project.password, find_token(project.token))
    _log_to_stderr()
    log.info("The token is in %s, unless %s is set.", project.token, TOKEN_VARIABLE)
    log.info(
        "The password of /desk is in %s, unless %s is set.", project.password, PASSWORD_VARIABLE
    )
    with ExitStack() as stack:
        if workers > 1:
            os.environ[SHARED_FOLDER] = stack.enter_context(tempfile.TemporaryDirectory())
        app = f"{__name__}:worker" if workers > 1 else worker()
        reservation.close()
        uvicorn.run(
            app,
            factory=workers > 1,
            host=host,
            port=port,
            workers=workers,
            **UVICORN_OPTIONS,
        )


def worker(project: Project | None = None) -> FastAPI:
    _log_to_stderr()
    torch.set_num_threads(1)
    # The store's thread gives up the interpreter at every row, and would wait 5 ms to get it back.
    sys.setswitchinterval(0.001)
    try:
        app = application(project or Project.find())
    except CitydeskError as error:
        if multiprocessing.parent_process() is None:
            raise
        log.error("%s", error)
        sys.exit(STARTUP_FAILURE)
    gc.collect()
    gc.freeze()  # else every full collection walks all of torch and numba, and stalls requests
    gc.set_threshold(20_000)  # requests leave few cycles, and the usual 700 comes round at once
    return app


def application(project: Project) -> FastAPI:
    """Loads the champion and the store first, so whatever answers at all is ready."""
    service = Service(project)
    lists = Lists(service)
    periodic, browsers = PeriodicTasks(service, lists), Browsers(service, lists)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, object]]:
        loops = service.follow_store(), browsers.erasures.run(), *periodic.loops()
        tasks = [asyncio.create_task(loop) for loop in loops]
        yield {"service": service, "lists": lists, "browsers": browsers}
        with suppress(CitydeskError):
            await browsers.erasures.flush()
            await service.flush()
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        periodic.close()
        service.store.close()

    token = find_token(project.token)
    passwords = token, find_password(project.password, token)
    app = create_app(lifespan, token, project.params.serving.proxies)
    desk = create_desk(Keys(service.store.identity, service.store.secret.hex(), passwords))
    app.routes.extend(Route(path, desk) for path in DESK_PATHS)
    return app


def _log_to_stderr() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("citydesk").setLevel(logging.INFO)
    logging.getLogger("urllib3").setLevel(logging.ERROR)  # it reports every retry at the registry
