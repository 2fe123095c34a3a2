"""What is written to the store, and read back from it."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from citydesk.store.articles import StoredArticle

Outcome = Literal["stored", "repeated", "dropped", "not_found"]

# The box names readers apart from any export and from /v1: by a browser's id, or by the page view.
BOX_READER, PAGE_VIEW = "box:", "view:"


class StoredClick(NamedTuple):
    reader_id: str
    article_id: str
    time: int
    context: dict[str, str]
    waiting: bool | None = None  # true if no story had this name
    history_only: bool | None = None  # true if it is in its reader's history, and in no count

    def is_in_export(self, export_end: int) -> bool:
        """Each period has one source, since an export's readers cannot be matched to the box's."""
        return self.time <= export_end and self.reader_id.startswith((BOX_READER, PAGE_VIEW))


class ShownList(NamedTuple):
    """What a list's id stands for."""

    list_id: str  # the nonce alone
    time: int
    box: str
    version: str
    test: str  # empty outside a test, like `arm`
    arm: str
    unit: str  # the reader's id, or else the page view's
    reader_id: str | None
    page: str  # the article that it stood under, if any
    articles: list[str]
    local: list[bool]


class ListClick(NamedTuple):
    place: int  # from 1; 0 in the site's own box
    article_id: str
    is_local: bool
    time: int
    reader_id: str | None


class Impression(NamedTuple):
    """A list was seen, and perhaps clicked."""

    shown: ShownList
    click: ListClick | None = None
    is_empty: bool = False  # the site's own box had no link
    may_be_in_test: bool = True  # not past its address's limit for tests
    counts: bool = True  # after a reload, a click only marks the page view that it leads to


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
    impressions: list[Impression] = field(default_factory=list)
    # Filled in as they are written.
    outcomes: Counter[Outcome] = field(default_factory=Counter)  # of the clicks and articles
    impression_outcomes: Counter[Outcome] = field(default_factory=Counter)
    erased_clicks: int = 0
    erased_lists: int = 0

    @property
    def rows(self) -> int:
        return len(self.clicks) + len(self.articles) + len(self.impressions)

    @property
    def has_edits(self) -> bool:
        return bool(self.articles or self.withdrawn or self.erased or self.restored)
