"""The machine's clock jumps, and is put right."""

from contextlib import closing

import pytest
from serving.newsroom import Site, eventually, running, served_copy

import citydesk
from citydesk.data import tables
from citydesk.data.tables import DAY, HOUR, now, timestamp
from citydesk.serving.server import application
from citydesk.store.rows import StoredClick, Writes
from citydesk.store.store import Store


@pytest.fixture
def project(trained_project, tmp_path):
    return served_copy(trained_project, tmp_path / "project", champion_seconds=0.2)


@pytest.fixture
def set_ahead(monkeypatch):
    true = tables.time_ns
    return lambda ahead: monkeypatch.setattr(tables, "time_ns", lambda: true() + ahead * 1000)


@pytest.mark.slow
def test_one_click_from_three_days_ahead_lifts_no_embargo_and_stops_nothing(project, set_ahead):
    with running(application(project)) as port, Site(project, port) as site:
        story, embargoed = site.publish(), site.publish(published_at=str(timestamp(now() + HOUR)))
        set_ahead(3 * DAY)
        site.send_rows("clicks", {"reader_id": "early", "article_id": story})
        set_ahead(0)
        assert not site.offers(embargoed)
        site.send_rows("clicks", {"reader_id": "after", "article_id": story})
        eventually(lambda: site.offers(story, reader_id="early"))  # the model is built anew
        assert not site.offers(story, reader_id="after")
        assert not site.offers(embargoed)
        assert site.problems() == set()
    model = citydesk.load(project.bundles / "best")
    assert model.newest <= now()
    assert model.recommend(category=embargoed).empty


@pytest.mark.slow
def test_a_start_with_the_clock_a_year_ahead_deletes_nothing_and_says_so(project, set_ahead):
    clicks = [StoredClick("ann", "a1", now(), {}), StoredClick("ann", "new", now(), {}, True)]
    with closing(Store(project.store)) as store:
        position = store.write(Writes(clicks))
        set_ahead(365 * DAY)
        with running(application(project)) as port, Site(project, port) as site:
            eventually(lambda: site.problems() == {"clock"})
        assert list(store.clicks(0, position.head)) == [clicks]
