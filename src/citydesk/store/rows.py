"""What is written to the store, and read back from it."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from citydesk.store.articles import StoredArticle

Outcome = Literal["stored", "repeated", "dropped", "not_found"]


class StoredClick(NamedTuple):
    reader_id: str
    article_id: str
    time: int
    context: dict[str, str]
    waiting: bool | None = None  # true if no story had this name


class ArticleChange(NamedTuple):
    number: int
    articles: list[StoredArticle]  # whole, but for their long text


class Withdrawal(NamedTuple):
    number: int
    article_id: str
    lifted: bool | None
    story: str | None = None


class Position(NamedTuple):
    head: int  # the number of the last write
    edited: int  # nothing but clicks was written after this number


@dataclass
class Writes:
    clicks: list[StoredClick] = field(default_factory=list)
    articles: list[StoredArticle] = field(default_factory=list)  # a column left out stays as it was
    withdrawn: list[str] = field(default_factory=list)
    erased: list[str] = field(default_factory=list)
    restored: list[str] = field(default_factory=list)
    # Filled in as they are written.
    outcomes: Counter[Outcome] = field(default_factory=Counter)  # of the clicks and articles
    erased_clicks: int = 0

    @property
    def has_edits(self) -> bool:
        return bool(self.articles or self.withdrawn or self.erased or self.restored)
