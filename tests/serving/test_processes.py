"""`citydesk serve` as a real process, on SQLite and on PostgreSQL, while things go wrong."""

import itertools
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import httpx
import pandas as pd
import psutil
import pytest
from projects import citydesk
from serving.newsroom import eventually, new_name, registry_of, served_copy
from serving.process import Server

from citydesk.data.tables import now
from citydesk.store.rows import StoredClick, Writes
from citydesk.store.store import Store

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def server(request, trained_project, tmp_path_factory):
    folder = tmp_path_factory.mktemp("served") / "project"
    url = None if request.param == "sqlite" else request.getfixturevalue("postgres").new_database()
    server = Server(served_copy(trained_project, folder, champion_seconds=0.1), url)
    try:
        server.start()
        yield server
    finally:
        server.kill()


@contextmanager
def load(site):
    """Readers who ask and click until the block ends. Gives what they were answered."""
    acknowledged, versions, failures, stop = [], set(), [], threading.Event()

    def read():
        for number in itertools.count():
            click = {"reader_id": f"private-{new_name()}", "article_id": f"story-{number % 20}"}
            try:
                versions.add(site.answer(reader_id=click["reader_id"])["model_version"])
                site.send_rows("clicks", click)
                acknowledged.append(click["reader_id"])
            except httpx.HTTPError as error:
                failures.append(error)
            if stop.wait(0.02):
                return

    with ThreadPoolExecutor() as pool:
        readers = [pool.submit(read) for _ in range(4)]
        try:
            eventually(lambda: len(acknowledged) > 40)
            yield acknowledged, versions, failures
        finally:
            stop.set()
        for reader in readers:
            reader.result()


class Removals:
    """A withdrawn article, an erased reader of the training log, and a reader who stays."""

    def __init__(self, server, row):
        site, click = server.site, pd.read_parquet(server.project.reader_log).iloc[row]
        self.erased, self.read = click["reader_id"], site.publish(article_id=click["article_id"])
        self.withdrawn, self.kept = site.publish(), new_name()
        site.send_rows("clicks", {"reader_id": self.kept, "article_id": self.read})
        assert site.offers(self.withdrawn)
        assert not site.offers(self.read, reader_id=self.erased)
        site.delete(f"/v1/articles/{self.withdrawn}").raise_for_status()
        site.delete(f"/v1/readers/{self.erased}").raise_for_status()

    def hold(self, site):
        return (
            not site.offers(self.withdrawn)
            and site.offers(self.read, reader_id=self.erased)
            and not site.offers(self.read, reader_id=self.kept)
        )


def test_a_kill_under_load_loses_nothing_that_was_acknowledged(server):
    removals = Removals(server, row=-1)
    with load(server.site) as (acknowledged, _, _):
        server.kill()
    server.start()
    with closing(Store(server.location)) as store:
        pages = store.clicks(0, store.position().head)
        assert set(acknowledged) <= {click.reader_id for page in pages for click in page}
    assert removals.hold(server.site)


def test_a_swap_under_load_fails_no_request_and_waits_for_a_model_that_loads(server):
    site, registry = server.site, registry_of(server.project)
    old, new = registry.version_of("champion"), registry.version_of("paper")
    removals, blocked = Removals(server, row=0), site.publish()
    server.project.editorial.write_text(f"block: {{articles: [{blocked}]}}")
    assert not site.offers(blocked)
    server.project.editorial.write_text("block: [")
    with registry.bundle(new) as bundle:
        (bundle / "manifest.json").rename(bundle / "aside")
    registry.set_alias("champion", new)
    eventually(lambda: site.problems() == {"champion", "editorial"})
    with load(site) as (_, versions, failures):
        assert versions == {old}
        (bundle / "aside").rename(bundle / "manifest.json")
        eventually(lambda: new in versions)
    assert failures == []
    assert removals.hold(site)
    assert not site.offers(blocked)
    server.project.editorial.write_text("{}")
    registry.set_alias("champion", old)
    eventually(lambda: site.answer()["model_version"] == old and not site.problems())
    assert removals.hold(site)


@contextmanager
def outage(server, request):
    if isinstance(server.location, str):
        postgres = request.getfixturevalue("postgres")
        postgres.crash()
        try:
            yield
        finally:
            postgres.start()
    else:
        with closing(sqlite3.connect(server.location)) as intruder:
            intruder.execute("BEGIN EXCLUSIVE")
            yield


def test_an_outage_refuses_writes_keeps_reads_and_heals(server, request):
    site, article = server.site, server.site.publish(locality="local")
    click = {"reader_id": f"private-{new_name()}", "article_id": article}
    with outage(server, request):
        assert site.post("/v1/clicks", json=[click]).status_code == 503
        assert site.offers(article, reader_id=click["reader_id"])
        assert "store" in site.problems()
    eventually(lambda: not site.problems())
    site.send_rows("clicks", click)
    assert not site.offers(article, reader_id=click["reader_id"])
    assert "The store cannot be used" in server.log.read_text()
    assert "private-" not in server.log.read_text() + site.get("/metrics").text


def test_it_follows_what_another_machine_writes(server):
    site, article, reader = server.site, server.site.publish(), new_name()
    with closing(Store(server.location)) as other:
        other.write(Writes(clicks=[StoredClick(reader, article, now(), {})]))
        eventually(lambda: not site.offers(article, reader_id=reader))
        other.write(Writes(erased=[reader]))
        eventually(lambda: site.offers(article, reader_id=reader))
        other.write(Writes(withdrawn=[article]))
        eventually(lambda: not site.offers(article))


def test_two_workers_share_their_writes_and_their_metrics(trained_project, tmp_path):
    server = Server(served_copy(trained_project, tmp_path / "project"), workers=2)
    server.variables["TMPDIR"] = str(tmp_path)
    try:
        server.start()
        site = server.site
        site.headers["Connection"] = "close"  # so that each call may reach either worker
        articles = [site.publish() for _ in range(20)]
        eventually(lambda: all(site.offers(article) for article in articles))
        for _ in range(5):
            assert 'citydesk_rows_total{kind="articles"} 20.0' in site.get("/metrics").text
        server.process.terminate()
        server.process.wait()
        assert "Traceback" not in server.log.read_text()
    finally:
        server.kill()


def test_a_run_trains_on_what_was_posted_and_the_service_takes_its_model(trained_project, tmp_path):
    server = Server(served_copy(trained_project, tmp_path / "project", champion_seconds=0.1))
    try:
        server.start()
        site, project, removals = server.site, server.project, Removals(server, row=0)
        old = site.answer()["model_version"]
        citydesk("run", cwd=project.root)
        trained_on = set(pd.read_parquet(project.clicks)["reader_id"])
        assert removals.kept in trained_on
        assert removals.erased not in trained_on | set(
            pd.read_parquet(project.reader_log)["reader_id"]
        )
        versions = registry_of(project).versions()
        new = [each.number for each in versions if "paper" not in each.aliases][-1]
        assert int(new) > int(old)
        citydesk("models", "promote", new, cwd=project.root)  # one click does not earn promotion
        eventually(lambda: site.answer()["model_version"] == new)
        assert removals.hold(site)
        citydesk("models", "rollback", cwd=project.root)
        eventually(lambda: site.answer()["model_version"] == old)
        assert removals.hold(site)
    finally:
        server.kill()


def test_every_worker_reports_a_failing_feed_and_a_full_disk(trained_project, tmp_path, web_site):
    feed = f"{web_site.url}/no-such-feed"
    server = Server(served_copy(trained_project, tmp_path / "project", feed=feed), workers=2)
    try:
        server.start()
        site = server.site
        site.headers["Connection"] = "close"  # so that each call may reach either worker
        for worker in psutil.Process(server.process.pid).children():
            worker.rlimit(psutil.RLIMIT_FSIZE, (1_000_000, 1_000_000))
        large = [{"article_id": str(n), "body": "x" * 100_000} for n in range(30)]
        assert site.post("/v1/articles", json=large).status_code == 503
        eventually(lambda: site.problems() == {"feed", "disk"})
        small = site.publish()
        eventually(lambda: site.offers(small))
        assert all(site.problems() == {"feed", "disk"} for _ in range(40))
    finally:
        server.kill()
