"""The page Labels, where an editor says which stories are local."""

import asyncio
import zlib
from typing import Annotated, Any
from urllib.parse import urlencode
from weakref import WeakKeyDictionary

from fastapi import APIRouter, Form, Query, Request, Response

from citydesk.data.arrays import Array
from citydesk.data.tables import NEVER
from citydesk.errors import CitydeskError
from citydesk.labels import doubts
from citydesk.labels.settings import LocalityLabel
from citydesk.serving.desk.change_kind import ChangeKind
from citydesk.serving.desk.labels_queue import LabelQueue
from citydesk.serving.desk.pages import redirect, render
from citydesk.serving.service import Service
from citydesk.store.desk_corrections import LABEL, add_correction, undo_correction
from citydesk.store.editorial_changes import EditorialChange
from citydesk.store.live_model import LiveModel

PAGE = "/desk/labels"
WORDS = {"local": "local", "nonlocal": "not local"}
MOST_SKIPPED = 200  # they travel in the page's address
MOST_UNDONE = 20  # in a row, and these in the cookie
LONGEST_TITLE = 200

router = APIRouter()
_queues = WeakKeyDictionary[LiveModel, LabelQueue]()


def _describe(change: EditorialChange) -> str:
    story = change.value["title"] or f"Story {change.subject[:80]}"
    return f"“{story}” is {WORDS[change.value['locality']]}."


async def _undo(service: Service, change: EditorialChange) -> None:
    await asyncio.to_thread(undo_correction, service.store, change)


KINDS = {LABEL: ChangeKind(_describe, _undo)}


@router.get("/labels")
async def labels(
    request: Request,
    story: str = "",
    skipped: Annotated[str, Query(pattern=r"^[0-9a-f.]*$")] = "",
    recent: Annotated[int, Query(ge=0)] = 0,  # how many of those came after the last answer
) -> Response:
    service: Service = request.state.service
    live, marks = service.live, list(filter(None, skipped.split(".")))[-MOST_SKIPPED:]
    if live not in _queues:
        _queues[live] = LabelQueue(
            live.model.catalogue, service.store, service.project.label_reasons
        )
    queue = _queues[live]
    doubtful = await queue.doubtful(live)
    shown: dict[str, Any] | None
    if story:
        shown, left = await _card(queue, live, _code(live, story)), len(doubtful)
    else:
        shown, left = await _first_card(queue, live, doubtful, set(marks))
    last = _last_answer(request)
    return render(
        request,
        "labels.html",
        here=_address(marks),
        story=shown,
        left=left,
        skipped=marks,
        recent=min(recent, len(marks)),
        last=last,
        last_said=last and _describe(last),
        after_undo=last and _address(marks, last.subject),
        localities=WORDS,
        doubts=doubts,
    )


@router.post("/labels")
async def answer(
    request: Request, story: Annotated[str, Form()], locality: Annotated[LocalityLabel, Form()]
) -> Response:
    service: Service = request.state.service
    live = service.live
    code, catalogue = _code(live, story), live.model.catalogue
    name, title = catalogue.ids.names[code], catalogue.text["title"][code][:LONGEST_TITLE]
    earlier = live.desk.of(code)
    if earlier and earlier.value["locality"] == locality:
        return await redirect(request, f"Already settled: {_describe(earlier)}")
    about = live.desk.under(code), title, catalogue.text["url"][code]
    number = await asyncio.to_thread(add_correction, service.store, name, locality, *about)
    request.session["labels"] = [*request.session.get("labels", ()), number][-MOST_UNDONE:]
    replaced = " It replaces an earlier answer." if earlier else ""
    return await redirect(request, f"Saved as {WORDS[locality]}.{replaced}")


def _code(live: LiveModel, story: str) -> int:
    if (code := live.model.catalogue.code(story)) < 0:
        raise CitydeskError(f"There is no story “{story[:80]}”. Find it by its headline under Now.")
    return code


async def _first_card(
    queue: LabelQueue, live: LiveModel, doubtful: Array, skipped: set[str]
) -> tuple[dict[str, Any] | None, int]:
    """And how many are left."""
    left, names = len(doubtful), live.model.catalogue.ids.names
    for code in map(int, doubtful):
        if _mark(names[code]) not in skipped:
            card = await _card(queue, live, code)
            if card["reason"].doubt or not card["reason"].locality:
                return card, left
            left -= 1
    return None, left


async def _card(queue: LabelQueue, live: LiveModel, code: int) -> dict[str, Any]:
    reason, stored = await queue.describe(live, code)
    catalogue = live.model.catalogue
    name, text, category = catalogue.ids.names[code], catalogue.text, catalogue.category[code]
    sections = (
        catalogue.categories.names[category] if category >= 0 else "",
        text["subcategory"][code],
    )
    return {
        "id": name,
        "mark": _mark(name),
        "title": text["title"][code],
        "url": text["url"][code],
        "lead": text["subtitle"][code] or stored.get("body") or "",
        "section": " / ".join(filter(None, sections)),
        "published": None if catalogue.published[code] == NEVER else int(catalogue.published[code]),
        "reads": int(catalogue.reads[code]),
        "reason": reason,
        "settled": live.desk.of(code),
    }


def _last_answer(request: Request) -> EditorialChange | None:
    """This editor's, of those that are still in force."""
    if numbers := request.session.get("labels"):
        for change in reversed(request.state.service.changes):
            if change.number < numbers[0]:
                break
            if change.number in numbers and not change.undone:
                return change
    return None


def _mark(story: str) -> str:
    """Stands for a skipped story, whose id may be a long address."""
    return f"{zlib.crc32(story.encode()):08x}"


def _address(skipped: list[str], story: str = "") -> str:
    query = {"story": story, "skipped": ".".join(skipped)}
    return f"{PAGE}?{urlencode({k: v for k, v in query.items() if v})}".removesuffix("?")
