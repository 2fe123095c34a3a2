"""/metrics and /healthz. They need no token, so they hold nothing that a caller sent."""

import logging
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from itertools import compress
from pathlib import Path

import numpy as np
from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, exposition
from prometheus_client.multiprocess import MultiProcessCollector

from citydesk.errors import CitydeskError
from citydesk.serving.consequences import CONSEQUENCES
from citydesk.serving.messages import Health

log = logging.getLogger(__name__)
router = APIRouter()

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"

_registry = CollectorRegistry()
_gauge = partial(Gauge, multiprocess_mode="mostrecent", registry=_registry)

REQUESTS = Histogram(
    "citydesk_request_seconds",
    "Time from a request's arrival to its answer.",
    ["call", "status"],
    buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5),
    registry=_registry,
)
STORED = Counter("citydesk_rows", "Rows acknowledged.", ["kind"], registry=_registry)
requests, stored = cache(REQUESTS.labels), cache(STORED.labels)  # a look-up costs more than a count
SWAPS = Counter("citydesk_swaps", "Changes of model, in each worker.", registry=_registry)
VERSION = _gauge("citydesk_model_version", "The registry version being served, or 0.")
PROBLEMS = _gauge("citydesk_problem", "1 while a part of the service is failing.", ["part"])

PARTS = list(CONSEQUENCES)
REPEAT_SECONDS = 5


def show_version(version: str) -> None:
    VERSION.set(int(version) if version.isdecimal() else 0)


class Problems(set[str]):
    """The parts of this worker that are failing in the background."""

    def __init__(self) -> None:
        # When any worker last said that a part fails. Saying so needs no more room on the disk.
        self._said = np.zeros(len(PARTS))
        self._shown: list[str] | None = None
        if SHARED_FOLDER in os.environ:
            with Path(os.environ[SHARED_FOLDER], "problems").open("a+b") as file:
                file.write(self._said.tobytes())
                self._said = np.memmap(file, float, "r+", shape=len(PARTS))

    def mark(self, part: str, failing: bool) -> None:
        if failing or part in self:
            self._said[PARTS.index(part)] = time.monotonic() if failing else 0
            (self.add if failing else self.discard)(part)
            self._show()

    def repeat(self) -> None:
        """Call it often: what a worker that has died said is soon forgotten."""
        for part in self:
            self._said[PARTS.index(part)] = time.monotonic()
        self._show()

    def _show(self) -> None:
        if (failing := self.of_all_workers()) != self._shown:
            self._shown = failing
            for part in PARTS:
                PROBLEMS.labels(part).set(part in failing)

    def of_all_workers(self) -> list[str]:
        lately = self._said > max(time.monotonic() - REPEAT_SECONDS, 0)
        return sorted(self | set(compress(PARTS, lately)))

    @contextmanager
    def watching(self, part: str) -> Iterator[None]:
        """Swallows any failure, since the service must outlive it. Logs when it starts and ends."""
        try:
            yield
        except Exception as error:
            if part not in self:
                expected = isinstance(error, CitydeskError | OSError)
                log.warning("%s Cause: %s", CONSEQUENCES[part].effect, error, exc_info=not expected)
            self.mark(part, True)
        else:
            if part in self:
                log.info("Working again: %s.", part)
            self.mark(part, False)


@router.get("/healthz")
async def health(request: Request) -> Health:
    """200 whenever recommendations can be served. `problems` says what else is failing."""
    service = request.state.service
    problems = {part: str(CONSEQUENCES[part]) for part in service.problems.of_all_workers()}
    status = "degraded" if problems else "ok"
    return Health(status=status, model_version=service.live.name, problems=problems)


@router.get("/metrics", response_class=PlainTextResponse)
async def prometheus() -> Response:
    """Prometheus metrics."""
    registry = _registry
    if SHARED_FOLDER in os.environ:  # the workers' figures lie there, and any one reports the sum
        MultiProcessCollector(registry := CollectorRegistry())
    return Response(exposition.generate_latest(registry), media_type=exposition.CONTENT_TYPE_LATEST)
