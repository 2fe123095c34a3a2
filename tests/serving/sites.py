"""A project with a store and no model, and the accidents that can befall the store."""

import shutil
from contextlib import chdir, closing

from click.testing import CliRunner

from citydesk.backup import databases
from citydesk.cli import main
from citydesk.project.folder import Project
from citydesk.store import schema
from citydesk.store.project_store import ProjectStore
from citydesk.store.rows import StoredClick, Writes
from citydesk.store.store import Store


def bare_project(folder, store=None):
    folder.mkdir()
    (folder / "dvc.yaml").write_text("stages: {}  # citydesk.pipelines")
    (folder / "params.yaml").write_text(f"serving: {{store: {store or 'null'}}}")
    return Project(folder)


def command(folder, *words, fails=False):
    with chdir(folder):
        result = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
    assert bool(result.exit_code) == fails, result.output
    return result.output


def click(reader, article="a"):
    return StoredClick(reader, article, 1, {})


def post(project, **writes):
    with closing(ProjectStore(project)) as store:
        return store.write(Writes(**writes))


def readers(project):
    with closing(ProjectStore(project)) as store:
        return [one.reader_id for page in store.clicks(0, store.position().head) for one in page]


def withdrawn(project):
    with closing(ProjectStore(project)) as store:
        rows = store.withdrawals(0, store.position().head)
    return {row.article_id for row in rows if not row.lifted}


def execute(location, *statements):
    engine = schema.connect(location)
    with engine.begin() as db:
        for statement in statements:
            db.exec_driver_sql(statement)
    engine.dispose()


def replace_store(location, source):
    """As `mv` or `pg_restore` would."""
    if isinstance(location, str):
        return databases.import_store(source, location)
    for suffix in ("-wal", "-shm"):
        location.with_name(location.name + suffix).unlink(missing_ok=True)
    return shutil.move(shutil.copy(source, f"{source}.moved"), location)


def _another(location, older):
    with closing(Store(other := older.with_name("other.db"))) as store:
        store.write(Writes(clicks=[click(f"stranger-{n}") for n in range(50)]))
    replace_store(location, other)


def _each_table(statement):
    return lambda location, _: execute(location, *map(statement.format, schema.metadata.tables))


# Each takes the store's location, and an older copy of it.
ACCIDENTS = {
    "tables dropped": _each_table("DROP TABLE {}"),
    "tables emptied": _each_table("DELETE FROM {}"),
    "one table dropped": lambda location, _: execute(location, "DROP TABLE citydesk_erasures"),
    "one table emptied": lambda location, _: execute(location, "DELETE FROM citydesk_withdrawals"),
    "another store": _another,
    "older copy": replace_store,
}
FILE_ACCIDENTS = {
    "deleted": lambda file, _: file.unlink(),
    "zero bytes": lambda file, _: file.write_bytes(b""),
    "garbage": lambda file, _: file.write_bytes(b"garbage!" * 4096),
    "cut short": lambda file, _: file.write_bytes(file.read_bytes()[:8192]),
}
