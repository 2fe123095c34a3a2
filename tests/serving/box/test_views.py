"""What a page view gets, and what it leaves in the store."""

import pytest
from serving.live_site import stories_in
from serving.new_site import STORIES, new_project
from serving.newsroom import eventually, new_name
from serving.polled import polled_service

from citydesk.data.tables import now
from citydesk.store import schema
from citydesk.store.errors import StoreError
from citydesk.store.rows import StoredClick

GOOGLEBOT = "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)"


def stored_by(site, action):
    before = len(site.rows(schema.clicks))
    action()
    return site.rows(schema.clicks)[before:]


def test_the_default_box_needs_no_set_up(site):
    box = site.reader().open("story-0", before="story-1")
    assert (box["heading"], box["layout"], box["arm"]) == ("Read next", "list", None)
    assert len(set(stories_in(box)) - {"story-0", "story-1"}) == 4
    first = box["articles"][0]
    assert first["url"] == f"{site.web.url}/news/{stories_in(box)[0]}"
    assert set(first) == {"title", "url", "image", "category", "published_at"}


def test_a_view_with_no_id_has_the_story_before_as_its_history(site):
    before, view = stored_by(site, lambda: site.reader().open("story-3", before="story-2"))
    assert (before.article_id, before.history_only) == ("story-2", True)
    assert (view.article_id, view.history_only) == ("story-3", None)
    assert before.reader_id == view.reader_id and before.time < view.time
    assert view.context == {"device": "desktop", "referrer": site.web.host}
    assert before.context == {"device": "desktop"}


def test_of_another_site_only_the_name_is_kept(site):
    referrer = "https://www.search.example/?q=my+name"
    reader = site.reader(cf_region="Trondelag")
    (view,) = stored_by(site, lambda: reader.open("story-3", referrer=referrer))
    assert view.context == {
        "device": "desktop",
        "referrer": "search.example",
        "region": "Trondelag",
    }


@pytest.mark.parametrize(
    ("headers", "message"),
    [
        ({"User_Agent": GOOGLEBOT}, {}),
        ({"User_Agent": ""}, {}),
        ({"Sec_Purpose": "prefetch;prerender"}, {}),
        ({}, {"counts": False}),
        ({}, {"before": "story-4"}),  # its second page
        ({}, {"url": "https://elsewhere.example/news/a-story-of-theirs"}),
        ({}, {"url": "a-bare-id"}),
    ],
)
def test_what_does_not_count_still_gets_a_list(site, headers, message):
    boxes = []
    assert not stored_by(
        site, lambda: boxes.append(site.reader(**headers).open("story-4", **message))
    )
    assert len(boxes[0]["articles"]) == 4


def test_a_section_page_is_no_click_and_a_new_story_waits(site):
    reader, name = site.reader(), f"harbour-dredging-begins-{new_name()[:6]}"
    assert not stored_by(site, lambda: reader.open("", url=f"{site.web.url}/sport/"))
    assert not stored_by(site, lambda: reader.open(f"{name}%00-today"))
    (view,) = stored_by(site, lambda: reader.open(name))
    assert view.waiting and view.article_id.endswith(name)


def test_consent_gives_a_history_which_its_withdrawal_erases(site):
    reader, stranger = site.reader(consents=True), site.reader(consents=True)
    read = stories_in(reader.open("story-9"))
    for story in read:
        box = reader.open(story)
    reader.click(box)
    assert not set(stories_in(reader.open("story-9"))) & set(read)
    held = site.api.get(f"/v1/readers/{reader.reader_id}").json()
    assert [click["article_id"] for click in held["clicks"]] == ["story-9", *read]
    assert [one["clicked"] for one in held["lists"]] == [stories_in(box)[:1]]
    erasures = len(site.rows(schema.erasures))
    for one in (stranger, reader):
        assert one.send("forget", reader=one.id).status_code == 202
    eventually(lambda: site.api.get(f"/v1/readers/{reader.reader_id}").status_code == 404)
    reader.click(box, 2)
    for table in (schema.clicks, schema.lists, schema.list_clicks):
        assert not site.rows(table, reader_id=reader.reader_id)
    assert len(site.rows(schema.erasures)) == erasures + 1


def test_global_privacy_control_overrules_an_id(site):
    reader = site.reader(consents=True, Sec_GPC="1")
    (view,) = stored_by(site, lambda: reader.open("story-5"))
    assert reader.id not in view.reader_id


def test_a_browser_cannot_ask_as_a_reader_of_the_site_s_server(site):
    subscriber = site.reader(consents=True)
    site.project.editorial.write_text("boxes: {default: {ranker: newest}}")
    usual = stories_in(subscriber.open("story-7", counts=False))
    site.api.send_rows(
        "clicks", *({"reader_id": subscriber.id, "url": subscriber.url(a)} for a in usual)
    )
    assert stories_in(subscriber.open("story-7", counts=False)) == usual
    assert subscriber.send("view", url="/", reader="subscriber-7").status_code == 422


def test_named_boxes_have_their_own_filters_and_repeat_no_story(site):
    section = new_name()
    for number, locality in enumerate(["local", "local", "local", "local", "nonlocal"]):
        site.api.publish(
            article_id=f"{section}-{number}",
            title=new_name(),
            url=f"{site.web.url}/news/{section}-{number}",
            category=section,
            locality=locality,
            paywalled=number == 1,
        )
    site.project.editorial.write_text(f"""
        block: {{articles: [{section}-0]}}
        boxes:
          near: {{heading: "<Near>", length: 3, layout: grid, ranker: newest,
                  category: {section}, locality: Local, paywalled: false}}
          section: {{category: {section}}}
    """)
    reader = site.reader()
    near, missing, rest = reader.boxes("story-0", "near", "mistyped", "section")
    assert (near["heading"], near["layout"], missing) == ("<Near>", "grid", None)
    assert set(stories_in(near)) == {f"{section}-2", f"{section}-3"}
    assert set(stories_in(rest)) == {f"{section}-1", f"{section}-4"}
    (later,) = reader.boxes("story-0", "section", shown=[rest["list_id"]])
    assert set(stories_in(later)) == set(stories_in(near))
    answer = site.api.answer(box="near")
    assert {a["article_id"] for a in answer["articles"]} == set(stories_in(near))
    assert answer["model_version"] == "newest"
    assert len(site.api.listed(box="near", paywalled=True, k=9)) == 3
    refused = site.api.get("/v1/recommendations?box=mistyped")
    assert refused.status_code == 422 and "default, near, section" in refused.text


def test_a_story_that_cannot_be_linked_takes_no_place(site):
    section = new_name()
    links = {"javascript:alert(1)": "Title", "": "Title", "/news/untitled-one": "", "/a-b": "Title"}
    for url, title in links.items():
        site.api.publish(category=section, url=url, title=title)
    site.project.editorial.write_text(f"boxes: {{default: {{category: {section}}}}}")
    assert [a["url"] for a in site.reader().open("story-0")["articles"]] == ["/a-b"]


def test_the_champion_stands_in_for_a_ranker_that_does_not_load(site):
    site.project.editorial.write_text("boxes: {default: {ranker: most-read}}")
    assert len(site.reader().open("story-0")["articles"]) == 4
    assert site.api.answer()["model_version"] == "starter"
    eventually(lambda: "boxes" in site.api.problems())


@pytest.mark.slow
def test_views_wait_out_a_locked_store_but_a_row_that_it_refuses_goes(postgres, tmp_path):
    project = new_project(tmp_path, "-S", f"serving.store={postgres.new_database()}")
    with polled_service(project) as polled:
        service = polled.service
        service.write_soon([StoredClick("ann", "no\0text", 1, {})])
        with pytest.raises(StoreError):
            polled.write()
        with service.store.transaction() as db:
            db.execute(schema.state.select().with_for_update())
            service.write_soon([StoredClick("bo", STORIES[0], now(), {})])
            with pytest.raises(StoreError):
                polled.write()
        polled.write()
        assert [c.reader_id for page in service.store.clicks(0, 9) for c in page] == ["bo"]
