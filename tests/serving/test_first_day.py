"""From a feed and an empty store to a promoted champion, with no command but `serve`."""

import itertools

import pytest
from projects import citydesk
from serving.new_site import STORIES, next_story, publish_feed, visits
from serving.newsroom import eventually, registry_of
from serving.process import Server

from citydesk.project.folder import Project

pytestmark = pytest.mark.slow


def test_a_site_trains_itself_and_no_request_fails(tmp_path, web_site):
    citydesk("init", "news", "--articles", publish_feed(web_site), cwd=tmp_path)
    server = Server(project := Project(tmp_path / "news"))
    try:
        server.start()
        site, versions, visitors = server.site, [], itertools.count()
        assert site.listed(k=3) == STORIES[:3]
        assert not project.mlruns.exists()
        site.send_rows("clicks", *visits(1500))

        def is_trained():
            """Each call raises unless it succeeds."""
            reader = f"private-{next(visitors)}"
            versions.append(site.answer(reader_id=reader)["model_version"])
            site.send_rows("clicks", {"reader_id": "private-loyal", "article_id": STORIES[0]})
            assert site.problems() == set(), server.log.read_text() + project.run_log.read_text()
            return "Retraining has ended" in server.log.read_text() and versions[-1] != "starter"

        eventually(is_trained, seconds=3600, pause=0.5)
        champion = registry_of(project).get("champion")
        assert list(dict.fromkeys(versions)) == ["starter", champion.number]
        assert [site.listed(reading=story, k=1) for story in STORIES[:5]] == [
            [next_story(story)] for story in STORIES[:5]
        ]
        citydesk("models", "rollback", cwd=project.root)
        eventually(lambda: site.answer()["model_version"] == "starter", seconds=600)
        assert "private-" not in server.log.read_text() + project.run_log.read_text()
    finally:
        server.kill()
