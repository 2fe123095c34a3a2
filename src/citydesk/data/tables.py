"""The two tables that everything reads: clicks and articles."""

import re
from collections.abc import Collection
from time import time_ns
from unicodedata import normalize

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from citydesk.errors import CitydeskError

CLICK_COLUMNS = ("reader_id", "article_id", "time")
TEXT_COLUMNS = ("category", "subcategory", "locality", "title", "subtitle", "body", "url")
ARTICLE_COLUMNS = ("article_id", *TEXT_COLUMNS, "published_at")
LOCALITIES = ("", "local", "nonlocal")
_UNPUBLISHED = re.compile(
    "(?:auto-)?draft|pending|private|future|scheduled|trash(?:ed)?|inherit|unpublished|deleted"
    "|(?:password[ _-]?)?protected|password",
    re.IGNORECASE,
)
_WEB_ADDRESS = re.compile(r"https?://[^\s/\x00-\x1f][^\x00-\x1f]*", re.IGNORECASE)

# Below the tables, a time is a count of microseconds since 1970, in UTC.
SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
NEVER = 2**62
CLOCK_SKEW = 5 * MINUTE  # between two machines that both keep time


def now() -> int:
    return time_ns() // 1000


def latest_credible() -> int:
    """One later click would fade every count to nothing, and make every real moment the past."""
    return now() + DAY


def require_columns(table: Collection[str], columns: tuple[str, ...], name: str) -> None:
    for column in columns:
        if column not in table:
            found = ", ".join(map(str, table)) or "none"
            raise CitydeskError(f"The {name} have no column '{column}' (found: {found}). Add it.")


def as_text(value: object) -> str:
    """7, 7.0 and "7" are one id. A missing value is empty."""
    if isinstance(value, str):
        return value
    if pd.isna(value):
        return ""
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    return str(value)


def category_key(name: str) -> str:
    """The same for every spelling of a category: 'Sport', 'sport ' and either way to type 'é'."""
    return " ".join(normalize("NFC", name).casefold().split())


def factorize_text(values: pd.Series) -> tuple[NDArray[np.intp], list[str]]:
    """Codes and the distinct texts that they point to, converting each value once."""
    codes, distinct = pd.factorize(values, use_na_sentinel=False)
    return codes, [as_text(value) for value in distinct.tolist()]


def text_column(values: pd.Series) -> pd.Series:
    codes, distinct = factorize_text(values)
    return pd.Series(pd.array(distinct, dtype="str").take(codes), index=values.index)


def microseconds(times: pd.Series) -> NDArray[np.int64]:
    """A time with no zone is UTC. A missing one becomes NEVER."""
    if times.dtype.kind != "M":
        if times.dtype.kind in "iuf" and times.notna().any():
            raise CitydeskError(
                f"'{times.name}' holds plain numbers. Convert them with pandas.to_datetime(unit=)."
            )
        parsed = pd.to_datetime(times, utc=True, format="ISO8601", errors="coerce")
        unread = times[parsed.isna() & times.notna() & (times != "")]
        if len(unread):
            raise CitydeskError(
                f"'{times.name}' holds {unread.iloc[0]!r}, which is not a time. "
                "Write it like 2026-03-04T09:30:00Z."
            )
        times = parsed
    moments = times.to_numpy("datetime64[us]")
    return np.where(np.isnat(moments), NEVER, moments.view(np.int64))


def timestamp(time: int) -> pd.Timestamp:
    return pd.Timestamp(time, unit="us", tz="UTC")


def timestamps(times: NDArray[np.int64]) -> pd.DatetimeIndex:
    moments = np.where(times == NEVER, np.datetime64("NaT", "us"), times.view("datetime64[us]"))
    return pd.DatetimeIndex(moments, tz="UTC")


def locality_of(label: str) -> str:
    """'Local', 'non-local' and 'Non Local' as people write them."""
    plain = "".join(filter(str.isalnum, label.casefold()))
    if plain not in LOCALITIES:
        raise CitydeskError(f"The locality {label!r} is unknown. Use local, nonlocal or nothing.")
    return plain


def is_unpublished(status: str) -> bool:
    return bool(_UNPUBLISHED.fullmatch(status.strip()))


def web_address(text: str) -> str:
    """An absolute http or https address as it is. Anything else, such as javascript:, is empty."""
    return text.strip() if _WEB_ADDRESS.fullmatch(text.strip()) else ""


def complete_articles(articles: pd.DataFrame) -> pd.DataFrame:
    """Every article column, in its type: text is never missing, only empty. Others are kept."""
    require_columns(articles, ("article_id",), "articles")
    table = articles.reset_index(drop=True)
    # `addresses` holds a story's earlier URLs, a line each.
    for column in ("article_id", *TEXT_COLUMNS, "image", "addresses"):
        table[column] = text_column(table[column]) if column in table else ""
    table["locality"] = table["locality"].map(locality_of).astype("str")
    table["paywalled"] = pd.Series(table.get("paywalled"), table.index).astype("boolean")
    published = table.get("published_at")
    table["published_at"] = timestamps(
        np.full(len(table), NEVER) if published is None else microseconds(published)
    )
    return table
