"""Article lists in any table format, under the column names that newsrooms use."""

import json
import re
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pyarrow as pa

from citydesk.data.tables import DAY, NEVER, is_unpublished, locality_of, timestamps
from citydesk.errors import CitydeskError
from citydesk.ingest import access
from citydesk.ingest.formats.detection import open_table
from citydesk.ingest.formats.table import Origin, SourceTable, name_key, shorten, strip_float_suffix
from citydesk.ingest.layouts import (
    ARTICLE_NAMES,
    ARTICLE_TABLE,
    column_list,
    match_columns,
    name_keys,
)
from citydesk.ingest.links import absolute_link
from citydesk.ingest.markup import first_image, plain_if_html, plain_text, unescape
from citydesk.ingest.settings import SourceSettings
from citydesk.ingest.summary import ArticleSummary, SourceSummary
from citydesk.ingest.times import UNREADABLE, TimeParser
from citydesk.ingest.timezones import to_utc

_EARLIEST_ARTICLE = -100_000 * DAY  # archives go back centuries
_FOOTER = r"\s|^[^\pL\pN]+$"  # such as "Total: 40 stories", alone on its line
_TEXT_ROLES = ("title", "subtitle", "body", "category", "subcategory", "tags")
_ROLES_OF_SEVERAL_COLUMNS = ("status", "password", "image")
# What WordPress keeps in its table of posts, beside the posts.
_NO_POSTS = r"page|attachment|revision|nav_menu_item|custom_css|oembed_cache|(?:wp_|acf-)[\w-]+"
_FILE_PATH = re.compile(r"/|\.\w{3,4}$")  # and not a picture's number or caption


def read_table(path: Path, settings: SourceSettings, summary: ArticleSummary) -> pd.DataFrame:
    known = ARTICLE_NAMES | name_keys(filter(None, settings.article_columns.values()))
    table = open_table(path, known, settings.article_encoding)
    table.find_more_columns()
    return read_articles_of(table, settings, summary)


def read_articles_of(
    table: SourceTable, settings: SourceSettings, summary: ArticleSummary
) -> pd.DataFrame:
    chosen = {str(role): name for role, name in settings.article_columns.items()}
    matches = match_columns(table, ARTICLE_TABLE, chosen, "data.article_columns")
    columns = {role: found[0] for role, found in matches.items()}
    if not columns.keys() & {"article_id", "url"}:
        raise CitydeskError(
            f"{table.path.name} has no column for article_id or url "
            f"(found: {column_list(table)}).\n"
            "Add one, or name it in data.article_columns.article_id."
        )
    spare = [name for role in _ROLES_OF_SEVERAL_COLUMNS for name in matches.get(role, ())]
    cells = table.read(list(dict.fromkeys([*columns.values(), *spare])))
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
    cells = cells.loc[articles.index]
    if "image" in columns:
        articles["image"] = _images(cells[list(matches["image"])], articles.get("url"))
    if "paywalled" in columns:
        articles["paywalled"] = _paywalled(cells[columns["paywalled"]], summary)
    articles["status"] = _statuses(cells, matches)
    articles = articles.drop(columns=["password", "post_type"], errors="ignore")
    if name_key(columns.get("published_at", "")).endswith(("gmt", "utc")):
        settings = settings.model_copy(update={"timezone": "UTC"})
    return with_publication_times(articles, table, settings, summary)


def _clean(cells: pd.Series, role: str) -> pd.Series:
    if name_key(str(cells.name)).endswith("rendered"):
        cells = cells.map(plain_text)
    elif role in _TEXT_ROLES:
        cells = cells.map(plain_if_html)
    cells = cells.astype("str")
    if role == "category":
        cells = cells.str.replace(r"\|.*", "", regex=True)  # the first of a list
    cells = cells.str.strip()
    if role in ("article_id", "category", "subcategory"):
        return pd.Series(strip_float_suffix(pa.array(cells.tolist(), pa.string())), dtype="str")
    return cells


def _statuses(cells: pd.DataFrame, matches: dict[str, tuple[str, ...]]) -> pd.Series:
    """Why each article is not published, or nothing."""
    statuses = pd.Series("", cells.index, "str")
    for role, hides, status in (
        ("post_type", re.compile(_NO_POSTS).fullmatch, "unpublished"),
        ("body", access.asks_for_password, "protected"),
        ("password", access.has_password, "protected"),
        ("status", is_unpublished, None),
    ):
        for name in cells.columns.intersection(matches.get(role, ())):
            values = cells[name].str.strip()
            statuses = statuses.mask(values.map(hides).astype(bool), status or values)
    return statuses


def _images(cells: pd.DataFrame, urls: pd.Series | None) -> list[str]:
    """The first address in each row. The article's own completes a relative one."""
    return [
        next(filter(None, (absolute_link(_image_link(cell), url) for cell in row)), "")
        for row, url in zip(
            cells.to_numpy(), [""] * len(cells) if urls is None else urls, strict=True
        )
    ]


def _image_link(cell: str) -> str:
    """A cell may hold a list of pictures, an <img>, or a picture's record, as WordPress's do."""
    cell = cell.strip()
    if cell.startswith(("[", "{")):
        with suppress(ValueError, LookupError, RecursionError, AttributeError):
            image = json.JSONDecoder().raw_decode(cell)[0]
            image = image[0] if isinstance(image, list) else image
            return image if isinstance(image, str) else str(image.get("source_url") or image["url"])
        return ""
    link = first_image(cell) if cell.startswith("<") else unescape(cell.partition("|")[0])
    return link if _FILE_PATH.search(link) and not access.is_missing(link) else ""


def _paywalled(cells: pd.Series, summary: ArticleSummary) -> pd.Series:
    meanings = {cell: access.is_paywalled(str(cells.name), cell) for cell in cells.unique()}
    unknown = [c for c, is_paid in meanings.items() if is_paid is None and not access.is_missing(c)]
    if unknown:
        summary.note(
            [
                f"{shorten(unknown[0], 40)!r} in '{cells.name}' does not say whether an article "
                "is paywalled, and was left empty. Write premium or free."
            ]
        )
    return cells.map(meanings).astype("boolean")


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
    if len(unreadable := values.filter(times == UNREADABLE)):
        notes.append(
            f"{len(unreadable):,} publication times could not be read, and were left empty, "
            f"such as {shorten(unreadable[0].as_py(), 60)!r}."
        )
    summary.note([*parser.notes, *notes])
    return articles.assign(published_at=timestamps(times.clip(max=NEVER)))


def with_readable_times(
    articles: pd.DataFrame, source: str, settings: SourceSettings, summary: SourceSummary
) -> pd.DataFrame:
    """For what a site says. The user cannot correct an odd date there, so it is only noted."""
    lenient = settings.model_copy(update={"skip_unreadable_times": True})
    return with_publication_times(articles, Origin(Path(source)), lenient, summary)
