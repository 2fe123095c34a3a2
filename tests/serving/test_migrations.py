"""Opening a store creates or upgrades its tables, on SQLite and on PostgreSQL."""

import shutil
import signal
import subprocess
import sys
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from projects import call

from citydesk.errors import CitydeskError
from citydesk.store import schema, upgrade
from citydesk.store.errors import StoreError
from citydesk.store.rows import StoredClick, Writes
from citydesk.store.store import Store

MIGRATIONS = Path(upgrade.__file__).with_name("migrations")
NEXT = schema.VERSION + 1

# What citydesk 0.1.0 created. It never changes.
RELEASED = """
CREATE TABLE citydesk_state (
    version INTEGER NOT NULL, identity TEXT NOT NULL, head BIGINT NOT NULL, edited BIGINT NOT NULL);
CREATE TABLE citydesk_clicks (
    number {row_id} NOT NULL, reader_id TEXT NOT NULL, article_id TEXT NOT NULL,
    time BIGINT NOT NULL, context JSON NOT NULL, received BIGINT NOT NULL,
    PRIMARY KEY (number), UNIQUE (reader_id, article_id));
CREATE TABLE citydesk_articles (
    article_id TEXT NOT NULL, number BIGINT NOT NULL, category TEXT, subcategory TEXT,
    locality TEXT, title TEXT, subtitle TEXT, body TEXT, url TEXT, tags TEXT,
    published_at BIGINT, label TEXT, PRIMARY KEY (article_id));
CREATE TABLE citydesk_withdrawals (
    article_id TEXT NOT NULL, number BIGINT NOT NULL, PRIMARY KEY (article_id));
CREATE TABLE citydesk_erasures (digest TEXT NOT NULL, number BIGINT NOT NULL, PRIMARY KEY (digest));
CREATE INDEX ix_citydesk_articles_number ON citydesk_articles (number);
CREATE INDEX ix_citydesk_withdrawals_number ON citydesk_withdrawals (number);
CREATE INDEX ix_citydesk_erasures_number ON citydesk_erasures (number);
INSERT INTO citydesk_state VALUES (1, 'released', 2, 2);
INSERT INTO citydesk_clicks VALUES (1, 'ann', 'a1', 10, '{{"region": "north"}}', 11);
INSERT INTO citydesk_articles (article_id, number, title) VALUES ('a1', 2, 'Bridge reopens');
INSERT INTO citydesk_withdrawals VALUES ('a2', 2);
INSERT INTO citydesk_erasures VALUES ('0123abcd', 2)
"""
RELEASED_ROWS = (
    "released",
    [StoredClick("ann", "a1", 10, {"region": "north"})],
    [("a1", "Bridge reopens")],
    ["a2"],
    {"0123abcd"},
)
# The batch rebuilds the table on SQLite, and a second run of this revision would fail.
REVISION = """
import os, signal, time
import sqlalchemy as sa
from alembic import op

revision, down_revision = "{next}", "{current}"

def upgrade():
    op.create_table("citydesk_added", sa.Column("name", sa.Text))
    with op.batch_alter_table("citydesk_clicks") as clicks:
        clicks.add_column(sa.Column("added", sa.Text, nullable=False, server_default="old"))
        clicks.alter_column("received", nullable=True)
    op.execute("UPDATE citydesk_clicks SET added = 'changed'")
    {last_step}
"""
OPEN = """
import sys
from citydesk.store import schema, upgrade
from citydesk.store.store import Store

upgrade.MIGRATIONS, schema.VERSION = sys.argv[2], schema.VERSION + 1
print(Store(sys.argv[1]).identity)
"""


@contextmanager
def database(location):
    engine = schema.connect(location)
    with engine.begin() as db:
        yield db
    engine.dispose()


def contents(location):
    """Every table, with its columns and its rows."""
    with database(location) as db:
        tables = sa.MetaData()
        tables.reflect(db)
        return {n: db.execute(t.select()).mappings().all() for n, t in tables.tables.items()}


def rows(location):
    with closing(Store(location)) as store:
        head = store.position().head
        clicks = [click for page in store.clicks(0, head) for click in page]
        withdrawn, erased = [one.article_id for one in store.withdrawals(0, head)], store.erasures()
        articles = [article for one in store.article_changes(0, head) for article in one.articles]
        titles = [(article["article_id"], article.get("title")) for article in articles]
        assert titles == [(article["article_id"], article["title"]) for article in store.articles()]
    return store.identity, clicks, titles, withdrawn, erased


@pytest.fixture
def released(location):
    with database(location) as db:
        row_id = "INTEGER" if db.engine.name == "sqlite" else "BIGINT"
        for statement in RELEASED.format(row_id=row_id).split(";"):
            db.exec_driver_sql(statement)
    return location


@pytest.fixture(params=["released", "new"])
def filled(request, location):
    if request.param == "released":
        return request.getfixturevalue("released")
    with closing(Store(location)) as store:
        clicks, articles = [StoredClick("ann", "a1", 10, {})], [{"article_id": "a1"}]
        store.write(Writes(clicks, articles, withdrawn=["a2"], erased=["bob"]))
    return location


def with_a_further_revision(tmp_path, last_step=""):
    folder = shutil.copytree(MIGRATIONS, tmp_path / "migrations")
    revision = REVISION.format(next=NEXT, current=NEXT - 1, last_step=last_step)
    (folder / "versions/further.py").write_text(revision)
    return str(folder)


@contextmanager
def newer_citydesk(migrations):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(upgrade, "MIGRATIONS", migrations)
        patch.setattr(schema, "VERSION", NEXT)
        yield


def open_in_a_process(location, migrations):
    url = location if isinstance(location, str) else f"sqlite:///{location}"
    command = [sys.executable, "-c", OPEN, url, migrations]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def test_the_schema_s_version_is_the_newest_revision():
    assert ScriptDirectory(MIGRATIONS).get_heads() == [str(schema.VERSION)]


def test_the_tables_are_those_of_the_metadata(filled):
    """If this fails for a released store, a change to schema.py lacks its revision."""
    Store(filled).close()
    with database(filled) as db:
        context = MigrationContext.configure(db, opts={"version_table": "citydesk_revision"})
        assert compare_metadata(context, schema.metadata) == []


def test_a_released_store_keeps_all_its_rows(released):
    assert rows(released) == RELEASED_ROWS


def test_a_further_revision_upgrades_a_filled_store_and_older_code_then_refuses_it(
    filled, tmp_path
):
    before = rows(filled)
    with newer_citydesk(with_a_further_revision(tmp_path)):
        assert rows(filled) == before
    after = contents(filled)
    assert [click["added"] for click in after["citydesk_clicks"]] == ["changed"]
    assert after["citydesk_revision"] == [{"version_num": str(NEXT)}]
    assert after["citydesk_state"][0]["version"] == NEXT  # all that 0.1.0 looks at
    with pytest.raises(CitydeskError, match=f"schema version {NEXT}.*newer citydesk"):
        Store(filled)
    assert contents(filled) == after


def test_a_failing_revision_leaves_the_store_untouched(filled, tmp_path):
    before = contents(filled)
    migrations = with_a_further_revision(tmp_path, "op.execute('DROP TABLE missing')")
    with newer_citydesk(migrations), pytest.raises(StoreError, match="missing"):
        Store(filled)
    assert contents(filled) == before


def test_a_kill_during_a_revision_leaves_the_store_untouched(released, tmp_path):
    before = contents(released)
    migrations = with_a_further_revision(tmp_path, "os.kill(os.getpid(), signal.SIGKILL)")
    with open_in_a_process(released, migrations) as process:
        assert process.wait() == -signal.SIGKILL
    assert contents(released) == before
    with newer_citydesk(with_a_further_revision(tmp_path / "again")):
        assert rows(released) == RELEASED_ROWS


@pytest.mark.slow
def test_workers_wait_for_the_one_that_upgrades_for_longer_than_a_write_would(released, tmp_path):
    migrations = with_a_further_revision(tmp_path, "time.sleep(5)")
    workers = [open_in_a_process(released, migrations) for _ in range(3)]
    assert [worker.communicate()[0] for worker in workers] == ["released\n"] * 3
    assert contents(released)["citydesk_revision"] == [{"version_num": str(NEXT)}]


def test_workers_that_start_together_create_one_store(location):
    together = threading.Barrier(6)

    def identity(_):
        together.wait()
        with closing(Store(location)) as store:
            return store.identity

    with ThreadPoolExecutor(6) as pool:
        assert len(set(pool.map(identity, range(6)))) == 1
    assert len(contents(location)["citydesk_state"]) == 1


def test_a_store_that_is_up_to_date_opens_while_others_hold_the_locks(store, location, monkeypatch):
    monkeypatch.setattr("citydesk.store.store.OPEN_SECONDS", 0)
    with database(location) as db:
        db.exec_driver_sql(schema.DIALECTS[db.engine.name].lock_schema)
        db.execute(schema.state.update().values(head=0))
        assert rows(location)[0] == store.identity


def test_a_lock_that_is_never_released_ends_in_an_error(location, monkeypatch):
    monkeypatch.setattr("citydesk.store.store.OPEN_SECONDS", 0)
    with database(location) as db:
        db.exec_driver_sql(schema.DIALECTS[db.engine.name].lock_schema)
        with pytest.raises(StoreError, match="lock"):
            Store(location)


def test_mlflow_may_share_the_database_and_the_backup_s_pattern_covers_every_table(location):
    with database(location) as db:
        db.exec_driver_sql("CREATE TABLE alembic_version (version_num TEXT)")
        db.exec_driver_sql("INSERT INTO alembic_version VALUES ('mlflow')")
    Store(location).close()
    others = {n: kept for n, kept in contents(location).items() if not n.startswith("citydesk_")}
    assert others == {"alembic_version": [{"version_num": "mlflow"}]}


def test_the_wheel_holds_the_migrations(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    call(build, cwd=Path(__file__).parents[2])
    (wheel,) = tmp_path.glob("*.whl")
    folder = zipfile.Path(wheel, "citydesk/store/migrations/")
    assert (folder / "env.py").exists()
    revisions = {file.name for file in MIGRATIONS.glob("versions/*.py")}
    assert {file.name for file in (folder / "versions").iterdir()} == revisions
