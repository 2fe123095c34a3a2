"""The page Now against the boxes that readers get."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta
from random import Random
from zoneinfo import ZoneInfo

import pytest
from serving.editor import Editor, logged_in, text_of
from serving.live_site import BEHIND_A_PROXY, live_site, stories_in
from serving.new_site import ago
from serving.newsroom import eventually
from serving.process import Server

import citydesk
from citydesk.serving.desk import stories
from citydesk.store import schema
from citydesk.store.editorial_changes import add_change, read_changes, undo_change
from citydesk.store.store import Store

ZONE = ZoneInfo("Asia/Kathmandu")


@pytest.fixture(scope="module")
def shared_site(tmp_path_factory):
    options = *BEHIND_A_PROXY, "-S", f"data.timezone={ZONE}"
    with live_site(tmp_path_factory.mktemp("now"), *options) as site:
        yield site


@pytest.fixture
def site(shared_site):
    yield shared_site
    shared_site.project.editorial.write_text("{}")
    editor = logged_in(shared_site.project, shared_site.api.base_url)
    while "Undo " in text_of((page := editor.page("/changes")).find(".//main")):
        editor.press(page, "Undo")


@pytest.fixture
def editor(site):
    return logged_in(site.project, site.api.base_url)


def listed(page, section="box-default"):
    links = page.xpath(f'//section[@id="{section}"]//span[@class="headline"]/a/@href')
    return [link.rpartition("/")[2] for link in links]


def said(page):
    return text_of(page.xpath('//*[@role="status" or @role="alert"]')[0])


def box(site, under="none"):
    return stories_in(site.reader().open(under, counts=False))


def on_the_clock(**ahead):
    return f"{datetime.now(ZONE) + timedelta(**ahead):%Y-%m-%dT%H:%M:%S}"


def post(site, name, title, **columns):
    row = {"title": title, "url": f"{site.web.url}/news/{name}", "published_at": ago(500)}
    site.api.send_rows("articles", {"article_id": name} | row | columns)


def test_a_site_with_no_clicks_shows_its_newest_and_looking_counts_nothing(site, editor):
    page = editor.page()
    assert listed(page) == box(site) == [f"story-{number}" for number in range(4)]
    assert "Why: It is new." in text_of(page)
    assert site.rows(schema.clicks) == site.rows(schema.lists) == []


def test_each_box_is_what_a_reader_gets_and_says_why(site, editor):
    post(site, "ferry", "Ferry stays in Trondheim harbour another week")
    for _ in range(3):
        site.reader().open("story-40")
    site.settle()
    site.project.editorial.write_text("boxes: {short: {length: 2, ranker: newest}}")
    page = editor.page(under="story-0")
    assert listed(page) == box(site, "story-0")
    assert listed(page, "box-short") == ["story-1", "story-2"]
    whys = dict(zip(listed(page), map(text_of, page.find_class("why")), strict=False))
    assert "being read" in whys["story-40"] and "is like" not in whys["story-40"]
    assert "is like" in whys["ferry"] and "being read" not in whys["ferry"]


def test_a_story_is_found_by_its_words_or_its_address(site, editor, monkeypatch):
    monkeypatch.setattr(stories, "AT_A_TIME", 7)
    post(site, "street", "Mayor’s plan for Große Straße på Møre")
    for query in ("mayor's PLAN", "grosse pa\u030a", f" {site.web.url}/news/street?utm_source=x "):
        assert listed(editor.page(find=query), "found") == ["street"], query
    newest = [f"story-{number}" for number in range(1, stories.MOST_FOUND + 1)]
    assert listed(editor.page(find="headline"), "found") == newest
    for query in ("mayor ferry", "%", "\0", "http://["):
        assert "Nothing found" in text_of(editor.page(find=query))


def test_a_pin_holds_until_its_time_on_the_newsroom_s_clock(site, editor):
    found = editor.page(find="story-55")
    page = editor.press(found, "Pin it", place=2, until=on_the_clock(hours=1))
    assert listed(page)[1] == box(site)[1] == "story-55" and "An editor pinned it" in text_of(page)
    assert "story-55" not in listed(editor.press(page, "Unpin")) + box(site)
    (row,) = site.rows(schema.editorial_changes, subject="story-55")
    ahead = datetime.fromisoformat(row.value["until"]) - datetime.now(UTC)
    assert timedelta(minutes=55) < ahead < timedelta(hours=1) and row.time < row.undone


@pytest.mark.slow
def test_a_pin_runs_out(site, editor):
    page = editor.press(editor.page(find="story-55"), "Pin it", until=on_the_clock(seconds=8))
    assert said(page).startswith("Pinned")
    eventually(lambda: "story-55" not in box(site))
    assert "Unpin" not in text_of(editor.page())


@pytest.mark.parametrize(
    "fields",
    [{"until": "2001-01-01T10:00"}, {"until": "9999-12-31T23:59"}, {"until": "0001-01-01T00:00"},
     {"until": "soon"}, {"until": ""}, {"place": 0}, {"place": "x"}, {"story": "no such story"}],
)  # fmt: skip
def test_a_wrong_pin_says_why_and_changes_nothing(site, editor, fields):
    page = editor.press(editor.page(find="story-55"), "Pin it", **fields)
    assert page.find_class("problem") and listed(page, "found") == ["story-55"]
    assert site.rows(schema.editorial_changes, undone=None) == []


def test_a_block_holds_everywhere_beats_a_pin_and_can_be_lifted(site, editor):
    first = box(site)[0]
    stale = editor.page(find=first)
    editor.press(stale, "Pin it")
    page = editor.press(stale, "Block")
    assert first not in listed(page) + box(site) + site.api.listed(k=100)
    assert "is blocked" in said(editor.press(stale, "Pin it"))
    assert listed(editor.press(page, "Unblock"))[0] == box(site)[0] == first
    assert "no longer in force" in said(editor.press(page, "Unblock"))


@pytest.mark.slow
def test_python_follows_the_desk_too(site, editor, monkeypatch):
    editor.press(editor.page(find="story-1"), "Block")
    editor.press(editor.page(find="story-55"), "Pin it")
    monkeypatch.chdir(site.project.root)
    ids = citydesk.load().recommend(k=100)["article_id"].tolist()
    assert ids[0] == "story-55" and "story-1" not in ids and "story-2" in ids


def test_a_block_follows_its_story_to_a_new_id_and_address(site, editor):
    url = f"{site.web.url}/news/moved"
    post(site, url, "Moving story", url=url, published_at=ago(1))
    editor.press(editor.page(find=url), "Block")
    post(site, "1234", "Moving story", url=url, published_at=ago(1))
    post(site, "1234", "Moved story", url=f"{url}-again", published_at=ago(1))
    assert "1234" not in site.api.listed(k=100)
    editor.press(editor.page(find="moved story"), "Unblock Moved")
    assert "1234" in site.api.listed(k=100)


def test_pins_and_blocks_follow_a_story_that_comes_again_under_another_id(site, editor):
    post(site, " first id ", "Harbour dues", url=(url := f"{site.web.url}/news/dues"))
    editor.press(editor.page(find="harbour dues"), "Pin it")
    assert box(site)[0] == "dues"
    editor.press(editor.page(find="harbour dues"), "Block")
    post(site, "second id", "Harbour dues rise", url=url)
    assert not {" first id ", "second id"} & set(site.api.listed(k=100))
    editor.press(editor.page(find="dues rise"), "Unblock Harbour dues rise")
    assert box(site)[0] == "dues"


def test_a_bare_path_is_no_link_to_the_service(site, editor):
    post(site, "path", "Only a path", url="/news/path")
    page = editor.page(find="only a path")
    assert "Only a path" in text_of(page.get_element_by_id("found")) and not listed(page, "found")


def test_reading_only_what_is_new_gives_all_the_changes(tmp_path):
    random, known = Random(0), []
    with closing(Store(tmp_path / "store.db")) as store:
        for step in range(60):
            if known and random.random() < 0.4:
                undo_change(store, random.choice(known).number)
            else:
                add_change(store, "kind", str(step), {"step": step})
            if random.random() < 0.5:
                known = read_changes(store, known)
                assert known == read_changes(store)
    assert {bool(change.undone) for change in known} == {False, True}


def test_the_file_still_holds_and_is_shown_but_never_written(site, editor):
    rules = """# Ours
        pins: [{article: story-50, until: 9999-12-31T23:59Z}]
        block: {articles: [story-2, mistyped], urls: [/story-3/]}
        max_age_hours: {default: 9000}
    """
    site.project.editorial.write_text(rules)
    page = editor.press(editor.page(find="story-55"), "Pin it")
    assert box(site)[:2] == ["story-55", "story-50"]
    assert not {"story-2", "story-3"} & set(site.api.listed(k=100))
    shown = text_of(page.get_element_by_id("file"))
    for part in ("Headline50", "Headline2; mistyped (no story", "/story-3/", "9000 hours"):
        assert part in shown
    assert site.project.editorial.read_text() == rules
    site.project.editorial.write_text("pins: [")
    assert "line 1" in text_of(editor.page()) and box(site)[:2] == ["story-55", "story-50"]


def test_editors_at_once_lose_nothing_and_a_form_sent_twice_counts_once(site):
    def change(number):
        editor = logged_in(site.project, site.api.base_url)
        editor.press(editor.page(find=f"story-{number}"), "Block")

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(change, range(10, 16)))
    editor = logged_in(site.project, site.api.base_url)
    found = editor.page(find="story-20")
    for button in ("Pin it", "Pin it", "Block", "Block"):
        editor.press(found, button)
    stored = sorted(row.subject for row in site.rows(schema.editorial_changes, undone=None))
    assert stored == [f"story-{number}" for number in (*range(10, 16), 20, 20)]
    assert not set(stored) & set(site.api.listed(k=100))


@pytest.mark.slow
def test_a_login_and_a_change_hold_in_another_process_and_after_a_kill(site, editor):
    def shown():
        return server.site.listed(k=100)

    (server := Server(site.project)).start()
    try:
        editor.press(editor.page(find="story-30"), "Block")
        eventually(lambda: "story-30" not in shown())
        there = Editor(server.site.base_url, cookies=editor.cookies)
        there.press(editor.page(find="story-55"), "Pin it")
        assert listed(editor.page())[0] == "story-55"
        server.kill()
        server.start()
        assert shown()[0] == "story-55" and "story-30" not in shown()
    finally:
        server.kill()
