"""The page Labels of the demo, by key and by touch."""

import pytest
from browser.desk import WIDTHS, check_page, log_in, running_demo
from playwright.sync_api import expect
from serving.live_site import live_site
from serving.newsroom import eventually

from citydesk.data.tables import now, timestamp

pytestmark = pytest.mark.slow

MARKUP = '<img src=x onerror="alert(1)"> & <b>bold</b> ' + "Donaudampfschifffahrt" * 3


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    with running_demo(tmp_path_factory.mktemp("labels")) as site:
        yield site


def press(page, button, key):
    """A phone has no keys."""
    with page.expect_navigation():
        if page.viewport_size["width"] > 400:
            page.keyboard.press(key)
        else:
            page.get_by_role("button", name=button, exact=True).click()


def shown(page):
    return page.locator("[name=story]").first.input_value()


@WIDTHS
def test_an_editor_answers_skips_and_undoes(demo, page, width):
    log_in(page, demo.project, demo.address, width)
    page.get_by_role("link", name="Labels").click()
    expect(page.get_by_text("doubtful stories")).to_be_visible()
    check_page(page)
    stories = []
    for button, key in (("Local", "l"), ("Not local", "n"), ("Skip", "s")):
        stories.append(shown(page))
        press(page, button, key)
    assert len({*stories, shown(page)}) == 4
    press(page, "Undo", "u")
    assert shown(page) == stories.pop()
    for answer in ("is not local.", "is local."):
        expect(page.get_by_text("Your last answer")).to_contain_text(answer)
        press(page, "Undo", "u")
        assert shown(page) == stories.pop()
    expect(page.get_by_role("button", name="Undo")).to_have_count(0)


@WIDTHS
def test_the_local_box_gains_and_loses_a_story_whose_headline_has_markup(demo, page, width):
    story, url = f"markup-{width}", f"{demo.address}/news/markup-a{width}0"
    row = {"article_id": story, "url": url, "title": MARKUP, "subtitle": MARKUP}
    published = timestamp(now()).isoformat()
    demo.api.send_rows("articles", row | {"locality": "nonlocal", "published_at": published})
    readers = ({"reader_id": f"{story}-{n}", "article_id": story} for n in range(300))
    demo.api.send_rows("clicks", *readers)
    reader = page.context.new_page()
    reader.goto(demo.address)
    local_box = reader.locator("citydesk-box[name=more-local]")

    def is_in_box():
        reader.reload()
        local_box.scroll_into_view_if_needed()
        local_box.get_by_role("link").first.wait_for()
        return local_box.locator(f"a[href='{url}']").count() == 1

    assert not is_in_box()
    log_in(page, demo.project, demo.address, width)
    page.goto(f"{demo.address}/desk/labels?story={story}")
    expect(page.get_by_role("heading", level=2)).to_have_text(MARKUP)
    expect(page.get_by_text("Your site sent it with this label.")).to_be_visible()
    check_page(page)
    press(page, "Local", "l")
    check_page(page)
    eventually(is_in_box)
    press(page, "Undo", "u")
    assert not is_in_box()


def test_a_site_with_no_clicks_yet_has_its_newest_story_first(page, tmp_path):
    with live_site(tmp_path) as site:
        log_in(page, site.project, f"http://127.0.0.1:{site.api.base_url.port}", width=360)
        page.get_by_role("link", name="Labels").click()
        expect(page.get_by_role("heading", level=2)).to_have_text("Ferry stays in Trondheim")
        expect(page.get_by_text("No readers yet")).to_be_visible()
        press(page, "Local", "l")
        assert site.api.listed(locality="local") == ["story-0"]
        check_page(page)
