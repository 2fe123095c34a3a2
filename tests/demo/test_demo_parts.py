"""What needs no running demo. tests/browser/test_demo.py has the rest."""

import os
import signal
import socket
import subprocess
from collections import Counter
from itertools import islice

import feedparser
import numpy as np
import pytest
from projects import CITYDESK, citydesk
from serving.newsroom import registry_of
from starlette.applications import Starlette
from starlette.testclient import TestClient

from citydesk.data.tables import DAY, HOUR, microseconds, now
from citydesk.demo.newspaper import Newspaper
from citydesk.demo.readers import Audience
from citydesk.demo.site import Site
from citydesk.project.folder import Project
from citydesk.tracking.starter import version_to_serve


@pytest.fixture(scope="module")
def paper():
    return Newspaper("http://127.0.0.1:8080")


def test_a_busy_port_is_refused_before_anything_is_written(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        ended = citydesk("demo", "kept", "--port", port, cwd=tmp_path, check=False)
    assert ended.returncode == 1 and f"port {port}" in ended.stderr and "--port" in ended.stderr
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(("name", "why"), [(".", "is not empty"), ("articles.csv", "cannot be")])
def test_it_writes_over_nothing(tmp_path, name, why):
    (ours := tmp_path / "articles.csv").write_text("ours")
    ended = citydesk("demo", name, cwd=tmp_path, check=False)
    assert ended.returncode == 1 and why in ended.stderr
    assert list(tmp_path.iterdir()) == [ours] and ours.read_text() == "ours"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("kept", [[], ["kept"]])
def test_a_signal_during_the_start_leaves_only_a_named_folder(tmp_path, number, kept):
    options = {"cwd": tmp_path, "env": os.environ | {"TMPDIR": str(tmp_path)}, "text": True}
    with subprocess.Popen([*CITYDESK, "demo", *kept], stdout=subprocess.PIPE, **options) as demo:
        said, folders = demo.stdout.readline(), list(tmp_path.iterdir())
        demo.send_signal(number)
        assert demo.wait() == 0 and said.startswith("Starting") and len(folders) == 1
    assert [folder.name for folder in tmp_path.iterdir()] == kept


def test_the_past_ends_now_and_no_click_comes_before_its_story(paper):
    clicks = paper.past_clicks().merge(paper.table, on="article_id")
    times = microseconds(clicks["time"])
    assert now() - HOUR < times.max() < now() and times.min() < now() - 4 * DAY
    assert (clicks["published_at"] < clicks["time"]).all()


def test_a_story_is_on_the_site_and_in_the_feed_from_its_time_on(paper, tmp_path, monkeypatch):
    site = TestClient(Starlette(routes=Site(paper, Project(tmp_path)).routes()), paper.address)
    story, moment = paper.stories[500], paper.articles.published[500]
    for clock, is_out in ((moment - 1, False), (moment + 1, True)):
        monkeypatch.setattr(paper, "clock", lambda clock=clock: clock)
        page, feed = site.get(story["url"]), feedparser.parse(site.get("/feed").content)
        assert page.status_code == (200 if is_out else 404) and "Made up." in page.text
        assert (feed.entries[0].link == story["url"]) == is_out and not feed.bozo
    assert f'<link rel="canonical" href="{story["url"]}">' in page.text


def test_readers_open_only_what_is_published(paper):
    visits = list(islice(Audience(paper, [], seed=0).visits(), 250))
    assert max(max(visit.articles) for visit in visits) < len(paper.published())
    assert len({visit.reader for visit in visits}) > 200


def test_readers_click_by_taste_and_by_place_and_never_on_what_they_have_read(paper):
    audience, rng = Audience(paper, [], seed=0), np.random.default_rng(0)
    places, tastes = Counter(), Counter()
    for reader in range(4000):
        shown = rng.choice(400, 4, replace=False)
        places[place := audience.place_clicked(reader, shown, read=shown[2:3])] += 1
        liking = paper.readers.preference(np.array(reader), shown, paper.articles)
        if place:
            tastes[(liking < liking[place - 1]).sum()] += 1
    assert places[0] > 3 * places[1] and places[1] > places[2] > places[4] > places[3] == 0
    assert tastes[3] > 5 * tastes[0]


@pytest.mark.parametrize("made_up", [True, False])
@pytest.mark.slow
def test_a_model_of_made_up_readers_serves_no_real_site(own_project, made_up):
    own_project.params_file.write_text(f"data: {{clicks: clicks.csv, made_up: {made_up}}}")
    assert version_to_serve(own_project, registry_of(own_project)).isdecimal() == made_up
    assert own_project.has_run == made_up
