"""The page Health. It opens whatever is down, and never asks the registry."""

import asyncio
from contextlib import suppress
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from citydesk.data.catalogue import Catalogue
from citydesk.data.tables import DAY, HOUR, now
from citydesk.errors import CitydeskError
from citydesk.serving import rollback
from citydesk.serving.consequences import CONSEQUENCES
from citydesk.serving.desk import health_words
from citydesk.serving.desk.change_kind import ChangeKind
from citydesk.serving.desk.health_run import LastRun, last_run
from citydesk.serving.desk.pages import redirect, render
from citydesk.serving.desk.session import is_https
from citydesk.serving.report_refresh import refresh_report_soon
from citydesk.serving.service import Service
from citydesk.store.arrivals import MOST_COUNTED, Arrivals, read_arrivals
from citydesk.store.editorial_changes import EditorialChange, ranker_of
from citydesk.store.errors import StoreError
from citydesk.store.retraining import read_state
from citydesk.tracking.registry import CHAMPION

STORE_SECONDS = 2

router = APIRouter()


@router.get("/health")
async def health(request: Request) -> Response:
    service: Service = request.state.service
    present, failing = now(), service.problems.of_all_workers()
    arrivals, run = dict[str, Arrivals](), None
    if "store" not in service.problems:
        with suppress(StoreError, TimeoutError):
            async with asyncio.timeout(STORE_SECONDS):
                arrivals, run = await asyncio.to_thread(_from_store, service, present)
    if not arrivals:
        failing = sorted({*failing, "store"})
    arrivals["stories"] = _stories(service.live.model.catalogue, present)
    boxes, champion = request.state.lists.boxes, service.loader.champion
    rankers = {name: ranker_of(name, box, service.changes) for name, box in boxes.items()}
    rollbacks = [one for one in service.changes if one.kind == rollback.ROLLBACK and not one.undone]
    page = partial(
        render,
        request,
        "health.html",
        problems=[*map(CONSEQUENCES.get, failing), *health_words.silences(arrivals, present)],
        arrivals=arrivals,
        most_counted=MOST_COUNTED,
        ago=partial(health_words.ago, present),
        run=run,
        retrains=service.project.params.serving.retrain,
        version=service.live.version,
        kind=service.live.model.about.fusion,
        champion=champion,
        why=health_words.why(champion.tags.get("reason", "")) if champion else "",
        is_held=service.loader.is_held,
        rollback=rollbacks[-1] if rollbacks else None,
        others={name: one for name, one in rankers.items() if one not in ("", CHAMPION)},
        boxes=boxes,
        address=f"{'https' if is_https(request) else 'http'}://{request.url.netloc}",
    )
    return await asyncio.to_thread(page)


def _from_store(service: Service, present: int) -> tuple[dict[str, Arrivals], LastRun]:
    store = service.store
    return read_arrivals(store, present), last_run(service.project, read_state(store))


def _stories(catalogue: Catalogue, present: int) -> Arrivals:
    times = catalogue.appeared(slice(None))
    times = times[times <= present]
    lately = (int((times > present - span).sum()) for span in (HOUR, DAY))
    return Arrivals(int(times.max()) if len(times) else None, *lately)


@router.post("/health/rollback")
async def roll_back(request: Request, leaving: Annotated[str, Form()]) -> Response:
    service: Service = request.state.service
    given = service.project, service.store, service.loader.registry
    try:
        number = await asyncio.to_thread(rollback.roll_back, *given, leaving)
    finally:
        await _look_at_registry(service)
    refresh_report_soon(service.project)
    return await redirect(request, f"Rolled back to version {number}.")


async def _undo(service: Service, change: EditorialChange) -> None:
    given = service.project, service.store, service.loader.registry
    await asyncio.to_thread(rollback.undo, *given, change)
    await _look_at_registry(service)
    refresh_report_soon(service.project)


async def _look_at_registry(service: Service) -> None:
    """So that the next page is up to date."""
    with suppress(CitydeskError):
        await asyncio.to_thread(service.loader.version)


def _rolled_back(change: EditorialChange) -> str:
    return "Rolled the model back from version {from} to version {to}.".format_map(change.value)


KINDS = {rollback.ROLLBACK: ChangeKind(_rolled_back, _undo)}
