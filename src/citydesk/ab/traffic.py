"""How many boxes a site's readers see in a day, from the best figures that it has."""

from datetime import timedelta
from functools import lru_cache
from pathlib import Path

import sqlalchemy as sa
from pyarrow import ArrowException
from pyarrow.parquet import ParquetFile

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
        return Traffic(sum(whole) / ((today - days[0]["day"]).days - 1), rate, has_whole_day=True)
    pages = max(_pace_of_store(store), _pace_of_log(project))
    if days and (most := max(one["views"] for one in days)) >= pages:
        return Traffic(most, rate)
    return Traffic(pages, rate, counts_pages=True) if pages else None


def _pace_of_store(store: Store) -> float:
    counted, end = sa.select(clicks.c.time).where(clicks.c.history_only.is_(None)), now()
    time = counted.order_by(clicks.c.number.desc()).limit(NEWEST_CLICKS).subquery().c.time
    is_recent, count = time.between(end - RECENT_DAYS * DAY, end), sa.func.count()
    query = sa.select(count, count.filter(is_recent), sa.func.min(time).filter(is_recent))
    with store.transaction() as db:
        found, recent, first = db.execute(query).one()
    return _pace(recent, end - (first or end), is_all=found < NEWEST_CLICKS)


def _pace_of_log(project: Project) -> float:
    if not (project.has_run or "init" in project.last_ingest()):
        return 0
    try:
        return _pace_of_file(project.reader_log, project.reader_log.stat().st_mtime_ns)
    except ArrowException, OSError:  # a damaged log is for a run to report
        return 0


@lru_cache(1)  # the desk asks with every page
def _pace_of_file(log: Path, written: int) -> float:
    """In its last week, since an export ends when it was made."""
    times = microseconds(ParquetFile(log).read(["time"]).to_pandas()["time"])
    end = int(times[times <= latest_credible()].max(initial=0))
    recent = times[(times > end - RECENT_DAYS * DAY) & (times <= end)]
    return _pace(len(recent), end - int(recent.min(initial=end)))


def _pace(count: int, span: int, is_all: bool = True) -> float:
    """Clicks a day. A site's first few minutes are not multiplied up."""
    return count / max(span / DAY, 1 if is_all else 1 / 24)
