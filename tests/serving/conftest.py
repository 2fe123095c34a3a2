import os
from contextlib import closing

import pytest
from serving.postgres import Postgres, find_programs

from citydesk.store.store import Store

os.environ.pop("CITYDESK_TOKEN", None)  # the tests use the token that the service generates


@pytest.fixture(scope="session")
def postgres():
    if not (programs := find_programs()):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PostgreSQL is not installed")
    server = Postgres(programs)
    server.start()
    yield server
    server.remove()


@pytest.fixture(params=["sqlite", "postgresql"])
def location(request, tmp_path):
    if request.param == "sqlite":
        return tmp_path / "store.db"
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
def store(location):
    with closing(Store(location)) as store:
        yield store
