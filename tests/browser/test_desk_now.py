"""An editor steers the demo's boxes, and a reader sees them change."""

import json
import re
from base64 import b64decode, b64encode
from contextlib import closing

import pytest
from browser.desk import WIDTHS, check_page, log_in, running_demo
from browser.pages import links
from itsdangerous import TimestampSigner
from playwright.sync_api import expect
from serving.new_site import ago
from web_site import WebSite

from citydesk.serving.desk import login, session
from citydesk.store import schema
from citydesk.store.project_store import ProjectStore

pytestmark = pytest.mark.slow
MARKUP = """<img src=x onerror=alert(1)> "Quay" & </a><script>alert(2)</script>"""


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    with running_demo(tmp_path_factory.mktemp("desk")) as site:
        yield site


def front_box(page, demo):
    with page.context.new_page() as reader:
        reader.goto(demo.address)
        return links(reader, "aside citydesk-box")


def find(page, query):
    page.get_by_label("Find a story").fill(query)
    page.get_by_role("button", name="Find").click()
    expect(page.locator("#found li")).to_have_count(1)
    return page.locator("#found li")


@WIDTHS
def test_an_editor_pins_blocks_and_undoes_both(demo, page, width):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    url = f"{demo.address}/news/quay-a9000{width}"
    story = {"title": f"{MARKUP} {width}", "url": url, "published_at": ago(40)}
    demo.api.send_rows("articles", {"article_id": f"quay-{width}", "locality": "local"} | story)
    log_in(page, demo.project, demo.address, width)
    expect(page.locator("#box-default ol")).to_have_count(2)  # the arms of the demo's test
    expect(page.locator("#box-more-local .why")).to_have_count(4)
    check_page(page)

    found = find(page, f"quay script {width}")
    expect(found.locator(".headline")).to_have_text(story["title"])
    found.locator("summary").click()
    check_page(page)
    found.get_by_label("Place").select_option("2")
    found.get_by_role("button", name="Pin it").click()
    expect(page.get_by_role("status")).to_contain_text(f"Pinned “{MARKUP}")
    expect(page.locator("#box-default li", has_text="An editor pinned it")).to_have_count(2)
    assert front_box(page, demo)[1] == url
    check_page(page)

    find(page, url).get_by_role("button", name="Block").click()
    expect(page.get_by_role("status")).to_contain_text("Blocked")
    assert url not in front_box(page, demo)
    page.locator("#rules").get_by_role("button", name="Unblock").click()
    expect(page.get_by_role("status")).to_contain_text("Undone")
    assert front_box(page, demo)[1] == url

    page.get_by_role("link", name="Changes").click()
    check_page(page)
    page.get_by_role("button", name="Undo").first.click()
    expect(page.get_by_role("status")).to_contain_text("Undone: Pinned")
    assert url not in front_box(page, demo)

    page.get_by_role("link", name="Now", exact=True).click()
    first = page.locator("#box-default li").first
    reading = first.locator(".headline a").get_attribute("href")
    first.get_by_role("link", name="Boxes under it").click()
    expect(page.locator(f'#under a[href="{reading}"]')).to_be_visible()
    expect(page.locator(f'.numbered a[href="{reading}"]')).to_have_count(0)
    check_page(page)
    assert all(url.startswith(f"{demo.address}/desk") for url in requests)


@WIDTHS
def test_a_wrong_password(demo, page, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(f"{demo.address}/desk/health")
    page.get_by_label("Password").fill("a wrong password")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_have_text(login.WRONG)
    check_page(page)


def test_a_form_on_another_page_of_the_same_site_changes_nothing(demo, page):
    """The browser sends the cookie with it, as it would from the newspaper's own pages."""
    log_in(page, demo.project, demo.address)
    story, before = demo.api.listed(k=1)[0], demo.rows(schema.editorial_changes)
    with WebSite() as other:
        form = f'<form method=post action="{demo.address}/desk/block">'
        form += f'<button name=story value="{story}">Win a prize</button></form>'
        other.pages["/"] = 200, form, {"Content-Type": "text/html"}
        page.goto(f"{other.url}/")
        page.get_by_role("button").click()
        expect(page.get_by_role("alert")).to_have_text(session.FORGED)
    check_page(page)
    assert demo.rows(schema.editorial_changes) == before


def older(cookie, project, seconds):
    """The cookie of a login that began so much earlier."""
    passwords = tuple(file.read_text().strip() for file in (project.token, project.password))
    with closing(ProjectStore(project)) as store:
        signer = TimestampSigner(session.Keys("", store.secret.hex(), passwords).signing_key)
    content = json.loads(b64decode(signer.unsign(cookie)))
    content["until"] -= seconds
    return signer.sign(b64encode(json.dumps(content).encode())).decode()


def test_an_expired_login_changes_nothing_and_says_so(demo, page):
    log_in(page, demo.project, demo.address)
    before = demo.rows(schema.editorial_changes)
    (cookie,) = page.context.cookies(f"{demo.address}/desk")
    page.context.add_cookies([cookie | {"value": older(cookie["value"], demo.project, 60)}])
    page.reload()
    expect(page.get_by_role("heading", level=1)).to_have_text("Now")
    aged = older(cookie["value"], demo.project, session.LOGIN_SECONDS)
    page.context.add_cookies([cookie | {"value": aged}])
    page.get_by_role("button", name=re.compile("^Block")).first.click()
    expect(page.get_by_role("alert")).to_have_text(login.EXPIRED)
    assert demo.rows(schema.editorial_changes) == before
