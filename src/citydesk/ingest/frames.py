"""Data frames for a loaded model, under the column names and in the types that files may have."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from citydesk.data.tables import CLICK_COLUMNS, timestamps
from citydesk.data.urls import distinct_ids
from citydesk.errors import CitydeskError
from citydesk.ingest.formats.frame import FrameTable, as_frame
from citydesk.ingest.layouts import ARTICLE_TABLE, PLAIN, match_columns, recognise
from citydesk.ingest.settings import SourceSettings

_ISO_DATE = re.compile(r"\d{4}-\d\d")
_STATUS_ROLES = {"status", "password", "post_type"}


def click_frame(table: Any, context: Sequence[str], settings: SourceSettings) -> pd.DataFrame:
    """With reader_id, article_id, time and the context. One that has them is left as it is."""
    frame = as_frame(table, "clicks")
    names = tuple(frame.columns.tolist())
    chosen = _present(settings.columns, names)
    is_ours = all(name in names for name in CLICK_COLUMNS)
    if (
        is_ours
        and not chosen
        and _roles(names, "clicks").intersection(context).issubset(names)
        and _is_plain(frame["time"], settings)
    ):
        return frame
    own = {name: name for name in (*CLICK_COLUMNS, *context) if name in names}
    every_event = {"event": ""} if is_ours else {}  # as in the frames that are left as they are
    try:
        return _read_clicks(frame, own | every_event | chosen, context, settings)
    except CitydeskError as error:  # its remedy is a project's setting
        cause = str(error).partition("\n")[0]
        raise CitydeskError(
            f"{cause}\nGive the columns reader_id, article_id and time, with pandas' times."
        ) from None


def article_frame(table: Any, settings: SourceSettings) -> pd.DataFrame:
    """With our names for the columns that it has, and none that it lacks."""
    frame = as_frame(table, "articles")
    names = tuple(frame.columns.tolist())
    chosen, roles = _present(settings.article_columns, names), _roles(names, "articles")
    if (
        "article_id" in names
        and not chosen
        and roles.issubset(names)
        and ("published_at" not in names or _is_plain(frame["published_at"], settings))
    ):
        return frame
    from citydesk.ingest.article_tables import read_articles_of
    from citydesk.ingest.summary import ArticleSummary

    settings = settings.model_copy(update={"article_columns": chosen})
    read = read_articles_of(FrameTable(frame, "articles"), settings, ArticleSummary())
    if not _STATUS_ROLES & {*roles, *chosen}:  # or it would publish a known draft
        read = read.drop(columns="status")
    if "article_id" not in read:
        read["article_id"] = distinct_ids(read["url"].tolist())
    return frame.reset_index(drop=True).loc[read.index].assign(**read)


def _present(chosen: dict[Any, str], names: tuple[Any, ...]) -> dict[Any, str]:
    """The names that a model was fitted with hold for the frames that have them."""
    return {role: name for role, name in chosen.items() if name in names}


@lru_cache(maxsize=64)
def _roles(names: tuple[Any, ...], kind: str) -> frozenset[str]:
    header = FrameTable(pd.DataFrame(columns=names), kind)
    return frozenset(
        match_columns(header, PLAIN.roles if kind == "clicks" else ARTICLE_TABLE, {}, "")
    )


def _is_plain(times: pd.Series, settings: SourceSettings) -> bool:
    """Whether `tables.microseconds` reads them as a file's would be read."""
    if settings.timezone and not isinstance(times.dtype, pd.DatetimeTZDtype):
        return False
    if times.dtype.kind == "M" or not len(times):
        return True
    first = next((time for time in times.array if not pd.isna(time) and time != ""), None)
    return first is None or bool(_ISO_DATE.match(str(first)))


def _read_clicks(
    frame: pd.DataFrame, chosen: dict[str, str], context: Sequence[str], settings: SourceSettings
) -> pd.DataFrame:
    from citydesk.ingest.log_batch import LogBatch
    from citydesk.ingest.summary import ClickSummary
    from citydesk.ingest.times import UNREADABLE, TimeParser
    from citydesk.ingest.timezones import to_utc

    table, summary = FrameTable(frame, "clicks"), ClickSummary()
    layout = recognise(table, chosen)
    used = dict.fromkeys(column for columns in layout.roles.values() for column in columns)
    rows = LogBatch(next(table.batches(list(used))), table, layout, summary)
    rows.drop_all_but_page_views()
    if gap := next((reason for reason in summary.dropped if reason.startswith("no ")), None):
        raise CitydeskError(f"A click has {gap}. Fill it in, or leave the row out.")
    parsed = TimeParser(settings, lambda: [rows.time()]).parse(rows.time(), table)
    times, _ = to_utc(parsed, "UTC" if layout.is_export else settings.timezone)
    roles = ["reader_id", "article_id", *(name for name in context if name in layout.roles)]
    text = {role: rows.column(role) for role in roles}
    columns = {role: np.asarray(one.names, object)[one.codes] for role, one in text.items()}
    readable = times != UNREADABLE  # all, unless data.skip_unreadable_times is set
    return pd.DataFrame(columns)[readable].assign(time=timestamps(times[readable]))
