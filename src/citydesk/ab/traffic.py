"""How many boxes a site's readers see in a day, from the best figures that it has."""

from datetime import timedelta

import numpy as np
import sqlalchemy as sa
from pyarrow import ArrowException
from pyarrow.parquet import ParquetFile

from citydesk.data.arrays import Array
from citydesk.data.tables import DAY, latest_credible, microseconds, now
from citydesk.evaluation.ab.duration import Traffic
from citydesk.evaluation.ab.statistics import MIN_POSITIVE
from citydesk.project.folder import Project
from citydesk.store.list_totals import read_totals
from citydesk.store.schema import clicks
from citydesk.store.store import Store

RECENT_DAYS = 7
NEWEST_CLICKS = 20_000  # of the store's, to take its pace from


def recent_traffic(project: Project, store: Store, box: str) -> Traffic | None:
    """Of one box, or of all. Until it has been shown for a whole day, page views stand in."""
    today = store.day_of(now())
    since = today - timedelta(RECENT_DAYS + 1)
    days = read_totals(store, ["day"], since, **{"box": box} if box else {})
    days = [one for one in days if one["day"] <= today]
    views, clicked = (sum(one[name] for one in days) for name in ("views", "clicks"))
    rate = clicked / views if clicked >= MIN_POSITIVE else None
    # The first day and today may be parts of days.
    if whole := [one["views"] for one in days[1:] if one["day"] < today]:
        return Traffic(sum(whole) / ((today - days[0]["day"]).days - 1), rate)
    pages = max(_pace_of_store(store), _pace_of_log(project))
    if days and (most := max(one["views"] for one in days)) >= pages:
        return Traffic(most, rate)
    return Traffic(pages, rate, counts_pages=True) if pages else None


def _pace_of_store(store: Store) -> float:
    counted = sa.select(clicks.c.time).where(clicks.c.history_only.is_(None))
    with store.transaction() as db:
        times = db.scalars(counted.order_by(clicks.c.number.desc()).limit(NEWEST_CLICKS)).all()
    return _pace(np.array(times, np.int64), now(), is_all=len(times) < NEWEST_CLICKS)


def _pace_of_log(project: Project) -> float:
    """In its last week, since an export ends when it was made."""
    if not (project.has_run or "init" in project.last_ingest()):
        return 0
    try:
        times = microseconds(ParquetFile(project.reader_log).read(["time"]).to_pandas()["time"])
    except ArrowException, OSError:  # a damaged log is for a run to report
        return 0
    return _pace(times, int(times[times <= latest_credible()].max(initial=0)))


def _pace(times: Array, end: int, is_all: bool = True) -> float:
    """Clicks a day. A site's first few minutes are not multiplied up."""
    recent = times[(times > end - RECENT_DAYS * DAY) & (times <= end)]
    days = (end - int(recent.min(initial=end))) / DAY
    return len(recent) / max(days, 1 if is_all else 1 / 24)
