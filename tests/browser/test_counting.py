"""What the script reports: views, boxes seen, clicks, consent, and the site's own box in a test."""

from contextlib import closing

import pytest
from browser.browsers import chromium_alone
from browser.pages import BOX, linger, links
from serving.newsroom import eventually

from citydesk.data.tables import now
from citydesk.evaluation.ab.design import OWN, ABTest
from citydesk.store import schema
from citydesk.store.ab_tests import start_test
from citydesk.store.project_store import ProjectStore

pytestmark = pytest.mark.slow

SPACE = '<div style="height: 3000px"></div>'
CONSENT = "(window.citydeskConsent ??= []).push({})"
OURS = '<aside id="ours"><a href="/news/story-7"><b>Ours</b></a></aside>'
# A page says where it has got to, and goes on when the test lets it.
STEPS = """<script>async function step(name, then) {
    while (await (await fetch(`/step/${name}`)).text()) await new Promise((r) => setTimeout(r, 99));
    then?.();
}</script>"""
STORY_STEPS = """<script>onpageshow = ({persisted}) => {
    if (persisted || performance.getEntriesByType("navigation")[0].type == "back_forward")
        return setTimeout(() => step(`cached-${persisted}`), 1500);
    step(`prerendered-${document.prerendering}`, () => step("seen", () => location.href = "/away"));
}</script>"""


def stored(page):
    return page.evaluate("({...localStorage, ...sessionStorage})")


def test_with_no_consent_nothing_is_stored_and_the_story_before_is_named(pages, page):
    web = pages.site.web
    page.goto(first := pages.story(number=1), referer="http://search.example/find?who=ann")
    links(page)
    assert (stored(page), page.context.cookies()) == ({}, [])
    page.evaluate("document.cookie = 'login=ann'")
    page.goto(pages.story("No box.", number=2), referer=first)
    views = [(v["url"], v["referrer"], v["reader"], v["counts"]) for v in pages.sent("view", 2)]
    assert views == [
        (f"{web.url}/news/story-1", "http://search.example", None, True),
        (f"{web.url}/news/story-2", first, None, True),
    ]
    assert not {name for *_, headers in pages.calls for name, _ in headers} & {
        b"cookie",
        b"referer",
    }
    assert pages.site.rows(schema.clicks, article_id="story-2")


def test_an_overlong_address_does_not_cost_the_box(pages, page):
    url = f"{pages.site.web.url}/news/story-3"
    head = f"<script>document.querySelector('link').href += '?x={'x' * 2000}'</script>"
    page.goto(pages.story(number=3, head=head), referer=f"{url}/{'y' * 2000}")
    assert links(page)
    (view,) = pages.sent("view", 1)
    assert (view["url"], view["referrer"]) == (url, "")


def test_a_box_is_seen_once_its_top_edge_has_stayed_in_a_visible_tab(pages, page):
    hide = "Object.defineProperty(document, 'hidden', {value: %s, configurable: true});"
    hide += "document.dispatchEvent(new Event('visibilitychange'))"
    scroll = "(by) => scrollBy(0, document.querySelector('citydesk-box').offsetTop - scrollY + by)"
    page.goto(pages.story(SPACE + BOX + SPACE))
    links(page)
    page.evaluate(scroll, 100)  # all of it but the top
    linger(page)
    page.evaluate(hide % "true")
    page.evaluate(scroll, -100)
    linger(page)
    assert not pages.sent("seen")
    page.evaluate(hide % "false")
    pages.sent("seen", 1)
    page.evaluate(hide % "false")
    linger(page)
    assert len(pages.sent("seen")) == 1


def test_the_keyboard_and_the_middle_button_click_and_the_right_one_does_not(pages, page):
    name = pages.box()
    page.goto(pages.story(f'<citydesk-box name="{name}"></citydesk-box>'))
    addresses = links(page)
    page.locator("[part=link]").nth(3).dispatch_event("auxclick", {"button": 2})
    page.locator("[part=link]").nth(2).click(button="middle")
    pages.sent("click", 1)
    page.locator("h1").click()
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    page.wait_for_url(addresses[1])
    assert [one["place"] for one in pages.sent("click", 2)] == [3, 2]
    (shown,) = pages.site.rows(schema.lists, box=name)
    clicks = pages.site.rows(schema.list_clicks, list_id=shown.list_id)
    assert [one.article_id for one in clicks] == [addresses[n].split("/")[-1] for n in (2, 1)]


def test_a_reload_and_the_back_button_count_nothing(pages, page):
    page.goto(pages.story(SPACE + BOX))
    links(page)
    page.reload()
    links(page)
    page.goto(f"{pages.site.web.url}/elsewhere")
    page.go_back()
    page.locator("[part=heading]").scroll_into_view_if_needed()
    linger(page)
    page.locator("[part=link]").first.click()
    assert pages.sent("click", 1)[0]["counts"] is False
    assert [one["counts"] for one in pages.sent("view", 3)] == [True, False, False]
    assert not pages.sent("seen")


def test_a_prerendered_page_waits_and_one_from_the_back_forward_cache_is_silent(pages, tmp_path):
    web = pages.site.web
    story = pages.story(BOX + STORY_STEPS, head=STEPS)
    rules = f'<script type="speculationrules">{{"prerender": [{{"urls": ["{story}"]}}]}}</script>'
    opener = f"<script>step('open', () => location.href = '{story}')</script>"
    web.pages["/front"] = 200, STEPS + rules + opener, {}
    web.pages["/away"] = 200, "<script>onload = () => setTimeout(() => history.back())</script>", {}

    with chromium_alone(f"{web.url}/front", tmp_path):
        eventually(lambda: web.requests.count("/step/prerendered-true") > 5)
        assert not pages.calls
        web.pages["/step/open"] = web.pages["/step/prerendered-true"] = 204, "", {}
        assert pages.sent("view", 1)[0]["counts"]
        pages.sent("seen", 1)
        web.pages["/step/seen"] = 204, "", {}
        eventually(lambda: {"/step/cached-true", "/step/cached-false"} & set(web.requests))
    assert sum(one["counts"] for one in pages.sent("view")) == len(pages.sent("seen")) == 1
    if "/step/cached-true" in web.requests:  # as a rule, but a browser may empty that cache
        assert len(pages.calls) == 2


@pytest.mark.parametrize("way", ["early call", "late call", "attribute"])
def test_consent_gives_a_history_and_its_withdrawal_erases_it(pages, page, way):
    def report(answer, number):
        call = CONSENT.format(answer)
        head = f"<script>{call}</script>" * (way == "early call")
        attributes = f'data-consent="{answer}"' * (way == "attribute")
        page.goto(pages.story(number=number, head=head, attributes=attributes))
        links(page)
        if way == "late call":
            page.evaluate(call)

    report("true", 4)
    ((key, reader),) = stored(page).items()
    assert key == "citydesk-reader"
    page.goto(pages.story(number=5))  # a page that reports nothing
    assert pages.sent("view", 2)[1]["reader"] == reader
    assert pages.site.rows(schema.clicks, reader_id=f"box:{reader}", article_id="story-5")
    report("false", 6)
    assert stored(page) == {}
    assert pages.sent("forget", 1) == [{"reader": reader}]
    assert (pages.sent("view", 3)[2]["reader"] is None) == (way != "late call")
    eventually(lambda: not pages.site.rows(schema.clicks, reader_id=f"box:{reader}"))


@pytest.mark.parametrize("answer", ["false", "'false'", "undefined"])
def test_all_but_true_is_a_refusal(pages, page, answer):
    page.goto(pages.story(head=f"<script>{CONSENT.format(answer)}</script>"))
    assert links(page)
    assert (stored(page), pages.sent("view", 1)[0]["reader"]) == ({}, None)
    assert not pages.sent("forget")


def test_global_privacy_control_erases_an_id_and_beats_consent(pages, page):
    page.goto(pages.story(attributes='data-consent="true"'))
    links(page)
    (reader,) = stored(page).values()
    page.add_init_script("navigator.globalPrivacyControl = true")
    page.goto(pages.story())
    links(page)
    page.evaluate(CONSENT.format("true"))
    assert (stored(page), pages.sent("view", 2)[1]["reader"]) == ({}, None)
    assert pages.sent("forget", 1) == [{"reader": reader}]


def test_blocked_storage_harms_nothing(pages, page):
    page.add_init_script("Object.defineProperty(window, 'localStorage', {get() { throw Error() }})")
    page.goto(pages.story(attributes='data-consent="true"'))
    assert links(page)
    assert pages.sent("view", 1)[0]["reader"] is None


def box_in_a_test(pages, arm, **settings):
    """Its test gives everybody this arm."""
    name, site = pages.box(**settings), pages.site
    shares = [float(arm == OWN), float(arm != OWN)]
    with closing(ProjectStore(site.project)) as store:
        start_test(store, ABTest(name, name, [OWN, "newest"], shares, 20_000, now()))
    eventually(lambda: site.reader().boxes("story-0", name, counts=False)[0]["arm"] == arm)
    return name


@pytest.mark.parametrize("arm", [OWN, "newest"])
@pytest.mark.parametrize("named_by", ["rules", "attribute", "contents"])
def test_each_arm_stands_where_the_sites_own_box_does(pages, page, arm, named_by):
    name = box_in_a_test(pages, arm, own="#ours" * (named_by == "rules"))
    tag = f'<citydesk-box name="{name}" own="{"#ours" * (named_by == "attribute")}">'
    far_apart = f"{OURS}{SPACE}{tag}</citydesk-box>"
    page.goto(pages.story(f"{tag}{OURS}</citydesk-box>" if named_by == "contents" else far_apart))
    assert not pages.sent("seen", 1)[0]["empty"]
    assert page.locator("#ours").is_visible() == (arm == OWN)
    assert page.locator("[part=link]").count() == (0 if arm == OWN else 4)
    page.locator("#ours b" if arm == OWN else "[part=link]").first.click()
    pages.sent("click", 1)
    (shown,) = pages.site.rows(schema.lists, box=name)
    (click,) = pages.site.rows(schema.list_clicks, list_id=shown.list_id)
    assert (shown.arm, click.article_id) == (arm, "story-7" if arm == OWN else shown.articles[0])
    assert len(pages.sent("view")) == 1


@pytest.mark.parametrize("selector", ["h1", "#missing", "p:["])
def test_an_own_box_with_no_link_is_reported_as_empty(pages, page, selector):
    name = box_in_a_test(pages, OWN, own=selector)
    page.goto(pages.story(f'<citydesk-box name="{name}"></citydesk-box>'))
    assert pages.sent("seen", 1)[0]["empty"]


def test_an_arm_with_no_story_leaves_the_own_box_and_is_still_counted(pages, page):
    name = box_in_a_test(pages, "newest", own="#ours", category="Nothing")
    page.goto(pages.story(f'{OURS}<citydesk-box name="{name}"></citydesk-box>'))
    pages.sent("seen", 1)
    assert page.locator("#ours").is_visible()


def test_outside_a_test_the_own_box_is_left_alone(pages, page):
    page.goto(pages.story(f'{OURS}<citydesk-box name="{pages.box(own="#ours")}"></citydesk-box>'))
    assert links(page)
    assert page.locator("#ours:has(+ citydesk-box)").is_visible()
