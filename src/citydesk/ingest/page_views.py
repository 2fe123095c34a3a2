"""Page views out of a click log, a batch at a time."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from tqdm import tqdm

from citydesk.data.context import REFERRER, context_value
from citydesk.data.tables import DAY, NEVER, timestamp
from citydesk.errors import CitydeskError
from citydesk.ingest.dictionary import DictionaryColumn, RowSelection
from citydesk.ingest.formats.table import SourceTable, explain_read_errors
from citydesk.ingest.layouts import ARTICLE_ROLES, ROW_ROLES, Layout
from citydesk.ingest.log_batch import LogBatch
from citydesk.ingest.log_parts import LogParts
from citydesk.ingest.settings import SourceSettings
from citydesk.ingest.summary import ClickSummary
from citydesk.ingest.times import UNREADABLE, ParsedTimes, TimeParser
from citydesk.ingest.timezones import to_utc

MAX_CLICKS = 100_000_000
MAX_CONTEXT_VALUES = 1_000
MAX_DAMAGED_SHARE = 0.05

_PROGRESS = "Reading clicks {percentage:3.0f}% |{bar:30}| {elapsed}, {remaining} left"


@dataclass(frozen=True)
class PageViews:
    columns: dict[str, DictionaryColumn]  # reader_id, article_id and the context
    time: NDArray[np.int64]

    def take(self, rows: RowSelection) -> PageViews:
        return PageViews({name: c.take(rows) for name, c in self.columns.items()}, self.time[rows])

    def of_articles(self, ids: Iterable[str]) -> NDArray[np.bool_]:
        articles = self.columns["article_id"]
        return articles.mask(pc.is_in(articles.names, pa.array(list(ids), pa.string())))

    def with_articles(self, ids: Sequence[str]) -> PageViews:
        """`ids` replace the distinct articles' names, in their order."""
        articles = self.columns["article_id"].with_names(ids)
        return PageViews(self.columns | {"article_id": articles}, self.time)

    def without(self, rows: NDArray[np.bool_], reason: str, summary: ClickSummary) -> PageViews:
        if not rows.any():
            return self
        row = int(rows.argmax())
        ids = [self.columns[name].text(row) for name in ("reader_id", "article_id")]
        example = ", ".join([*ids, timestamp(self.time[row]).isoformat()])
        summary.drop(reason, int(rows.sum()), example)
        return self.take(~rows)


def check_size(clicks: int) -> None:
    if clicks > MAX_CLICKS:
        raise CitydeskError(
            f"The log holds more than the limit of {MAX_CLICKS:,} clicks. Export fewer days."
        )


def _context(column: str, values: DictionaryColumn) -> DictionaryColumn:
    if column != REFERRER:
        return values
    return values.with_names([context_value(column, value) for value in values.names.to_pylist()])


class ClickLogParser:
    """Reads the files of one log into `PageViews`, and notes what it drops in `summary`."""

    def __init__(
        self, files: Sequence[Path], settings: SourceSettings, summary: ClickSummary
    ) -> None:
        self._files, self._settings, self._summary = files, settings, summary
        self._log = LogParts(files, settings)
        self._time_parser = TimeParser(settings, self._all_times)
        self._parts: list[dict[str, DictionaryColumn]] = []
        self._metadata: list[pa.Table] = []
        self._high_cardinality: set[str] = set()
        self._rows = 0

    def read(self) -> PageViews:
        sizes = [file.stat().st_size for file in self._files]
        times = [np.zeros(0, np.int64)]
        with tqdm(total=sum(sizes), bar_format=_PROGRESS, delay=1, leave=False) as bar:
            for file in self._files:
                with explain_read_errors(file, self._settings.encoding, "data.encoding"):
                    if part := self._log.open(file):
                        times.append(self._read_file(*part, bar))
        self._summary.note(self._time_parser.notes)
        names = dict.fromkeys(["reader_id", "article_id", *(n for p in self._parts for n in p)])
        lengths = [len(part["reader_id"].codes) for part in self._parts]
        columns = {
            name: self._join(name, lengths) for name in names if name not in self._high_cardinality
        }
        for name in sorted(self._high_cardinality):
            del self._summary.columns[name]
            self._summary.note([f"'{name}' was left out: it has too many values to be context."])
        return PageViews(columns, np.concatenate(times))

    def article_metadata(self) -> pd.DataFrame:
        """What the log's own columns say about its articles."""
        empty = pa.table({"article_id": pa.array([], pa.string())})
        metadata = pa.concat_tables([empty, *self._metadata], promote_options="default").to_pandas()
        return metadata.where(metadata != "").groupby("article_id", sort=False).first()

    def _join(self, name: str, lengths: list[int]) -> DictionaryColumn:
        blanks = (
            DictionaryColumn(np.zeros(length, np.uint8), pa.array([""])) for length in lengths
        )
        return DictionaryColumn.concat(
            [p.pop(name, blank) for p, blank in zip(self._parts, blanks, strict=True)]
        )

    def _read_file(self, table: SourceTable, layout: Layout, bar: tqdm) -> NDArray[np.int64]:
        file = table.path
        if "event" not in layout.roles:
            check_size(self._rows + (table.rows or 0))
        shown = {role: " or ".join(columns) for role, columns in layout.roles.items()}
        self._summary.add_file(f"{layout.name} ({table.format})", shown)
        roles = sorted(layout.roles, key=lambda role: role == "url")  # last, as examples are cut
        columns = list(dict.fromkeys(column for role in roles for column in layout.roles[role]))
        start, size, rows = bar.n, file.stat().st_size, 0
        parts = [ParsedTimes(np.zeros(0, np.int64), np.zeros(0, bool))]
        for batch in table.batches(columns):
            rows += len(batch[columns[0]])
            parts.append(self._read_batch(LogBatch(batch, table, layout, self._summary)))
            self._rows += len(parts[-1].values)
            check_size(self._rows)
            bar.update(start + int(table.progress * size) - bar.n)
        if table.damaged > max(1, MAX_DAMAGED_SHARE * rows):
            table.raise_if_damaged()
        self._summary.drop("damaged row", table.damaged, table.damaged_example)
        times = ParsedTimes(*map(np.concatenate, zip(*parts, strict=True)))
        if len(times.values) > 1 and not (times.values % DAY).any():
            raise CitydeskError(
                f"'{shown['time']}' in {file.name} holds days, with no time of day. "
                "Export the time of each view, or name its column in data.columns.time."
            )
        values, notes = to_utc(times, "UTC" if layout.is_export else self._settings.timezone)
        self._summary.note(notes)
        return values

    def _read_batch(self, rows: LogBatch) -> ParsedTimes:
        rows.drop_all_but_page_views()
        times = self._time_parser.parse(rows.time(), rows.table)
        kept = rows.drop(
            {"no time": times.values == NEVER, "unreadable time": times.values == UNREADABLE}
        )
        part = {name: rows.column(name) for name in ("reader_id", "article_id")}
        named = ("region", "device", REFERRER, *self._settings.columns)
        for name in rows.layout.roles:
            if name not in (*ROW_ROLES, *ARTICLE_ROLES, *self._high_cardinality):
                part[name] = _context(name, rows.column(name))
                is_named = rows.layout.is_export or name in named
                if not is_named and len(part[name].names) > MAX_CONTEXT_VALUES:
                    self._high_cardinality.add(name)
        self._parts.append(part)
        self._metadata.extend(rows.article_metadata())
        return ParsedTimes(times.values[kept], times.is_naive[kept])

    def _all_times(self) -> Iterator[pa.Array]:
        for table, layout in filter(None, map(self._log.open, self._files)):
            for batch in table.batches(
                list(dict.fromkeys(layout.roles["time"] + layout.roles.get("date", ())))
            ):
                yield from batch.values()
