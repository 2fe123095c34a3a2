"""From the box's traffic alone, in which no reader has an id, to a promoted champion."""

import numpy as np
import pytest
from serving.live_site import BEHIND_A_PROXY, live_site, stories_in
from serving.new_site import STORIES, next_story
from serving.newsroom import eventually, registry_of

from citydesk.data.tables import HOUR, SECOND, now
from citydesk.serving import retraining
from citydesk.store.live_model import LiveModel

pytestmark = pytest.mark.slow


def visit(reader, story, follows_box):
    """Lands on a story, and goes on by `next_story`, or by the box."""
    reader.boxes(story)
    box = reader.boxes(then := next_story(story), *["default"] * follows_box, before=story)
    if follows_box:
        reader.click(box[0])
    reader.boxes(stories_in(box[0])[0] if follows_box else next_story(then), before=then)


def test_the_service_trains_itself_and_its_box_recovers_a_planted_sequence(tmp_path, monkeypatch):
    with live_site(tmp_path, *BEHIND_A_PROXY, "-S", "serving.retrain=true") as site:
        with monkeypatch.context() as until_all_have_come:
            times = iter(range(now() - 40 * HOUR, now(), 36 * SECOND))
            until_all_have_come.setattr(LiveModel, "present", lambda _: next(times))
            until_all_have_come.setattr(retraining, "FEWEST_AGAINST_STARTER", 10**9)
            for number, story in enumerate(np.random.default_rng(0).choice(STORIES, 1200)):
                visit(site.reader(), str(story), follows_box=number % 20 == 0)
            site.settle()

        def is_promoted():
            assert site.api.problems() == set(), site.project.run_log.read_text()
            return site.project.registration.exists() and site.project.report.exists()

        eventually(is_promoted, seconds=3600, pause=1)
        champion = registry_of(site.project).get("champion").number
        eventually(lambda: site.api.answer()["model_version"] == champion != "starter", 600, 1)
        served = site.project.last_ingest()["store"]
        assert (served["clicks"], served["clicks_from_boxes"]) == (3600, 60)
        firsts = [stories_in(site.reader().open(story, counts=False))[0] for story in STORIES]
        assert np.mean(np.array(firsts) == list(map(next_story, STORIES))) >= 0.9
