"""The page Results: the boxes' figures by day, and tests on readers."""

import asyncio
import re
from collections.abc import Mapping, Sequence
from datetime import timedelta
from itertools import count
from typing import Annotated, Any

from fastapi import APIRouter, Form, Query, Request, Response

from citydesk.ab import promotion
from citydesk.ab.start import MOST_ARMS, start
from citydesk.ab.traffic import recent_traffic
from citydesk.data.tables import now
from citydesk.editorial.rules import Box
from citydesk.errors import CitydeskError
from citydesk.evaluation.ab.design import ALL_BOXES, ABTest
from citydesk.evaluation.ab.duration import LIFTS, days_needed, tightest_at
from citydesk.evaluation.ab.words import ARMS, plain_name
from citydesk.report.live import ChartedResult, stopped_tests
from citydesk.report.time_chart import Point, TimeChart
from citydesk.serving.desk.change_kind import ChangeKind
from citydesk.serving.desk.pages import redirect, render
from citydesk.serving.report_refresh import refresh_report_soon
from citydesk.serving.service import Service
from citydesk.store.ab_tests import read_result, read_tests, stop_test
from citydesk.store.editorial_changes import ALIAS, RANKER, EditorialChange, choice_of
from citydesk.store.list_totals import read_totals
from citydesk.store.store import Store

PERIODS = 7, 30, 90  # in days
EARLIER_TESTS = 10
FIGURES = "views", "click_rate", "local_share"

router = APIRouter()


@router.get("/results")
async def results(
    request: Request,
    box: Annotated[str, Query(pattern=r"^[\w-]{0,60}$")] = ALL_BOXES,
    days: Annotated[int, Query(ge=1, le=max(PERIODS))] = 30,
    test: str = "",
) -> Response:
    service, boxes = request.state.service, request.state.lists.boxes

    def page() -> Response:
        values = _totals(service.store, box, days) | _tests(service, boxes, test)
        return render(request, "results.html", boxes=boxes, box=box, days=days, **values)

    return await asyncio.to_thread(page)


def _totals(store: Store, box: str, days: int) -> dict[str, Any]:
    today = store.day_of(now())
    since = today - timedelta(days - 1)
    by_day = read_totals(store, ["day"], since, **{"box": box} if box else {})
    by_day = [row for row in by_day if row["day"] <= today]  # a clock may have been ahead
    first = max(since, min([today - timedelta(min(PERIODS) - 1), *(r["day"] for r in by_day)]))
    charts = {
        name: TimeChart(points, first, today, is_count=name == "views")
        for name in FIGURES
        if (points := [Point(row["day"], row[name]) for row in by_day if row[name] is not None])
    }
    by_box = read_totals(store, ["box"], since)
    return {"by_day": by_day, "by_box": by_box, "charts": charts, "periods": PERIODS}


def _tests(service: Service, boxes: Mapping[str, Box], opened: str) -> dict[str, Any]:
    """Only those that are running are worked out, and one that has stopped."""
    store, tests = service.store, read_tests(service.store)
    running, stopped = [test for test in tests if not test.stopped], stopped_tests(tests)
    last = [test for test in stopped if test.name == opened] or stopped[:1]
    choices = (choice_of(name, box, service.changes) for name, box in boxes.items())
    free = [
        name
        for name in [*boxes, *[ALL_BOXES] * (len(boxes) > 1)]
        if not any(test.overlaps(name) for test in running)
    ]
    halves = [0.5, 0.5]
    traffic = {
        name: recent_traffic(service.project, store, name)
        for name in {*free, *(test.box for test in running)}
    }
    planned = (ABTest("", name, [], halves, tightest_at(traffic[name], halves), 0) for name in free)
    return {
        "results": [ChartedResult.read(store, test) for test in running + last],
        "earlier": [test for test in stopped if test not in last][:EARLIER_TESTS],
        "kept": list(filter(None, choices)),
        "needs": {test.box: days_needed(test, traffic[test.box]) for test in [*running, *planned]},
        "traffic": traffic,
        "free": free,
        "lifts": LIFTS,
        "day_of": store.day_of,
        "today": store.day_of(now()),
    }


@router.post("/results/start")
async def start_test(
    request: Request,
    control: Annotated[str, Form()],
    rivals: Annotated[Sequence[str], Form()] = (),
    box: Annotated[str, Form()] = ALL_BOXES,
) -> Response:
    service: Service = request.state.service
    arms = list(dict.fromkeys([control, *rivals]))
    if not (2 <= len(arms) <= MOST_ARMS and ARMS.keys() >= set(arms)):
        raise CitydeskError("Tick one to three lists to try, other than the one to beat.")
    await asyncio.to_thread(_start, service, box, arms)
    return await redirect(request, "The test is running. Look at it as often as you like.")


def _start(service: Service, box: str, arms: list[str]) -> None:
    taken = {test.name for test in read_tests(service.store)}
    stem = f"{service.store.day_of(now())}-{re.sub(r'[^\w-]', '', box[:40]) or 'all'}"
    names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
    try:
        start(service.project, next(name for name in names if name not in taken), arms, box)
    except CitydeskError:
        tests = read_tests(service.store)
        if not (other := next((t for t in tests if not t.stopped and t.overlaps(box)), None)):
            raise
        if (other.box, other.arms) != (box, arms):  # or else the form was sent twice
            raise CitydeskError(
                f"Nothing was started: the test “{other.name}” is running on {other.where}, and "
                "a box takes one test at a time."
            ) from None


@router.post("/results/stop")
async def stop(
    request: Request, name: Annotated[str, Form()], keep: Annotated[str, Form()] = ""
) -> Response:
    """`keep` is the winner that the editor saw."""
    test = await asyncio.to_thread(_stop, request.state.service, name, keep)
    outcome = f"Readers now get {plain_name(keep)} in {test.where}." if keep else ""
    return await redirect(request, f"The test “{name}” has stopped. {outcome}")


def _stop(service: Service, name: str, keep: str) -> ABTest:
    result = read_result(service.store, name)
    if keep and keep != result.winner:
        raise CitydeskError("Nothing was changed: the verdict is no longer the one that you saw.")
    test = stop_test(service.store, name)
    if keep:
        promotion.promote(service.project, service.store, result)
        refresh_report_soon(service.project)
    return test


async def _undo(service: Service, change: EditorialChange) -> None:
    """All that its test changed."""
    await asyncio.to_thread(promotion.undo, service.project, service.store, change.value["test"])
    refresh_report_soon(service.project)


def _kept(change: EditorialChange) -> str:
    winner, test = plain_name(change.value["ranker"]), change.value["test"]
    place = f"in the box “{change.subject}”" if change.kind == RANKER else "as the model"
    return f"Kept {winner} {place}, as the winner of the test “{test}”."


KINDS = dict.fromkeys((RANKER, ALIAS), ChangeKind(_kept, _undo))
