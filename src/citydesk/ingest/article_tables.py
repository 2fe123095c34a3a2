"""Article lists in any table format, under the column names that newsrooms use."""

from pathlib import Path

import pandas as pd
import pyarrow as pa

from citydesk.data.tables import DAY, NEVER, locality_of, timestamps
from citydesk.errors import CitydeskError
from citydesk.ingest.formats.detection import open_table
from citydesk.ingest.formats.table import Origin, SourceTable, name_key, strip_float_suffix
from citydesk.ingest.layouts import (
    ARTICLE_NAMES,
    ARTICLE_TABLE,
    column_list,
    match_columns,
    name_keys,
)
from citydesk.ingest.markup import plain_if_html, plain_text
from citydesk.ingest.settings import SourceSettings
from citydesk.ingest.summary import ArticleSummary, SourceSummary
from citydesk.ingest.times import UNREADABLE, TimeParser
from citydesk.ingest.timezones import to_utc

_EARLIEST_ARTICLE = -100_000 * DAY  # archives go back centuries
_FOOTER = r"\s|^[^\pL\pN]+$"  # such as "Total: 40 stories", alone on its line


def read_table(path: Path, settings: SourceSettings, summary: ArticleSummary) -> pd.DataFrame:
    chosen = {str(role): name for role, name in settings.article_columns.items()}
    table = open_table(
        path, ARTICLE_NAMES | name_keys(filter(None, chosen.values())), settings.article_encoding
    )
    matches = match_columns(table, ARTICLE_TABLE, chosen, "data.article_columns")
    columns = {role: found[0] for role, found in matches.items()}
    if not columns.keys() & {"article_id", "url"}:
        raise CitydeskError(
            f"{path.name} has no column for article_id or url (found: {column_list(table)}).\n"
            "Add one, or name it in data.article_columns.article_id."
        )
    cells = table.read(list(dict.fromkeys(columns.values())))
    summary.add_file(f"article table ({table.format})", columns)
    articles = pd.DataFrame({role: _clean(cells[name], role) for role, name in columns.items()})
    key = "article_id" if "article_id" in columns else "url"
    is_header = articles[key] == columns[key]
    summary.drop("repeated header", is_header.sum(), ", ".join(columns.values()))
    is_footer = (articles != "").sum(axis=1).eq(1) & articles[key].str.contains(_FOOTER)
    is_footer &= len(columns) > 1 and is_footer.mean() < 0.5
    summary.drop("remark, not an article", is_footer.sum(), "".join(articles[key][is_footer][:1]))
    articles = articles[~is_header & ~is_footer]
    if "locality" in columns:
        articles["locality"] = articles["locality"].map(lambda label: _locality(label, table))
    if name_key(columns.get("published_at", "")).endswith(("gmt", "utc")):
        settings = settings.model_copy(update={"timezone": "UTC"})
    return with_publication_times(articles, table, settings, summary)


def _clean(cells: pd.Series, role: str) -> pd.Series:
    if name_key(str(cells.name)).endswith("rendered"):
        cells = cells.map(plain_text)
    elif role in ("subtitle", "body"):
        cells = cells.map(plain_if_html)
    elif role == "category":
        cells = cells.str.replace(r"\|.*", "", regex=True)  # the first of a list
    cells = cells.astype("str").str.strip()
    if role in ("article_id", "category", "subcategory"):
        return pd.Series(strip_float_suffix(pa.array(cells.tolist(), pa.string())), dtype="str")
    return cells


def _locality(label: str, table: SourceTable) -> str:
    try:
        return locality_of(label)
    except CitydeskError as error:
        raise CitydeskError(f"{table.locate(label)}: {error}") from None


def with_publication_times(
    articles: pd.DataFrame, origin: Origin, settings: SourceSettings, summary: SourceSummary
) -> pd.DataFrame:
    """The articles with times in place of the text in `published_at`, if they have that column."""
    if "published_at" not in articles:
        return articles
    values = pa.array(articles["published_at"].fillna("").tolist(), pa.string())
    parser = TimeParser(settings, lambda: [values])
    times, notes = to_utc(parser.parse(values, origin, _EARLIEST_ARTICLE), settings.timezone)
    if unreadable := int((times == UNREADABLE).sum()):
        notes.append(f"{unreadable:,} publication times could not be read, and were left empty.")
    summary.note([*parser.notes, *notes])
    return articles.assign(published_at=timestamps(times.clip(max=NEVER)))
