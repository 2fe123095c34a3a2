"""EB-NeRD, Ekstra Bladet's research log, as it is downloaded."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from citydesk.data.arrays import Array
from citydesk.data.tables import NEVER, complete_articles
from citydesk.errors import CitydeskError
from citydesk.ingest.articles import ArticleList
from citydesk.ingest.dictionary import DictionaryColumn
from citydesk.ingest.formats.parquet import ParquetTable
from citydesk.ingest.formats.table import explain_read_errors, text_array
from citydesk.ingest.page_views import PageViews, check_size
from citydesk.ingest.summary import ArticleSummary, ClickSummary

# The total_* columns are left out: they were counted afterwards, and would leak the future.
_ARTICLE_COLUMNS = {
    "article_id": "article_id",
    "category": "category_str",
    "subcategory": "subcategory",
    "title": "title",
    "subtitle": "subtitle",
    "body": "body",
    "url": "url",
    "tags": "topics",
    "published_at": "published_time",
    "paywalled": "premium",
}
_NEEDED = ("article_id", "category_str", "published_time")
_HISTORY_COLUMNS = {
    "reader_id": "user_id",
    "article_id": "article_id_fixed",
    "time": "impression_time_fixed",
}
_BATCH_READERS = 2**13


def read_articles(path: Path) -> ArticleList:
    with explain_read_errors(path, "utf-8", setting=None):
        table = _open(path, _NEEDED)
        columns = {ours: name for ours, name in _ARTICLE_COLUMNS.items() if name in table.columns}
        cells = table.read(list(columns.values())).set_axis(columns, axis=1)
    if "paywalled" in cells:
        cells["paywalled"] = cells["paywalled"].map({"true": True, "false": False})
    articles = complete_articles(cells)
    articles["subcategory"] = articles["subcategory"].str.replace(r"\|.*", "", regex=True)
    summary = ArticleSummary(format="EB-NeRD", files=1, columns=columns)
    return ArticleList(articles, articles[:0], summary.count(articles))


def read_histories(paths: Sequence[Path], summary: ClickSummary) -> PageViews:
    """The histories overlap, which cleaning removes. The behaviours are not read.

    They repeat the histories' clicks under other times, and hold too few to extend the log.
    """
    parts, clicks = [], 0
    for path in paths:
        summary.add_file("EB-NeRD", _HISTORY_COLUMNS)
        with explain_read_errors(path, "utf-8", setting=None):
            for part in _history_parts(path):
                clicks += len(part[2])
                check_size(clicks // len(paths))  # most clicks are in both
                parts.append(part)
    if not parts:
        raise CitydeskError(f"{paths[0]} is empty. Download EB-NeRD again.")
    readers, articles, times = zip(*parts, strict=True)
    columns = {
        "reader_id": DictionaryColumn.concat(readers),
        "article_id": DictionaryColumn.concat(articles),
    }
    views = PageViews(columns, np.concatenate(times))
    is_incomplete = views.time == NEVER
    for column in columns.values():
        is_incomplete |= column.mask(pc.equal(column.names, ""))
    summary.drop("no reader, article or time", is_incomplete.sum(), "an entry of a history")
    return views.take(~is_incomplete)


def _history_parts(path: Path) -> Iterator[tuple[DictionaryColumn, DictionaryColumn, Array]]:
    columns = list(_HISTORY_COLUMNS.values())
    table = _open(path, columns)
    table.batch_rows = _BATCH_READERS
    for batch in table.batches(columns):
        readers, articles, times = batch.values()
        lengths = pc.fill_null(pc.list_value_length(articles), 0).to_numpy()
        if (lengths != pc.fill_null(pc.list_value_length(times), 0).to_numpy()).any():
            raise CitydeskError(
                f"{path} has a reader with more times than articles, or fewer. "
                "Download EB-NeRD again."
            )
        rows = np.repeat(np.arange(len(readers), dtype=np.uint16), lengths)
        read = DictionaryColumn.encode(articles.flatten())
        micro = times.flatten().cast(pa.timestamp("us"), safe=False).cast(pa.int64())
        yield (
            DictionaryColumn(rows, text_array(readers, path)),
            DictionaryColumn(read.codes, text_array(read.names, path)),
            pc.fill_null(micro, NEVER).to_numpy(),
        )


def _open(path: Path, needed: Sequence[str]) -> ParquetTable:
    table = ParquetTable(path)
    if missing := [column for column in needed if column not in table.columns]:
        raise CitydeskError(
            f"{path} is not EB-NeRD's: it has no column {', '.join(missing)}. "
            "Name the folder of an unchanged download."
        )
    return table
