"""A click log as arrays, in time order."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from citydesk.data import tables
from citydesk.data.arrays import Array
from citydesk.data.catalogue import Catalogue
from citydesk.data.context import context_code
from citydesk.data.vocabulary import Vocabulary
from citydesk.errors import CitydeskError

# Columns that a table of clicks has only if the service's store gave it such rows.
MARKS = HISTORY_ONLY, FROM_BOX = "history_only", "from_box"
_UNMARKED = np.empty(0, bool)


@dataclass(frozen=True)
class Log:
    reader: Array
    article: Array
    time: Array
    context: Array  # [click, context column]
    context_columns: tuple[str, ...]
    catalogue: Catalogue
    # A read that is in its reader's history, but in no count, and is never a target.
    history_only: Array = field(default_factory=lambda: _UNMARKED)
    from_box: Array = field(default_factory=lambda: _UNMARKED)  # no model is judged by it

    def __post_init__(self) -> None:
        for name in MARKS:
            if getattr(self, name) is _UNMARKED:
                object.__setattr__(self, name, np.zeros(len(self), bool))

    @classmethod
    def from_frames(
        cls, clicks: pd.DataFrame, articles: pd.DataFrame | None, context: Sequence[str] = ()
    ) -> Log:
        """Context columns that the clicks lack are left out."""
        columns = [column for column in context if column in clicks]
        return cls.encode(clicks, Catalogue(articles), Vocabulary(), columns)

    @classmethod
    def encode(
        cls, clicks: pd.DataFrame, catalogue: Catalogue, readers: Vocabulary, context: Sequence[str]
    ) -> Log:
        tables.require_columns(clicks, tables.CLICK_COLUMNS, "clicks")
        time = tables.microseconds(clicks["time"])
        reader, reader_ids = tables.factorize_text(clicks["reader_id"])
        article, article_ids = tables.factorize_text(clicks["article_id"])
        require_complete(reader_ids, article_ids, time)
        codes = np.full((len(time), len(context)), -1, np.int32)
        for position, column in enumerate(context):
            if column in clicks:
                value, values = tables.factorize_text(clicks[column])
                distinct = np.array([context_code(column, text) for text in values])
                codes[:, position] = distinct[value]
        reader, article = readers.add(reader_ids)[reader], catalogue.codes(article_ids)[article]
        marks = (marked(clicks, name) for name in MARKS)
        return cls(reader, article, time, codes, tuple(context), catalogue, *marks).in_time_order()

    def __len__(self) -> int:
        return len(self.time)

    def select(self, rows: Array | slice) -> Log:
        columns = self.reader[rows], self.article[rows], self.time[rows], self.context[rows]
        marks = self.history_only[rows], self.from_box[rows]
        return Log(*columns, self.context_columns, self.catalogue, *marks)

    def counted(self) -> Log:
        return self.select(~self.history_only) if self.history_only.any() else self

    def with_context(self, columns: tuple[str, ...]) -> Log:
        """The same clicks with just these context columns. One that the log lacks is missing."""
        context = np.full((len(self), len(columns)), -1, np.int32)
        for position, column in enumerate(columns):
            if column in self.context_columns:
                context[:, position] = self.context[:, self.context_columns.index(column)]
        return replace(self, context=context, context_columns=columns)

    def in_time_order(self) -> Log:
        if (self.time[1:] >= self.time[:-1]).all():
            return self
        return self.select(self.time.argsort(kind="stable"))

    def rows(self, span: tuple[int, int]) -> slice:
        """The clicks from the span's start up to, and without, its end."""
        return slice(*self.time.searchsorted(span).tolist())

    def before(self, time: int) -> Log:
        return self.select(slice(self.time.searchsorted(time)))

    def first_reads(self) -> Array:
        """Which clicks are a reader's first on their article."""
        pairs = self.reader.astype(np.int64) << 32 | self.article
        return ~pd.Series(pairs, copy=False).duplicated().to_numpy()

    def returning(self) -> Array:
        """Which clicks come strictly after their reader's first."""
        first = np.full(self.reader.max(initial=-1) + 1, tables.NEVER)
        np.minimum.at(first, self.reader, self.time)
        return self.time > first[self.reader]

    def story_before(self) -> Array:
        """By row: the article of the reader's previous row if that is history only, or else -1."""
        if not self.history_only.any():
            return np.full(len(self), -1, np.int32)
        uncounted = pd.Series(np.where(self.history_only, self.article, -1))
        return np.array(uncounted.groupby(self.reader).shift(fill_value=-1), np.int32)


def marked(clicks: pd.DataFrame, mark: str) -> Array:
    if mark not in clicks:
        return np.zeros(len(clicks), bool)
    return clicks[mark].eq(True).to_numpy(bool, copy=True, na_value=False)


def counted(clicks: pd.DataFrame) -> pd.DataFrame:
    """Without the rows that are history only."""
    return clicks[~marked(clicks, HISTORY_ONLY)] if HISTORY_ONLY in clicks else clicks


def require_complete(reader_ids: Sequence[str], article_ids: Sequence[str], time: Array) -> None:
    gaps = ("" in reader_ids, "" in article_ids, time.max(initial=0) == tables.NEVER)
    for column, has_gap in zip(tables.CLICK_COLUMNS, gaps, strict=True):
        if has_gap:
            raise CitydeskError(f"A click has no {column}. Fill it in, or leave the row out.")
    if (newest := int(time.max(initial=0))) > tables.latest_credible():
        raise CitydeskError(
            f"A click is dated {np.datetime64(newest, 'us').astype('datetime64[s]')} UTC, more "
            "than a day from now. Correct its time, or leave the row out."
        )
