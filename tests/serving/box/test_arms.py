"""Who answers during a test, in a browser and for the site's server."""

from collections import Counter
from contextlib import closing, contextmanager

import pytest
from serving.live_site import stories_in
from serving.newsroom import new_name

from citydesk.data.tables import now
from citydesk.errors import CitydeskError
from citydesk.evaluation.ab.design import ALL_BOXES, ABTest
from citydesk.store import schema
from citydesk.store.ab_tests import start_test, stop_test
from citydesk.store.project_store import ProjectStore


def design(*arms, box=ALL_BOXES, shares=None):
    return ABTest(new_name(), box, list(arms), shares or [1 / len(arms)] * len(arms), 1000, now())


@contextmanager
def running(site, test):
    with closing(ProjectStore(site.project)) as store:
        start_test(store, test)
        try:
            site.settle()
            yield store
        finally:
            stop_test(store, test.name)
            site.settle()


def in_arm(site, arm, **options):
    while (box := (reader := site.reader(**options)).open("story-0", counts=False))["arm"] != arm:
        pass
    return reader, box


def test_arms_fit_their_shares_and_are_unrelated_between_tests():
    one = design("a", "b", "c", shares=[0.7, 0.2, 0.1])._replace(name="one")
    other = design("x", "y")._replace(name="other")
    drawn = Counter((one.arm_of(str(n), b"k"), other.arm_of(str(n), b"k")) for n in range(20_000))
    for arm, share in zip(one.arms, one.shares, strict=True):
        for second in other.arms:
            assert drawn[arm, second] / 20_000 == pytest.approx(share / 2, abs=0.012)


def test_a_reader_keeps_their_arm_and_a_page_s_boxes_share_one(site):
    site.project.editorial.write_text("{block: {articles: [story-1]}, boxes: {second: {}}}")
    with running(site, design("most_read", "newest")):
        for arm in ("most_read", "newest"):
            reader, _ = in_arm(site, arm, consents=True)
            boxes = [reader.open("story-2", counts=False) for _ in range(5)]
            assert {box["arm"] for box in boxes} == {arm}
            assert "story-1" not in stories_in(boxes[0])
        for _ in range(8):
            first, second = site.reader().boxes("story-0", "default", "second", counts=False)
            (later,) = site.reader().boxes("story-0", "second", shown=[first["list_id"]])
            assert first["arm"] == second["arm"] == later["arm"]
        answers = [site.api.answer() for _ in range(40)]
        assert {(a["arm"], a["model_version"]) for a in answers} == {
            ("most_read", "most_read"),
            ("newest", "newest"),
        }
        assert site.api.answer(ranker="trending")["arm"] is None
    assert site.api.answer()["arm"] is None


def test_one_address_with_no_id_adds_little_to_a_test(site):
    with running(site, test := design("most_read", "newest")):
        clicking, looking = site.reader(), site.reader()
        for _ in range(6):
            clicking.see(box := clicking.open("story-0", counts=False))
            clicking.click(box)
        for _ in range(55):
            looking.see(looking.open("story-0", counts=False))
        units = site.rows(schema.ab_units, test=test.name)
    assert (len(units), sum(unit.clicks for unit in units)) == (3 + 50, 3)
    assert len(site.rows(schema.lists, test=test.name)) == 6 + 55


def test_a_box_takes_one_test_at_a_time(site):
    site.project.editorial.write_text("boxes: {second: {}}")
    with running(site, design("most_read", "newest", box="second")) as store:
        for box in ("second", ALL_BOXES):
            with pytest.raises(CitydeskError, match="one test at a time"):
                start_test(store, design("most_read", "newest", box=box))
        assert site.api.answer()["arm"] is None
        assert site.api.answer(box="second")["arm"]


def test_the_site_s_own_box_is_measured_alike_and_takes_no_part_on_v1(site):
    site.project.editorial.write_text("boxes: {default: {own: .related}}")
    assert site.reader().open("story-0", counts=False)["own"] is None
    with running(site, test := design("own", "newest")):
        _, ours = in_arm(site, "newest")
        assert (ours["is_own"], ours["own"], len(ours["articles"])) == (False, ".related", 4)
        reader, own = in_arm(site, "own")
        assert (own["is_own"], own["own"], own["articles"]) == (True, ".related", [])
        reader.click(own, 0, url=reader.url("story-3"))
        reader.see(in_arm(site, "own")[1], empty=True)
        assert all(site.api.answer()["arm"] is None for _ in range(10))
        units = site.rows(schema.ab_units, test=test.name)
    assert sorted((u.arm, u.views, u.clicks, u.empty) for u in units) == [
        ("own", 1, 0, 1),
        ("own", 1, 1, 0),
    ]
