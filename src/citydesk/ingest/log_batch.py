"""One batch of a click log, seen through its layout."""

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from citydesk.errors import CitydeskError
from citydesk.ingest.dictionary import DictionaryColumn
from citydesk.ingest.formats.nested import PARAMETERS, page_in_json
from citydesk.ingest.formats.table import (
    ColumnBatch,
    SourceTable,
    name_key,
    shorten,
    strip_float_suffix,
    text_array,
)
from citydesk.ingest.layouts import ARTICLE_ROLES, Layout, name_keys
from citydesk.ingest.markup import plain_if_html
from citydesk.ingest.summary import ClickSummary

MAX_CLICK_FIELD_LENGTH = 10_000

_NULLS = pa.array(["NULL", "null", "\\N", "(not set)"])
_REASONS = {"event": "not a page view", "parameter": "another parameter of a page view"}


def _without_markup(text: pa.Array) -> pa.Array:
    may_be_html = pc.match_substring_regex(text, "[<&]")
    plain = map(plain_if_html, text.filter(may_be_html).to_pylist())
    return pc.replace_with_mask(text, may_be_html, pa.array(plain, pa.string()))


class LogBatch:
    def __init__(
        self, batch: ColumnBatch, table: SourceTable, layout: Layout, summary: ClickSummary
    ) -> None:
        self.table, self.layout = table, layout
        self._batch, self._summary = batch, summary
        self._encoded: dict[str, DictionaryColumn] = {}
        if PARAMETERS in layout.roles.get("url", ()):
            batch[PARAMETERS] = page_in_json(batch[PARAMETERS].cast(pa.string()))

    def column(self, role: str) -> DictionaryColumn:
        """A role's text, from the first of its columns that is filled."""
        if role not in self._encoded:
            columns = self._columns(role)
            if len(columns) == 1 and not pa.types.is_nested(self._batch[columns[0]].type):
                distinct = DictionaryColumn.encode(self._batch[columns[0]])
                self._encoded[role] = DictionaryColumn(distinct.codes, self._text(distinct.names))
            else:
                self._encoded[role] = DictionaryColumn.encode(self._first_filled(columns))
            if role in ("reader_id", "article_id"):
                self._check_ids(columns[0], self._encoded[role].names)
        return self._encoded[role]

    def time(self) -> pa.Array:
        columns, date = self._columns("time"), self._columns("date")
        values = self._batch[columns[0]]
        if pa.types.is_timestamp(values.type) and not values.null_count:
            return values
        text = self._first_filled(columns)
        if not date:
            return text
        # Spreadsheets often hold the day in one column and the time of day in the next.
        joined = pc.binary_join_element_wise(self._first_filled(date), text, " ")
        return pc.if_else(pc.match_substring_regex(text, r"^\d\d?:\d\d"), joined, text)

    def drop_all_but_page_views(self) -> None:
        reader, article = self.column("reader_id"), self.column("article_id")
        no_reader, no_article = (c.mask(pc.equal(c.names, "")) for c in (reader, article))
        # Joining exports with `cat` leaves their headers in the middle.
        is_header = reader.mask(pc.equal(reader.names, self._columns("reader_id")[0]))
        is_empty = no_reader & no_article
        if is_empty.any():
            is_empty &= np.asarray(pc.equal(self._first_filled(list(self._batch)), ""))
        reasons = {"empty row": is_empty, "repeated header": is_header}
        for role in self.layout.keep:
            if role in self.layout.roles:
                values, wanted = self.column(role), name_keys(self.layout.keep[role])
                others = [name_key(name) not in wanted for name in values.names.to_pylist()]
                reasons[_REASONS[role]] = values.mask(others)
        self.drop(reasons | {"no reader id": no_reader, "no article or URL": no_article})

    def drop(self, reasons: Mapping[str, NDArray[np.bool_]]) -> NDArray[np.bool_]:
        """Count each row under its first reason. Returns which rows are left."""
        kept = np.ones(len(self.column("reader_id").codes), bool)
        for reason, rows in reasons.items():
            if (dropped := rows & kept).any():
                row = int(dropped.argmax())
                cells = (
                    self._text(cells[row : row + 1])[0].as_py() for cells in self._batch.values()
                )
                self._summary.drop(reason, int(dropped.sum()), ", ".join(cells))
                kept &= ~rows
        if not kept.all():
            self._batch = {name: cells.filter(kept) for name, cells in self._batch.items()}
            self._encoded = {role: column.take(kept) for role, column in self._encoded.items()}
        return kept

    def article_metadata(self) -> Iterator[pa.Table]:
        """The first row of each article, if the log has columns that describe articles."""
        roles = [
            r for r in ARTICLE_ROLES if self._columns(r) not in ((), self._columns("article_id"))
        ]
        if roles:
            article = self.column("article_id")
            codes, rows = np.unique(article.codes, return_index=True)
            metadata = {r: self._text(self._batch[self._columns(r)[0]].take(rows)) for r in roles}
            for role in {"title", "category", "subcategory"}.intersection(roles):
                metadata[role] = _without_markup(metadata[role])
            yield pa.table({"article_id": article.names.take(codes), **metadata})

    def _columns(self, role: str) -> tuple[str, ...]:
        roles = self.layout.roles
        return roles.get(role, ()) + (roles.get("url", ()) if role == "article_id" else ())

    def _text(self, values: pa.Array) -> pa.Array:
        text = pc.utf8_trim_whitespace(text_array(values, self.table.path, MAX_CLICK_FIELD_LENGTH))
        text = strip_float_suffix(text)
        return pc.if_else(pc.is_in(text, _NULLS), "", text) if self.layout.is_export else text

    def _first_filled(self, columns: Sequence[str]) -> pa.Array:
        texts = (self._text(self._batch[column]) for column in columns)
        return reduce(lambda text, other: pc.if_else(pc.equal(text, ""), other, text), texts)

    def _check_ids(self, column: str, names: pa.Array) -> None:
        values = self._batch[column]
        if pa.types.is_floating(values.type) and (pc.max(pc.abs(values)).as_py() or 0) > 2**53:
            raise CitydeskError(
                f"'{column}' in {self.table.path.name} holds long ids as decimal numbers, "
                "which has rounded them. Export the column as text."
            )
        if len(broken := names.filter(pc.match_substring(names, "\n"))):
            value = broken[0].as_py()
            raise CitydeskError(
                f"{self.table.locate(value)}: the id {shorten(value, 60)!r} runs over several "
                "lines. Look for a stray quote there.",
                private=repr(shorten(value, 60)),
            )
