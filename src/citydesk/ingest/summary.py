"""How the files were read: every row is kept or counted."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, Literal, Self

import pandas as pd
from pydantic import BaseModel, Field, computed_field

from citydesk.ingest.formats.table import shorten


class DroppedRows(BaseModel):
    rows: int
    example: str

    def line(self, why: str) -> str:
        return f"    {self.rows:>11,}  {why}" + (self.example and f", such as: {self.example}")


class SourceSummary(BaseModel):
    """What clicks and articles have in common. The parsers fill it in as they go."""

    version: int = 1
    format: str = ""
    files: int = 0
    columns: dict[str, str] = {}  # ours: the file's
    rows_kept: int = 0
    dropped: dict[str, DroppedRows] = {}
    articles: int = 0
    first: datetime | None = None
    last: datetime | None = None
    notes: list[str] = []
    readers: int = 0

    @computed_field  # type: ignore[prop-decorator]
    @property
    def rows_dropped(self) -> int:
        return sum(dropped.rows for dropped in self.dropped.values())

    def drop(self, reason: str, rows: int, example: str) -> None:
        if rows:
            dropped = self.dropped.setdefault(reason, DroppedRows(rows=0, example=shorten(example)))
            dropped.rows += int(rows)

    def note(self, notes: Iterable[str]) -> None:
        self.notes = list(dict.fromkeys([*self.notes, *notes]))

    def add_file(self, format: str, columns: dict[str, str]) -> None:
        self.files += 1
        self.format = " + ".join(dict.fromkeys(filter(None, [*self.format.split(" + "), format])))
        self.columns = columns | self.columns

    def span(self, times: pd.Series) -> None:
        if times.notna().any():
            self.first, self.last = times.min().to_pydatetime(), times.max().to_pydatetime()

    def lines(self, kind: str, kept: str) -> list[str]:
        files = f", {self.files:,} files" if self.files > 1 else ""
        columns = ", ".join(
            ours if ours == theirs else f"{ours} <- {shorten(theirs)}"
            for ours, theirs in self.columns.items()
        )
        fields = {
            "columns": columns,
            "kept": kept,
            "time span": self.first and f"{self.first:%F %R} to {self.last:%F %R} UTC",
            "dropped": f"{self.rows_dropped:,} rows",
        }
        return [
            f"{kind}: {self.format}{files}",
            *(f"  {name:<10} {value}" for name, value in fields.items() if value),
            *(dropped.line(why) for why, dropped in self.dropped.items()),
            *(f"  {'note':<10} {note}" for note in self.notes),
        ]


class ArticleSummary(SourceSummary):
    def count(self, articles: pd.DataFrame) -> Self:
        self.rows_kept = self.articles = len(articles)
        self.span(articles["published_at"])
        return self

    def __str__(self) -> str:
        return "\n".join(self.lines("Articles", f"{self.articles:,} articles"))


class ClickSummary(SourceSummary):
    # What a click that finds no article may create: a page of the site, or any bare id.
    clicks_add: Literal["nothing", "pages", "ids"] = "nothing"
    clicks_with_article: int | None = None  # None without an article source
    clicks_without_article: int = 0
    article_source: ArticleSummary | None = None
    quotes_rows: bool = Field(False, exclude=True)  # a row names a reader
    missing_times: Any = Field((), exclude=True)  # of clicks on stories that a table lacks

    def drop(self, reason: str, rows: int, example: str) -> None:
        super().drop(reason, rows, example if self.quotes_rows else "")

    def count(self, clicks: pd.DataFrame) -> Self:
        self.rows_kept = len(clicks)
        self.readers = clicks["reader_id"].nunique()
        self.articles = clicks["article_id"].nunique()
        self.span(clicks["time"])
        return self

    def __str__(self) -> str:
        kept = (
            f"{self.rows_kept:,} clicks by {self.readers:,} readers on {self.articles:,} articles"
        )
        lines = self.lines("Clicks", kept) if self.rows_kept else []
        if self.article_source:
            lines.append(str(self.article_source))
        if self.clicks_with_article is not None:
            share = self.clicks_with_article / (
                self.clicks_with_article + self.clicks_without_article
            )
            lines.append(f"{self.clicks_with_article:,} clicks ({share:.1%}) found their article.")
        return "\n".join(lines)
