"""Page views out of a click log, a batch at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from tqdm import tqdm

from citydesk.data.context import REFERRER, context_value
from citydesk.data.tables import DAY, NEVER, timestamp
from citydesk.data.urls import plain_id
from citydesk.errors import CitydeskError
from citydesk.ingest.coded import Coded, Rows
from citydesk.ingest.formats.opening import open_table
from citydesk.ingest.formats.table import Table, readable
from citydesk.ingest.layouts import (
    ARTICLE_ROLES,
    CLICK_NAMES,
    ROW_ROLES,
    Layout,
    name_keys,
    recognise,
)
from citydesk.ingest.rows import LogRows
from citydesk.ingest.settings import SourceSettings
from citydesk.ingest.summary import Summary
from citydesk.ingest.times import UNREADABLE, Clock, Times
from citydesk.ingest.zones import to_utc

MOST_CLICKS = 100_000_000
MOST_CONTEXT_VALUES = 1_000
MOST_DAMAGED_SHARE = 0.05

_PROGRESS = "Reading clicks {percentage:3.0f}% |{bar:30}| {elapsed}, {remaining} left"


@dataclass(frozen=True)
class Views:
    columns: dict[str, Coded]  # reader_id, article_id and the context
    time: NDArray[np.int64]

    def take(self, rows: Rows) -> "Views":
        return Views({name: c.take(rows) for name, c in self.columns.items()}, self.time[rows])

    def without(self, rows: NDArray[np.bool_], reason: str, summary: Summary) -> "Views":
        if not rows.any():
            return self
        row = int(rows.argmax())
        ids = [self.columns[name].text(row) for name in ("reader_id", "article_id")]
        summary.drop(reason, rows.sum(), ", ".join([*ids, timestamp(self.time[row]).isoformat()]))
        return self.take(~rows)


def check_size(clicks: int) -> None:
    if clicks > MOST_CLICKS:
        raise CitydeskError(
            f"The log holds more than the limit of {MOST_CLICKS:,} clicks. Export fewer days."
        )


def _context(column: str, values: Coded) -> Coded:
    if column != REFERRER:
        return values
    return values.renamed([context_value(column, value) for value in values.names.to_pylist()])


class LogReader:
    """Reads the files of one log into `Views`, and notes what it drops in `summary`."""

    def __init__(self, files: Sequence[Path], settings: SourceSettings, summary: Summary) -> None:
        self._files, self._settings, self._summary = files, settings, summary
        self._clock = Clock(settings, self._all_times)
        self._parts: list[dict[str, Coded]] = []
        self._facts: list[pa.Table] = []
        self._too_varied: set[str] = set()
        self._rows = 0

    def read(self) -> Views:
        sizes = [file.stat().st_size for file in self._files]
        times = [np.zeros(0, np.int64)]
        with tqdm(total=sum(sizes), bar_format=_PROGRESS, delay=1, leave=False) as bar:
            for file, size in zip(self._files, sizes, strict=True):
                # Parts of an export can be empty, but then they have no header to recognise.
                if size or len(sizes) == 1:
                    with readable(file, self._settings.encoding, "data.encoding"):
                        times.append(self._read_file(file, bar))
        self._summary.note(self._clock.notes)
        names = dict.fromkeys(["reader_id", "article_id", *(n for p in self._parts for n in p)])
        lengths = [len(part["reader_id"].codes) for part in self._parts]
        columns = {
            name: self._join(name, lengths) for name in names if name not in self._too_varied
        }
        for name in sorted(self._too_varied):
            del self._summary.columns[name]
            self._summary.note([f"'{name}' was left out: it has too many values to be context."])
        return Views(columns, np.concatenate(times))

    def article_facts(self) -> pd.DataFrame:
        """What the log's own columns say about its articles."""
        empty = pa.table({"article_id": pa.array([], pa.string())})
        facts = pa.concat_tables([empty, *self._facts], promote_options="default").to_pandas()
        facts["article_id"] = facts["article_id"].map(plain_id).astype("str")
        return facts.where(facts != "").groupby("article_id", sort=False).first()

    def _join(self, name: str, lengths: list[int]) -> Coded:
        blanks = (Coded(np.zeros(length, np.uint8), pa.array([""])) for length in lengths)
        return Coded.join(
            [p.pop(name, blank) for p, blank in zip(self._parts, blanks, strict=True)]
        )

    def _open(self, file: Path) -> tuple[Table, Layout]:
        known = CLICK_NAMES | name_keys(filter(None, self._settings.columns.values()))
        table = open_table(file, known, self._settings.encoding)
        return table, recognise(table, self._settings.columns)

    def _read_file(self, file: Path, bar: tqdm) -> NDArray[np.int64]:
        table, layout = self._open(file)
        if "event" not in layout.roles:
            check_size(self._rows + (table.rows or 0))
        shown = {role: " or ".join(columns) for role, columns in layout.roles.items()}
        self._summary.add_file(f"{layout.name} ({table.format})", shown)
        roles = sorted(layout.roles, key=lambda role: role == "url")  # last, as examples are cut
        columns = list(dict.fromkeys(column for role in roles for column in layout.roles[role]))
        start, size, rows = bar.n, file.stat().st_size, 0
        parts = [Times(np.zeros(0, np.int64), np.zeros(0, bool))]
        for batch in table.batches(columns):
            rows += len(batch[columns[0]])
            parts.append(self._read_batch(LogRows(batch, table, layout, self._summary)))
            self._rows += len(parts[-1].values)
            check_size(self._rows)
            bar.update(start + int(table.progress * size) - bar.n)
        if table.damaged > max(1, MOST_DAMAGED_SHARE * rows):
            table.refuse_damage()
        self._summary.drop("damaged row", table.damaged, table.damaged_example)
        times = Times(*map(np.concatenate, zip(*parts, strict=True)))
        if len(times.values) > 1 and not (times.values % DAY).any():
            raise CitydeskError(
                f"'{shown['time']}' in {file.name} holds days, with no time of day. "
                "Export the time of each view, or name its column in data.columns.time."
            )
        values, notes = to_utc(times, "UTC" if layout.is_export else self._settings.timezone)
        self._summary.note(notes)
        return values

    def _read_batch(self, rows: LogRows) -> Times:
        rows.drop_all_but_page_views()
        times = self._clock.read(rows.time(), rows.table)
        kept = rows.drop(
            {"no time": times.values == NEVER, "unreadable time": times.values == UNREADABLE}
        )
        part = {name: rows.coded(name) for name in ("reader_id", "article_id")}
        named = ("region", "device", REFERRER, *self._settings.columns)
        for name in rows.layout.roles:
            if name not in (*ROW_ROLES, *ARTICLE_ROLES, *self._too_varied):
                part[name] = _context(name, rows.coded(name))
                is_named = rows.layout.is_export or name in named
                if not is_named and len(part[name].names) > MOST_CONTEXT_VALUES:
                    self._too_varied.add(name)
        self._parts.append(part)
        self._facts.extend(rows.article_facts())
        return Times(times.values[kept], times.zoneless[kept])

    def _all_times(self) -> Iterator[pa.Array]:
        for file in filter(lambda file: file.stat().st_size, self._files):
            table, layout = self._open(file)
            for batch in table.batches(
                list(dict.fromkeys(layout.roles["time"] + layout.roles.get("date", ())))
            ):
                yield from batch.values()
