"""Every change that was made outside editorial.yaml, with its time, and how to undo it."""

import asyncio
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response

from citydesk.errors import CitydeskError
from citydesk.serving.desk import health, labels, now, results
from citydesk.serving.desk.pages import redirect, render
from citydesk.serving.service import Service
from citydesk.store.editorial_changes import undo_change
from citydesk.store.errors import StoreError

PAGE_LENGTH = 50
CATCH_UP_SECONDS = 1
KINDS = now.KINDS | results.KINDS | labels.KINDS | health.KINDS

router = APIRouter()


async def catch_up(request: Request) -> None:
    """Another worker may have taken the last change a moment ago."""
    with suppress(StoreError, TimeoutError):
        async with asyncio.timeout(CATCH_UP_SECONDS):
            await request.state.service.catch_up()


@router.get("/changes")
async def changes(request: Request, page: Annotated[int, Query(ge=1)] = 1) -> Response:
    left = request.state.service.changes[::-1][(page - 1) * PAGE_LENGTH :]
    listed = [(change, KINDS[change.kind].describe(change)) for change in left[:PAGE_LENGTH]]
    older = page + 1 if len(left) > PAGE_LENGTH else None
    return render(request, "changes.html", changes=listed, older=older)


@router.post("/undo")
async def undo(request: Request, number: Annotated[int, Form()]) -> Response:
    service: Service = request.state.service
    change = next((one for one in service.changes if one.number == number), None)
    if change is None or change.undone:
        raise CitydeskError("That change is no longer in force. Someone may just have undone it.")
    kind = KINDS[change.kind]
    if kind.undo:
        await kind.undo(service, change)
    else:
        await asyncio.to_thread(undo_change, service.store, number)
    return await redirect(request, f"Undone: {kind.describe(change)}")
