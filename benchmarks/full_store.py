"""Fills an SQLite store with a test of six weeks, on three boxes and with a new champion daily."""

import sqlite3
from contextlib import closing

from citydesk.data.tables import DAY, now
from citydesk.evaluation.ab.design import ALL_BOXES, ABTest
from citydesk.store.ab_tests import start_test
from citydesk.store.store import Store

DAYS = 42
# Each reader sees two lists. The totals are summed from the rows, as the service would have.
FILL = """
PRAGMA synchronous = OFF;
PRAGMA journal_mode = OFF;
INSERT INTO citydesk_lists (number, list_id, reader_id, time, received, box, version, test, arm,
                            page, articles, in_test, clicked)
WITH RECURSIVE numbers(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers LIMIT {views})
SELECT n + 1, printf('%016x', n), printf('box:%012x', n / 2), {start} + n * {step},
       {start} + n * {step}, 'box-' || (n % 3),
       iif(n / 2 % 2, n * {step} / {day} + 1, 'most_read'), 'full',
       iif(n / 2 % 2, 'champion', 'most_read'), 'page', '["a","b","c","d"]', 1,
       n % iif(n / 2 % 2, 53, 71) = 0
FROM numbers;
INSERT INTO citydesk_list_clicks (number, reader_id, list_id, article_id, page, place, time,
                                  received)
SELECT number, reader_id, list_id, 'a', page, 1, time, time FROM citydesk_lists WHERE clicked;
INSERT INTO citydesk_ab_units (unit, test, arm, number, received, first_seen, last_seen, views,
                               clicks, local_clicks, empty, pages)
SELECT reader_id, test, arm, max(number), max(time), min(time), max(time), count(*), sum(clicked),
       sum(clicked), 0, count(*)
FROM citydesk_lists WHERE reader_id IS NOT NULL GROUP BY reader_id;

INSERT INTO citydesk_list_days (day, box, version, test, arm, place, views, clicks, local_clicks,
                                shown, local_shown)
SELECT day, box, version, test, arm, place, views, clicks * (place < 2), clicks * (place < 2),
       views * iif(place, 1, 4), views * (place < 2)
FROM (SELECT date(time / 1000000, 'unixepoch') AS day, box, version, test, arm,
             count(*) AS views, sum(clicked) AS clicks
      FROM citydesk_lists GROUP BY 1, 2, 3, 4, 5),
     (SELECT value AS place FROM json_each('[0, 1, 2, 3, 4]'));
CREATE TEMP TABLE alike AS
SELECT test, date(received / 1000000, 'unixepoch') AS day, arm, views, clicks, count(*) AS n
FROM citydesk_ab_units GROUP BY 1, 2, 3, 4, 5;
"""
SUMS = """
INSERT INTO citydesk_ab_days (test, day, arm, metric, units, positive, y, z, yy, zz, yz)
SELECT test, day, arm, ?, sum(n), sum(n * (y > 0)), sum(n * y), sum(n * z), sum(n * y * y),
       sum(n * z * z), sum(n * y * z)
FROM (SELECT *, {} AS y, {} AS z FROM alike) GROUP BY 1, 2, 3
"""
RATIOS = {
    "click_rate": ("clicks", "views"),
    "local_share": ("clicks", "clicks"),
    "empty_share": (0, "views"),
    "pages_per_reader": ("views", 1),
    "return_rate": (0, 1),
}


def fill_store(path, views):
    start = now() - DAYS * DAY
    test = ABTest("full", ALL_BOXES, ["most_read", "champion"], [0.5, 0.5], 20_000, start)
    with closing(Store(path)) as store:
        start_test(store, test)
    with closing(sqlite3.connect(path)) as db, db:
        db.executescript(FILL.format(views=views, start=start, step=DAYS * DAY // views, day=DAY))
        for metric, ratio in RATIOS.items():
            db.execute(SUMS.format(*ratio), [metric])
        db.execute("UPDATE citydesk_state SET head = head + ?", [views])
