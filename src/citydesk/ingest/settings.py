"""The `data` section of params.yaml."""

import re
from pathlib import Path
from typing import Literal, Self
from zoneinfo import ZoneInfo

from pydantic import Field, field_validator, model_validator

from citydesk.ingest.paths import ebnerd_files, find_files, is_address
from citydesk.settings import Settings

ArticleColumn = Literal[
    "article_id",
    "url",
    "title",
    "subtitle",
    "body",
    "category",
    "subcategory",
    "locality",
    "published_at",
    "tags",
    "status",
    "password",
    "image",
    "paywalled",
]


class SourceSettings(Settings):
    clicks: str | None = Field(
        None,
        description="The click log: a file, a folder or a glob. None: what the service stores.",
    )
    articles: str | None = Field(
        None, description="An article table, an RSS or Atom feed, or a WordPress address."
    )
    ebnerd: str | None = Field(
        None, description="An EB-NeRD download, in place of clicks and articles."
    )
    columns: dict[str, str] = Field(
        {},
        description="The log's names for reader_id, article_id or url, time, and context columns.",
    )
    article_columns: dict[ArticleColumn, str] = Field(
        {}, description="The article table's names for article_id, title, category, ..."
    )
    timezone: str | None = Field(
        None, description="The zone of times that name none, like Europe/Oslo. None: UTC."
    )
    dates: Literal["day_first", "month_first"] | None = Field(
        None, description="How to read 03/04/2026: day_first or month_first."
    )
    encoding: str = Field("utf-8", description="The click log's text encoding.")
    article_encoding: str = Field("utf-8", description="The article table's text encoding.")
    article_pattern: str | None = Field(
        None, description="A regular expression found in the URLs of articles and of no other page."
    )
    skip_unreadable_times: bool = Field(
        False, description="Count times that cannot be read and go on, instead of stopping."
    )
    made_up: bool = Field(
        False, description="The readers are made up, like the demo's. Every result then says so."
    )

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, zone: str | None) -> str | None:
        try:
            return None if zone is None else ZoneInfo(zone).key
        except KeyError, ValueError, OSError:
            raise ValueError(f"{zone!r} is no time zone. Use a name like Europe/Oslo") from None

    @field_validator("encoding", "article_encoding")
    @classmethod
    def _known_encoding(cls, encoding: str) -> str:
        try:
            "a".encode(encoding)
        except LookupError:
            raise ValueError(f"{encoding!r} is no encoding. Use a name like cp1252") from None
        return encoding

    @field_validator("article_pattern")
    @classmethod
    def _valid_pattern(cls, pattern: str | None) -> str | None:
        try:
            return pattern and re.compile(pattern).pattern
        except re.error as error:
            raise ValueError(f"{pattern!r} is no regular expression: {error}") from None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.ebnerd and (self.clicks or self.articles):
            raise ValueError("EB-NeRD has its own clicks and articles. Give either it or them")
        return self

    @property
    def zone(self) -> ZoneInfo | None:
        return ZoneInfo(self.timezone) if self.timezone else None

    @property
    def synthetic(self) -> bool:
        return not (self.clicks or self.articles or self.ebnerd)

    @property
    def is_made_up(self) -> bool:
        """Whether a result shows only that the code works."""
        return self.synthetic or self.made_up

    @property
    def address(self) -> str | None:
        """The article source, if it is on the web and so may change at any time."""
        return self.articles if self.articles and is_address(self.articles) else None

    def files(self, root: Path) -> list[Path]:
        """Every local file that is read."""
        if self.ebnerd:
            return ebnerd_files(self.ebnerd, root)
        sources = (self.clicks, None if self.address else self.articles)
        return [file for source in sources if source for file in find_files(source, root)]
