"""Article lists in any table format, under the column names that newsrooms use."""

from pathlib import Path

import pandas as pd
import pyarrow as pa

from citydesk.data.spreadsheet import unprotect
from citydesk.data.tables import DAY, NEVER, locality_of, timestamps
from citydesk.errors import CitydeskError
from citydesk.ingest.formats.delimited import DelimitedTable
from citydesk.ingest.formats.detection import open_table
from citydesk.ingest.formats.table import Origin, SourceTable, name_key, strip_float_suffix
from citydesk.ingest.layouts import (
    ARTICLE_ID_NAMES,
    URL_NAMES,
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
_ROLES = {
    "article_id": (*ARTICLE_ID_NAMES, "id", "guid"),
    "url": URL_NAMES,
    "title": ("title", "headline", "title.rendered", "post_title", "heading"),
    "subtitle": (
        "subtitle",
        "standfirst",
        "summary",
        "excerpt",
        "excerpt.rendered",
        "post_excerpt",
        "description",
        "abstract",
        "lead",
    ),
    "body": ("body", "text", "content", "content.rendered", "post_content"),
    "category": ("category", "section", "categories", "category_name", "category_id"),
    "subcategory": ("subcategory", "subsection"),
    "locality": ("locality",),
    "locality_source": ("locality_source",),
    "tags": ("tags", "keywords", "topics"),
    "status": ("status", "post_status"),
    "published_at": (
        "published_at",
        "published",
        "published_time",
        "published_date",
        "publish_date",
        "publish_time",
        "publication_date",
        "date_published",
        "pub_date",
        "date_gmt",
        "post_date_gmt",
        "post_date",
        "date",
        "created_at",
    ),
}
ARTICLE_NAMES = name_keys(name for names in _ROLES.values() for name in names)


def read_table(path: Path, settings: SourceSettings, summary: ArticleSummary) -> pd.DataFrame:
    chosen = {str(role): name for role, name in settings.article_columns.items()}
    table = open_table(
        path, ARTICLE_NAMES | name_keys(filter(None, chosen.values())), settings.article_encoding
    )
    matches = match_columns(table, _ROLES, chosen, "data.article_columns")
    columns = {role: found[0] for role, found in matches.items()}
    if not columns.keys() & {"article_id", "url"}:
        raise CitydeskError(
            f"{path.name} has no column for article_id or url (found: {column_list(table)}).\n"
            "Add one, or name it in data.article_columns.article_id."
        )
    cells = table.read(list(dict.fromkeys(columns.values())))
    table.raise_if_damaged()
    summary.add_file(f"article table ({table.format})", columns)
    articles = pd.DataFrame(
        {role: _clean(cells[column], role, table) for role, column in columns.items()}
    )
    key = "article_id" if "article_id" in columns else "url"
    is_header = articles[key] == columns[key]
    summary.drop("repeated header", is_header.sum(), ", ".join(columns.values()))
    is_footer = (articles != "").sum(axis=1).eq(1) & articles[key].str.contains(_FOOTER)
    is_footer &= len(columns) > 1 and is_footer.mean() < 0.5
    summary.drop("remark, not an article", is_footer.sum(), "".join(articles[key][is_footer][:1]))
    articles = articles[~is_header & ~is_footer]
    if "locality" in columns:
        articles["locality"] = articles["locality"].map(lambda label: _locality(label, table))
    if "published_at" in columns:
        is_utc = name_key(columns["published_at"]).endswith(("gmt", "utc"))
        zone = "UTC" if is_utc else settings.timezone
        articles["published_at"] = publication_times(
            articles["published_at"], table, settings, zone, summary
        )
    return articles


def _clean(cells: pd.Series, role: str, table: SourceTable) -> pd.Series:
    if isinstance(table, DelimitedTable):
        cells = cells.map(unprotect)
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


def publication_times(
    text: pd.Series,
    origin: Origin,
    settings: SourceSettings,
    zone: str | None,
    summary: SourceSummary,
) -> pd.DatetimeIndex:
    values = pa.array(text.fillna("").tolist(), pa.string())
    parser = TimeParser(settings, lambda: [values])
    times, notes = to_utc(parser.parse(values, origin, _EARLIEST_ARTICLE), zone)
    if unreadable := int((times == UNREADABLE).sum()):
        notes.append(f"{unreadable:,} publication times could not be read, and were left empty.")
    summary.note([*parser.notes, *notes])
    return timestamps(times.clip(max=NEVER))
