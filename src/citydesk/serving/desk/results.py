"""The page Results."""

from fastapi import APIRouter, Request, Response

from citydesk.serving.desk.change_kind import ChangeKind
from citydesk.serving.desk.pages import render

KINDS: dict[str, ChangeKind] = {}

router = APIRouter()


@router.get("/results")
async def results(request: Request) -> Response:
    return render(request, "results.html")
