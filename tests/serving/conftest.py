import os
from contextlib import ExitStack, closing

import pytest
from serving.newsroom import served_copy
from serving.polled import polled_service
from serving.postgres import Postgres, find_programs

from citydesk.ingest import web
from citydesk.serving.polling import tasks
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


@pytest.fixture
def serve(trained_project, tmp_path, monkeypatch):
    """Starts a service with these settings, for which every page of its site is always due."""
    monkeypatch.setattr(tasks, "MIN_PAUSE", 0)
    monkeypatch.setattr(web, "RETRY_DELAYS", ())
    with ExitStack() as stack:

        def serve(**serving):
            project = served_copy(trained_project, tmp_path / "news", feed_seconds=1e-6, **serving)
            return stack.enter_context(polled_service(project))

        yield serve
