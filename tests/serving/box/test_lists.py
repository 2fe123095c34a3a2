"""Lists that are seen and clicked, from a browser and from the site's server."""

import base64
import random
import secrets

import pytest
from serving.live_site import stories_in
from serving.newsroom import new_name

from citydesk.data.tables import DAY, HOUR, now
from citydesk.serving.list_ids import ListIds, new_nonce
from citydesk.store import schema
from citydesk.store.rows import ShownList


@pytest.fixture
def box(site):
    """The name of a box that no other test has used."""
    site.project.editorial.write_text(f"boxes: {{{(name := new_name())}: {{length: 3}}}}")
    return name


def totals(site, box):
    """Views and clicks, by place."""
    return {row.place: (row.views, row.clicks) for row in site.rows(schema.list_days, box=box)}


def test_a_list_counts_once_however_often_it_is_sent(site, box):
    reader = site.reader()
    (drawn,) = reader.boxes("story-0", box)
    assert totals(site, box) == {}
    for _ in range(2):
        reader.see(drawn)
        reader.click(drawn, 2)
        reader.click(drawn, 3)
        reader.click(drawn, 4)
    assert totals(site, box) == {0: (1, 1), 1: (1, 0), 2: (1, 1), 3: (1, 0)}
    (row,) = site.rows(schema.lists, box=box)
    assert (row.version, row.page, row.reader_id) == ("starter", "story-0", None)
    clicked = site.rows(schema.list_clicks, list_id=row.list_id)
    assert [one.place for one in clicked] == [2, 3]
    assert [one.article_id for one in clicked] == row.articles[1:]
    assert len(row.articles) == len(stories_in(drawn))


def test_a_list_that_is_clicked_was_seen_unless_by_a_robot(site, box):
    for reader in (site.reader(), site.reader(User_Agent="Googlebot/2.1")):
        reader.click(reader.boxes("story-0", box)[0])
    assert totals(site, box)[0] == (1, 1)


def test_a_click_after_a_reload_is_kept_for_its_page_view_and_is_in_no_rate(site, box):
    reader = site.reader(consents=True)
    (drawn,) = reader.boxes("story-0", box, counts=False)
    for _ in range(2):
        reader.click(drawn, counts=False)
    assert totals(site, box) == {}
    (held,) = site.api.get(f"/v1/readers/{reader.reader_id}").json()["lists"]
    assert (held["page"], len(held["clicked"])) == ("story-0", 1)


def test_an_address_whose_clicks_have_run_out_adds_no_views_and_repeats_use_none(site, box):
    reader = site.reader()
    for _ in range(22):
        reader.see(drawn := reader.boxes("story-0", box, counts=False)[0])
        reader.click(drawn)
        reader.click(drawn)
    assert totals(site, box)[0] == (20, 20)


def test_the_site_s_server_reports_the_same(site, box):
    reader = new_name()
    answer = site.api.answer(reader_id=reader, box=box)
    list_id, story = answer["list_id"], answer["articles"][1]["article_id"]
    seen = [{"list_id": list_id}, {"list_id": list_id}, {"list_id": "made up"}]
    receipt = site.api.post("/v1/impressions", json=seen).raise_for_status().json()
    assert receipt == {"accepted": 2, "stored": 1, "repeated": 1, "dropped": 1, "not_found": 0}
    click = {"reader_id": reader, "article_id": story}
    site.api.send_rows("clicks", click)
    site.api.send_rows(
        "clicks",
        click | {"list_id": list_id, "reader_id": "another reader"},
        click | {"list_id": list_id, "article_id": "unlisted"},
        click | {"list_id": list_id[:-8]},
    )
    assert totals(site, box)[0] == (1, 0)
    for _ in range(2):  # though the reader has read that story before
        site.api.send_rows("clicks", click | {"list_id": list_id})
    assert totals(site, box) == {0: (1, 1), 1: (1, 0), 2: (1, 1), 3: (1, 0)}
    assert all(row.context == {} for row in site.rows(schema.clicks, reader_id=reader))


def test_a_reader_who_has_only_seen_a_list_can_be_shown_and_erased(site, box):
    answer = site.api.answer(reader_id=(reader := new_name()), box=box)
    site.api.send_rows("impressions", {"list_id": answer["list_id"]})
    assert [one["box"] for one in site.api.get(f"/v1/readers/{reader}").json()["lists"]] == [box]
    assert site.api.delete(f"/v1/readers/{reader}").status_code == 204
    assert site.api.send_rows("impressions", {"list_id": answer["list_id"]}) == 0
    assert not site.rows(schema.lists, box=box)
    assert totals(site, box)[0] == (1, 0)


def shown(age=0):
    time = now() - age
    return ShownList(new_nonce(time), time, "box", "7", "", "", "ann", "ann", "", ["é"], [True])


def test_an_id_shows_nothing_and_no_change_of_it_opens():
    ids, one, draw = ListIds(secrets.token_bytes(32), 90 * DAY), shown(), random.Random(0)
    sealed = ids.seal(one)
    assert ids.open(sealed) == one
    assert ListIds(secrets.token_bytes(32), 90 * DAY).open(sealed) is None
    whole = base64.urlsafe_b64decode(f"{sealed}==")
    assert b'"ann"' not in whole
    for place in range(len(whole)):
        changed = bytearray(whole)
        changed[place] ^= 1 << draw.randrange(8)
        assert ids.open(base64.urlsafe_b64encode(changed).decode()) is None
        assert ids.open(sealed[:place]) is None
    assert ids.open("ø" * 50) is None


@pytest.mark.parametrize(
    ("kept", "age", "opens"),
    [(90, 23, True), (90, 25, False), (0.25, 7, False), (90, -1, False)],
)
def test_an_id_expires_within_a_day_and_before_its_row(kept, age, opens):
    ids = ListIds(bytes(32), int(kept * DAY))
    assert bool(ids.open(ids.seal(shown(age * HOUR)))) == opens
