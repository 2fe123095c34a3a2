"""Page views become clicks: in order, once each, and by people."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from citydesk.data.arrays import Array
from citydesk.data.tables import MINUTE, latest_credible, timestamps
from citydesk.ingest.layouts import ORDER_ROLES
from citydesk.ingest.page_views import PageViews
from citydesk.ingest.summary import ClickSummary

RELOAD_WINDOW = MINUTE
# Of Globo's 294,000 readers, the fastest needed 3.5 minutes for 30 clicks and an hour for 60.
BOT_RATES = ((30, MINUTE), (100, 15 * MINUTE))


def clean(views: PageViews, summary: ClickSummary) -> PageViews:
    views = _in_order(views.without(views.time > latest_credible(), "dated in the future", summary))
    views = views.without(_repeats(views), "repeated row", summary)
    views = views.without(_reloads(views), "reload", summary)
    is_bot = too_fast(views.columns["reader_id"].codes, views.time)
    return views.without(is_bot, "reader too fast to be human", summary)


def as_clicks(views: PageViews) -> pd.DataFrame:
    columns = {name: column.to_pandas() for name, column in views.columns.items()}
    ids = {name: columns.pop(name) for name in ("reader_id", "article_id")}
    return pd.DataFrame({**ids, "time": timestamps(views.time), **columns}, copy=False)


def _in_order(views: PageViews) -> PageViews:
    """By time. GA4 gives the events of one batch the same time, and numbers them."""
    keys = [views.time]
    for column in (views.columns[role] for role in ORDER_ROLES if role in views.columns):
        numbers = pc.if_else(
            pc.match_substring_regex(column.names, r"^\d{1,18}$"), column.names, "0"
        )
        keys.append(numbers.cast(pa.int64()).to_numpy()[column.codes])
    columns = {name: c for name, c in views.columns.items() if name not in ORDER_ROLES}
    return PageViews(columns, views.time).take(np.lexsort(keys[::-1]))


def _repeats(views: PageViews) -> NDArray[np.bool_]:
    """The same reader, article and time, as overlapping exports give."""
    order, reader, time = _by_reader(views.columns["reader_id"].codes, views.time)
    tied = (reader[1:] == reader[:-1]) & (time[1:] == time[:-1])
    rows = order[np.r_[tied, False] | np.r_[False, tied]] if tied.any() else order[:0]
    ids = {name: views.columns[name].codes[rows] for name in ("reader_id", "article_id")}
    repeated = pd.DataFrame({**ids, "time": views.time[rows]}).duplicated().to_numpy()
    return _flags(views, rows[repeated])


def _reloads(views: PageViews) -> NDArray[np.bool_]:
    order, reader, time = _by_reader(views.columns["reader_id"].codes, views.time)
    article = views.columns["article_id"].codes[order]
    again = (reader[1:] == reader[:-1]) & (article[1:] == article[:-1])
    return _flags(views, order[1:][again & (np.diff(time) <= RELOAD_WINDOW)])


def too_fast(reader: Array, time: Array) -> NDArray[np.bool_]:
    """Which clicks are a robot's. They are in time order, and the readers are codes."""
    _, by_reader, time = _by_reader(reader, time)
    is_bot = np.zeros(reader.max(initial=0) + 1, bool)
    for clicks, window in BOT_RATES:
        last, first = slice(clicks - 1, None), slice(None, 1 - clicks)
        rushed = (by_reader[last] == by_reader[first]) & (time[last] - time[first] < window)
        is_bot[by_reader[last][rushed]] = True
    return is_bot[reader]


def _by_reader(reader: Array, time: Array) -> tuple[Array, Array, Array]:
    """Rows, readers and times, with each reader's views together and still in order."""
    keys = reader.astype(np.int64) << 32
    keys |= np.arange(len(keys), dtype=np.uint32)
    keys.sort()  # several times faster than a stable argsort
    order = keys.astype(np.uint32)
    return order, reader[order], time[order]


def _flags(views: PageViews, rows: NDArray[np.integer]) -> NDArray[np.bool_]:
    flags = np.zeros(len(views.time), bool)
    flags[rows] = True
    return flags
