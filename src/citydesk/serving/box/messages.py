"""What a reader's browser may send, and what it gets back."""

from datetime import datetime
from typing import Annotated

from pydantic import BaseModel, Field, StringConstraints

from citydesk.serving.messages import ListId

MAX_BOXES = 6  # on one page
MAX_ADDRESS = 2_000

Url = Annotated[str, StringConstraints(max_length=MAX_ADDRESS, pattern=r"^[^\x00-\x1f]*$")]
BrowserId = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{32}$")]


class View(BaseModel):
    url: Url = Field(description="The page's canonical address.")
    referrer: Url = ""
    reader: BrowserId | None = Field(None, description="Only with the reader's consent.")
    counts: bool = Field(True, description="false after a reload or the back button.")
    boxes: list[Annotated[str, StringConstraints(max_length=200)]] = Field([], max_length=MAX_BOXES)
    shown: tuple[ListId, ...] = Field(
        (), max_length=MAX_BOXES, description="This page's earlier lists."
    )


class Seen(BaseModel):
    list_id: ListId
    empty: bool = Field(False, description="The site's own box has no link.")


class Click(BaseModel):
    list_id: ListId
    place: int = Field(0, ge=0, description="From 1. The site's own box gives `url` instead.")
    url: Url = ""
    counts: bool = Field(True, description="As the page view's.")


class Forget(BaseModel):
    reader: BrowserId


class DrawnStory(BaseModel):
    title: str
    url: str
    image: str
    category: str
    published_at: datetime | None


class DrawnBox(BaseModel):
    heading: str
    layout: str
    articles: list[DrawnStory]
    list_id: str
    arm: str | None = Field(description="While a test is running on this box.")
    is_own: bool = Field(description="The site's own box stays, and is measured.")
    own: str | None = Field(description="If one of the two is to be hidden, that box's selector.")


class Drawn(BaseModel):
    boxes: list[DrawnBox | None] = Field(description="In the order asked. null: no such box.")
