"""The page Labels."""

from fastapi import APIRouter, Request, Response

from citydesk.serving.desk.change_kind import ChangeKind
from citydesk.serving.desk.pages import render

KINDS: dict[str, ChangeKind] = {}

router = APIRouter()


@router.get("/labels")
async def labels(request: Request) -> Response:
    return render(request, "labels.html")
