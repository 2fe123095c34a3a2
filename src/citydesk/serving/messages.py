"""What a site may send and what it gets back, with the limits on each."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Annotated, Any, Literal, Self

from fastapi import Body, HTTPException
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    model_validator,
)

from citydesk.data.context import context_value
from citydesk.data.tables import as_text, is_unpublished, locality_of, web_address

MAX_BODY_BYTES = 10_000_000
MAX_CLICKS = 10_000
MAX_ARTICLES = 1_000
MAX_K = 100
MAX_EXCLUDED = 200
MAX_CONTEXT_COLUMNS = 16
MAX_LIST_ID = 200_000
MAX_ID_BYTES = 1_000  # two of them must fit one entry of a PostgreSQL index
NOT_A_LIST = "The body must be a JSON list of rows."
# An error shows a right value, since it may not repeat the wrong one.
RIGHT_VALUES = {
    "reader_id": "r7",
    "article_id": "12345",
    "url": "https://example.org/news/bridge",
    "image": "https://example.org/bridge.jpg",
    "time": "2027-01-02T09:30:00Z",
    "published_at": "2027-01-02T09:30:00Z",
    "paywalled": "false",
    "locality": "local",
    "status": "published",
    "k": "5",
    "max_age_hours": "48",
}
# Whoever tries the examples in /docs changes no real story, and gets none into a list.
EXAMPLE = "example-from-the-docs"

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def _number_as_text(value: object) -> object:
    return as_text(value) if type(value) in (int, float) else value


def _storable(text: str) -> str:
    if "\0" in text:
        raise ValueError("text cannot hold a NUL character")
    return text


def valid_id(text: str) -> str:
    if not text.strip() or len(text.encode()) > MAX_ID_BYTES:
        raise ValueError(f"an id or address must be 1 to {MAX_ID_BYTES} bytes, and not blank")
    if "\n" in text:  # no DELETE could name it
        raise ValueError("an id cannot hold a line break")
    return _storable(text)


def _plausible(moment: datetime) -> datetime:
    if not 1700 <= moment.year <= 2200:
        raise ValueError("the year must be between 1700 and 2200")
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _status(text: str) -> str:
    if is_unpublished(text):
        return "unpublished"
    if text.strip().lower() not in ("published", "publish", "live"):
        raise ValueError("use published or unpublished")
    return "published"


def _image(text: str) -> str:
    if text and not web_address(text):
        raise ValueError("give the image's whole address, from http:// or https://")
    return web_address(text)


def in_microseconds(moment: datetime) -> int:
    return (moment - _EPOCH) // timedelta(microseconds=1)


@lru_cache(1024)  # the same few articles are in most answers
def from_microseconds(time: int) -> datetime:
    return _EPOCH + timedelta(microseconds=time)


_NUMBERS_TOO = BeforeValidator(_number_as_text, json_schema_input_type=str | int)
_EMPTY_IS_NONE = BeforeValidator(lambda value: None if value == "" else value)

Id = Annotated[str, AfterValidator(valid_id), _NUMBERS_TOO]
ShortText = Annotated[
    str, StringConstraints(max_length=200), AfterValidator(_storable), _NUMBERS_TOO
]
ListId = Annotated[str, StringConstraints(max_length=MAX_LIST_ID)]
Text = Annotated[str, StringConstraints(max_length=4_000), AfterValidator(_storable), _NUMBERS_TOO]
LongText = Annotated[str, StringConstraints(max_length=200_000), AfterValidator(_storable)]
Time = Annotated[Annotated[datetime, AfterValidator(_plausible)] | None, _EMPTY_IS_NONE]
Locality = Annotated[ShortText, AfterValidator(locality_of)]
Status = Annotated[Annotated[ShortText, AfterValidator(_status)] | None, _EMPTY_IS_NONE]


class _ArticleReference(BaseModel):
    article_id: Id | None = Field(None, description="The article's id, or its URL.")
    url: Text | None = Field(None, description="Names the article when there is no article_id.")

    @model_validator(mode="after")
    def _is_named(self) -> Self:
        if self.article_id is None and not self.url:
            raise ValueError("give article_id or url")
        return self


class ClickRow(_ArticleReference):
    """Any other column is context, such as region or device."""

    model_config = ConfigDict(
        extra="allow",
        json_schema_extra={"examples": [{"reader_id": EXAMPLE, "article_id": EXAMPLE}]},
    )
    __pydantic_extra__: dict[ShortText, ShortText | None]

    reader_id: Id
    time: Time = Field(None, description="By default now. A time with no offset is UTC.")
    list_id: ListId | None = Field(None, description="Of the list that the reader clicked in.")

    @model_validator(mode="after")
    def _has_sound_context(self) -> Self:
        if len(self.__pydantic_extra__) > MAX_CONTEXT_COLUMNS:
            raise ValueError(f"a click takes at most {MAX_CONTEXT_COLUMNS} context columns")
        if self.time is None and {"timestamp", "date", "datetime"} & self.__pydantic_extra__.keys():
            raise ValueError("the moment of a click goes in the column 'time'")
        return self

    @property
    def context(self) -> dict[str, str]:
        given = self.__pydantic_extra__.items()
        return {name: context_value(name, value) for name, value in given if value}


class ArticleRow(_ArticleReference):
    """A known article is updated. A column that is left out, or null, stays as it was."""

    model_config = ConfigDict(
        extra="forbid",
        json_schema_extra={
            "examples": [{"article_id": EXAMPLE, "title": "Bridge reopens", "status": "draft"}]
        },
    )

    category: ShortText | None = None
    subcategory: ShortText | None = None
    locality: Locality | None = Field(None, description="local, nonlocal, or empty to be labelled.")
    published_at: Time = Field(
        None, description="It is not recommended before this time. By default, when it arrives."
    )
    status: Status = Field(
        None, description="published or unpublished. WordPress's words, such as draft, work too."
    )
    image: Annotated[Text, AfterValidator(_image)] | None = None
    paywalled: bool | None = None
    title: Text | None = None
    subtitle: Text | None = None
    body: LongText | None = None
    tags: Text | None = Field(None, description="Joined by |. The label chain reads them.")


class ImpressionRow(BaseModel):
    model_config = ConfigDict(extra="forbid")

    list_id: ListId = Field(description="Of a list that its reader has seen.")


class RecommendationQuery(BaseModel):
    """Any other parameter is context, such as region or device."""

    model_config = ConfigDict(extra="allow")

    # Empty rather than None: FastAPI takes a union apart anew for every request.
    reader_id: Id = Field("", description="Leave it out for an anonymous reader.")
    box: ShortText = Field("", description="A box of editorial.yaml, with its length and filters.")
    k: int = Field(10, ge=1, le=MAX_K, description="How many articles.")
    reading: Id = Field("", description="The id or URL of the article on the page.")
    category: ShortText = Field("", description="Only articles of this category.")
    locality: Literal["local", "nonlocal"] | None = Field(None, description="Only such articles.")
    max_age_hours: float | None = Field(None, gt=0, description="Only articles this new.")
    paywalled: bool = Field(True, description="false leaves out paywalled articles.")
    ranker: ShortText = Field(
        "", description="trending, most_read, newest, related, starter, or a version or alias."
    )
    exclude: list[Id] = Field(
        [], max_length=MAX_EXCLUDED, description="An id or URL to leave out. Repeat it for more."
    )

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, query: dict[str, Any]) -> dict[str, Any]:
        """A blank parameter counts as left out. Of repeats the last counts, but for exclude."""
        given = {name: v[-1] if type(v) is list else v for name, v in query.items() if v}
        return given | {"exclude": [name for name in query.get("exclude", ()) if name]}


class RecommendedArticle(BaseModel):
    article_id: str
    score: float
    title: str
    url: str
    subtitle: str
    image: str
    category: str
    locality: str
    published_at: datetime | None
    paywalled: bool


class RecommendationResponse(BaseModel):
    articles: list[RecommendedArticle]
    model_version: str
    list_id: str = Field(description="Send it back when the list is seen, and with a click in it.")
    arm: str | None = Field(description="The reader's arm, while a test is running on this box.")


class Receipt(BaseModel):
    """What became of the rows. Each counts under one of the last four."""

    accepted: int = Field(description="All but the dropped.")
    stored: int = 0
    repeated: int = Field(0, description="The store had them already.")
    dropped: int = Field(0, description="Of no story, an erased reader or an unknown list.")
    not_found: int = Field(0, description="Nothing has this name yet. It counts once that comes.")

    @classmethod
    def of(cls, outcomes: Mapping[Any, int]) -> Self:
        return cls(accepted=sum(outcomes.values()) - outcomes.get("dropped", 0), **outcomes)


class ReaderData(BaseModel):
    """A click that a run has trained on is in both lists."""

    reader_id: str
    clicks: list[dict[str, Any]] = Field(description="In the store, in order of arrival.")
    lists: list[dict[str, Any]] = Field(description="Those that they saw or clicked in.")
    reads: list[dict[str, Any]] = Field(description="In the log of the last run.")


class Health(BaseModel):
    status: Literal["ok", "degraded"]
    model_version: str
    problems: dict[str, str]


class ErrorResponse(BaseModel):
    detail: str
    row: int | None = Field(None, description="The first bad row, counted from 0.")


def described_error(meaning: str) -> dict[str, Any]:
    """For /docs."""
    example = {"application/json": {"example": {"detail": meaning}}}
    return {"model": ErrorResponse, "description": meaning, "content": example}


ClickRows = Annotated[list[ClickRow], Field(max_length=MAX_CLICKS, fail_fast=True), Body()]
ImpressionRows = Annotated[
    list[ImpressionRow], Field(max_length=MAX_CLICKS, fail_fast=True), Body()
]
ArticleRows = Annotated[list[ArticleRow], Field(max_length=MAX_ARTICLES, fail_fast=True), Body()]


class RequestError(HTTPException):
    def __init__(self, status: int, problem: str, row: int | None = None) -> None:
        if row is not None:
            problem = f"Row {row}: {problem.rstrip('.')}. Nothing in this batch was stored."
        super().__init__(status, problem)
        self.body = ErrorResponse(detail=problem, row=row)

    @classmethod
    def invalid(cls, fault: Mapping[str, Any], expected: str = NOT_A_LIST) -> Self:
        """Names the place and the rule. It never repeats the value, which may be a reader's id."""
        place, rule = fault["loc"], fault["msg"].removeprefix("Value error, ")
        if not place:
            return cls(413 if fault["type"] == "too_long" else 422, f"{expected} {rule}.")
        row = place[0] if isinstance(place[0], int) else None
        column = next((part for part in place if isinstance(part, str)), None)
        if column in RIGHT_VALUES and fault["type"] != "extra_forbidden":
            rule = f"{rule.rstrip('.')}. A right value is {RIGHT_VALUES[column]}"
        return cls(422, f"{column!r:.60}: {rule}" if column else rule, row)
