"""The page Now: what the boxes show, and the pins and blocks that steer them."""

import asyncio
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

from fastapi import APIRouter, Form, Query, Request, Response
from pydantic import NaiveDatetime

from citydesk.editorial.rules import LONGEST_BOX
from citydesk.errors import CitydeskError
from citydesk.report import words
from citydesk.serving.desk.change_kind import ChangeKind
from citydesk.serving.desk.pages import redirect, render, zone
from citydesk.serving.desk.preview import preview
from citydesk.serving.desk.stories import MOST_FOUND, Story, search, story_at, story_named
from citydesk.serving.lists import Lists
from citydesk.serving.service import Service
from citydesk.store.editorial_changes import (
    BLOCK,
    PIN,
    EditorialChange,
    add_change,
    in_force,
    pin_of,
)

USUAL_PIN, LONGEST_PIN = timedelta(hours=24), timedelta(days=366)
MOST_RULES = 20  # of each kind, on this page

router = APIRouter()


@router.get("")
async def now(
    request: Request, find: Annotated[str, Query(max_length=2000)] = "", under: str = ""
) -> Response:
    service: Service = request.state.service
    lists: Lists = request.state.lists
    present, reading = datetime.now(zone(request)), story_named(service, under) if under else None
    boxes = []
    for name, box in lists.boxes.items():
        rankers = await lists.rankers_of(name, box)
        previews = [await preview(service, box, ranker, under or None) for ranker in rankers]
        boxes.append((name, box, lists.test_of(name), previews))
    pins = [one for one in in_force(service.changes, PIN)[::-1] if pin_of(one).until > present]
    blocks = in_force(service.changes, BLOCK)[::-1]
    return render(
        request,
        "now.html",
        find=find,
        found=await search(service, find.strip()),
        most_found=MOST_FOUND,
        reading=reading,
        boxes=boxes,
        places=max(box.length for box in lists.boxes.values()),
        present=present,
        usual_end=present + USUAL_PIN,
        pins=[(change, pin_of(change)) for change in pins],
        blocks=blocks,
        changes_of=_by_story(service, [*pins, *blocks]),
        most_rules=MOST_RULES,
        file=service.loader.rules,
        headline_of=lambda name: _headline(service, name),
    )


@router.post("/pin")
async def pin(
    request: Request,
    story: Annotated[str, Form()],
    until: Annotated[NaiveDatetime, Form()],
    place: Annotated[int, Form(ge=1, le=LONGEST_BOX)] = 1,
) -> Response:
    pinned, end = story_named(request.state.service, story), until.replace(tzinfo=zone(request))
    if not timedelta() < end - datetime.now(UTC) <= LONGEST_PIN:
        raise CitydeskError("A pin ends within the next year. Choose a time that is yet to come.")
    if pinned.is_blocked:
        raise CitydeskError(f"{_quoted(pinned.name)} is blocked. Lift that before you pin it.")
    said = await _store(request, PIN, pinned, place=place, until=end.isoformat())
    caveat = f" No box shows it for now. {pinned.obstacle}" if pinned.obstacle else ""
    return await redirect(request, said + caveat)


@router.post("/block")
async def block(request: Request, story: Annotated[str, Form()]) -> Response:
    blocked = story_named(request.state.service, story)
    if blocked.is_blocked:
        return await redirect(request, f"{_quoted(blocked.name)} is already blocked.")
    return await redirect(request, await _store(request, BLOCK, blocked))


async def _store(request: Request, kind: str, story: Story, **value: Any) -> str:
    value |= {"title": story.name, "url": story.url}
    store = request.state.service.store
    await asyncio.to_thread(add_change, store, kind, story.id, value, once=True)
    return KINDS[kind].describe(EditorialChange(0, 0, kind, story.id, value, None))


def _by_story(service: Service, changes: list[EditorialChange]) -> dict[str, list[EditorialChange]]:
    """By the id that each story has now."""
    catalogue, by_story = service.live.model.catalogue, defaultdict(list)
    rules = service.loader.rules.current().bound_to(catalogue)
    for change in changes:
        for code in rules.codes(change.subject):
            by_story[catalogue.ids.names[code]].append(change)
    return by_story


def _headline(service: Service, name: str) -> str:
    code = service.live.model.catalogue.code(name)
    return story_at(service, code).name if code >= 0 else f"{name} (no story has this name)"


def _quoted(title: str) -> str:
    return f"“{title[:120]}{'…' * (len(title) > 120)}”"


def _pinned(change: EditorialChange) -> str:
    pin, title = pin_of(change), _quoted(change.value["title"])
    return f"Pinned {title} at place {pin.place}, until {words.day(pin.until)}, {pin.until:%H:%M}."


def _blocked(change: EditorialChange) -> str:
    return f"Blocked {_quoted(change.value['title'])}."


KINDS = {PIN: ChangeKind(_pinned), BLOCK: ChangeKind(_blocked)}
