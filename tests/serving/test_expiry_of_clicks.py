"""What the store deletes, and what a wrong clock cannot make it delete."""

import sqlite3
from contextlib import closing

import pytest
import sqlalchemy as sa

from citydesk.data.tables import DAY, HOUR, now
from citydesk.evaluation.ab.design import ABTest
from citydesk.store import expiry, schema
from citydesk.store.ab_tests import start_test
from citydesk.store.errors import DiskFullError
from citydesk.store.rows import Impression, ListClick, ShownList, StoredClick, Writes
from citydesk.store.store import Store


def names(store):
    return [click.article_id for page in store.clicks(0, store.position().head) for click in page]


def write(store, *articles, waiting=None):
    store.write(Writes([StoredClick("ann", name, 1, {}, waiting) for name in articles]))


def test_a_clock_that_jumps_ahead_is_believed_only_after_a_week(store):
    true = expiry.believed_time(store, now())
    for day in range(7):
        assert expiry.believed_time(store, true + (365 + day) * DAY) == true
    assert expiry.believed_time(store, true + HOUR) == true + HOUR
    believed = [expiry.believed_time(store, true + day * DAY) for day in range(30, 38)]
    assert believed == [true + HOUR] * 7 + [true + 37 * DAY]


def test_a_second_jump_does_not_confirm_the_first(store):
    true = expiry.believed_time(store, now())
    assert {expiry.believed_time(store, true + years * 365 * DAY) for years in (1, 2, 3)} == {true}


def test_clicks_from_a_clock_that_was_ahead_hold_up_no_expiry(store, monkeypatch):
    monkeypatch.setattr(expiry, "STEP", 2)
    with monkeypatch.context() as patch:
        patch.setattr("citydesk.store.store.now", lambda: now() + 365 * DAY)
        write(store, "a", "b")
    write(store, "c")
    assert expiry.expire(store, now() - DAY, now()) == 0
    assert expiry.expire(store, now() + DAY, now() + 2 * DAY) == 1


def test_lists_expire_like_clicks_and_their_totals_stay(store):
    start_test(store, ABTest("test", "", ["a", "b"], [0.5, 0.5], 1000, now()))
    shown = ShownList("id", now(), "box", "1", "test", "a", "ann", "ann", "", ["x"], [True])
    write(store, "x")
    store.write(Writes(impressions=[Impression(shown, ListClick(1, "x", True, now(), "ann"))]))
    assert expiry.expire(store, now() - DAY, now()) == 0
    assert expiry.expire(store, now() + HOUR, now() + DAY) == 4
    with store.transaction() as db:
        left = {t.name: db.execute(t.select()).all() for t in schema.metadata.sorted_tables}
    assert left["citydesk_list_days"] and left["citydesk_ab_days"]
    assert "'ann'" not in repr(left)


def test_a_clock_that_was_behind_makes_no_click_old(store):
    write(store, "a")
    for days in (-365, *range(10)):
        expiry.expire_by_age(store, 90 * DAY, now() + days * DAY)
    assert names(store) == ["a"]


def test_a_click_waits_in_the_store_for_a_stated_time_within_a_stated_bound(store, monkeypatch):
    monkeypatch.setattr(expiry, "MOST_WAITING", 2)
    write(store, "known")
    write(store, "a", "b", "c", "d", waiting=True)
    (a, b), names_of = zip(*expiry.overdue(store, now()), strict=True)
    assert names_of == ("a", "b")
    expiry.settle(store, arrived=[a], never_came=[b])
    assert (names(store), expiry.overdue(store, now() + DAY)) == (["known", "a", "c", "d"], [])
    assert [name for _, name in expiry.overdue(store, now() + 3 * DAY)] == ["c", "d"]


def test_an_erased_id_leaves_the_write_ahead_log_when_a_backup_ends(tmp_path):
    def on_disk():
        return b"".join(file.read_bytes() for file in tmp_path.glob("store.db*"))

    with closing(Store(tmp_path / "store.db")) as store:
        store.write(Writes([StoredClick("reader-7-x", str(n), 1, {}) for n in range(50)]))
        with closing(sqlite3.connect(tmp_path / "store.db")) as backup:
            backup.execute("BEGIN")
            backup.execute("SELECT count(*) FROM citydesk_clicks").fetchall()
            store.write(Writes(erased=["reader-7-x"]))
            assert b"reader-7-x" in on_disk()
        store.scrub()
        assert b"reader-7-x" not in on_disk()


def test_no_statement_needs_a_recent_sqlite(tmp_path, monkeypatch):
    """RETURNING came with 3.35, and more than 999 parameters with 3.32."""
    monkeypatch.setattr(sqlite3.dbapi2, "sqlite_version_info", (3, 31, 1))
    statements, many = [], [str(n) for n in range(1_500)]

    def as_if_old(connection, cursor, statement, *_):
        cursor.connection.setlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER, 999)
        statements.append(statement)

    sa.event.listen(sa.Engine, "before_cursor_execute", as_if_old)
    try:
        with closing(Store(tmp_path / "store.db")) as store:
            write(store, *many, waiting=True)
            store.write(
                Writes(articles=[{"article_id": a} for a in many], withdrawn=many, erased=many)
            )
            expiry.settle(store, range(1_000), range(1_000, 1_400))
            assert expiry.expire(store, now(), now()) == 1_100
    finally:
        sa.event.remove(sa.Engine, "before_cursor_execute", as_if_old)
    assert statements
    assert not [statement for statement in statements if "RETURNING" in statement]


def test_a_full_disk_is_told_from_other_failures(tmp_path):
    with closing(Store(tmp_path / "store.db")) as store:
        with store.transaction() as db:
            db.exec_driver_sql("PRAGMA max_page_count=1")  # as many as it has now
        with pytest.raises(DiskFullError):
            write(store, *map(str, range(5_000)))
        write(store, "small")
        assert names(store) == ["small"]
