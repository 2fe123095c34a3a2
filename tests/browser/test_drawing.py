"""What a reader sees."""

import pytest
from browser.browsers import AXE
from browser.pages import BOX, HEADLINES, MARKUP, linger, links

pytestmark = pytest.mark.slow

FALLBACK = '<citydesk-box><a id="ours" href="/latest">Latest news</a></citydesk-box>'


def style(page, part, name):
    element = page.locator(f"[part={part}]").first
    return element.evaluate("(element, name) => getComputedStyle(element)[name]", name)


def answer_with(page, change):
    """Alters the service's answer on its way to the script."""

    def alter(route):
        answer = (response := route.fetch()).json()
        change(answer["boxes"][0])
        route.fulfill(response=response, json=answer)

    page.route("**/box/view", alter)


def test_the_box_replaces_the_tags_contents_in_the_sites_own_style(pages, page):
    css = "body {color: #123; font-family: monospace} citydesk-box::part(details) {color: #456}"
    page.goto(pages.story(FALLBACK, head=f"<style>{css} ul {{display: none}}</style>"))
    others = {f"{pages.site.web.url}/news/story-{number}" for number in range(1, 20)}
    others |= {f"{pages.site.web.url}/news/{name}" for name in ("markup", "bad-image")}
    assert len(others.intersection(links(page))) == 4
    assert page.locator("#ours").is_hidden()
    assert page.get_by_role("heading", level=2).inner_text() == "Read next"
    assert style(page, "headline", "color") == "rgb(17, 34, 51)"
    assert style(page, "headline", "fontFamily") == "monospace"
    assert style(page, "details", "color") == "rgb(68, 85, 102)"


@pytest.mark.parametrize(
    ("language", "age"),
    [("en", "2 days ago"), ("de_DE", "vor 2 Tagen"), ("no such tongue", "2")],
)
def test_a_story_has_its_picture_section_and_age(pages, page, language, age):
    tag = f'<citydesk-box name="{pages.box(category="Harbour")}" heading="More" layout="grid">'
    page.goto(pages.story(f"{tag}</citydesk-box>", root=f'lang="{language}"'))
    first, second, *_ = links(page) and page.locator("[part=item]").all()
    assert first.locator("[part=headline]").inner_text() in HEADLINES
    section, said = first.locator("[part=details]").inner_text().split(" · ")
    assert (section, age in said) == ("Harbour", True)
    assert first.locator("img").get_attribute("src") == f"{pages.site.web.url}/picture.svg"
    assert page.locator("[part=heading]").inner_text() == "More"
    assert first.bounding_box()["y"] == second.bounding_box()["y"]


def test_a_feeds_markup_stays_text_and_its_scripts_never_become_addresses(pages, page):
    page.goto(pages.story(f'<citydesk-box name="{pages.box(category="Odd")}"></citydesk-box>'))
    assert {link.rpartition("/")[2] for link in links(page)} == {"markup", "bad-image"}
    assert set(page.locator("[part=headline]").all_inner_texts()) == {MARKUP, "Bad image"}
    assert page.locator("citydesk-box img").count() == 1


def test_the_script_itself_draws_only_web_addresses_and_keeps_the_places(pages, page):
    def spoil(box):
        box["heading"] = box["articles"][1]["category"] = MARKUP
        box["articles"][0]["url"] = " JavaScript:alert(1)"
        for article in box["articles"]:
            article["image"] = "javascript:alert(1)"

    answer_with(page, spoil)
    page.goto(pages.story())
    assert len(links(page)) == 3
    assert page.locator("citydesk-box :is(img, b)").count() == 0
    page.locator("[part=link]").first.click()
    assert pages.sent("click", 1)[0]["place"] == 2


@pytest.mark.parametrize("fault", ["down", "slow", "error", "not json", "empty"])
def test_the_tags_contents_stay_without_a_list(pages, page, fault):
    allowed = {"Access-Control-Allow-Origin": "*"}
    faults = {
        "down": lambda route: route.abort("connectionrefused"),
        "slow": lambda route: None,
        "error": lambda route: route.fulfill(status=503, json={"detail": "No."}, headers=allowed),
        "not json": lambda route: route.fulfill(body="<h1>Log in</h1>", headers=allowed),
    }
    if fault == "empty":
        answer_with(page, lambda box: box["articles"].clear())
    else:
        page.route("**/box/view", faults[fault])
    with page.expect_request("**/box/view"):
        page.goto(pages.story(FALLBACK))
    linger(page)
    assert page.locator("#ours").is_visible()
    assert not pages.sent("seen")


def test_an_unknown_box_gets_a_warning_and_spoils_no_other(pages, page):
    with page.expect_console_message(lambda message: 'no box "mispelt"' in message.text):
        page.goto(pages.story(FALLBACK.replace(">", ' name="mispelt">', 1) + BOX))
    assert len(links(page)) == 4
    assert page.locator("#ours").is_visible()


def test_boxes_share_one_call_and_a_later_one_repeats_no_story(pages, page):
    page.goto(pages.story(BOX * 2, head=f'<script src="{pages.script}"></script>'))  # twice
    assert len(links(page)) == 8
    page.evaluate("document.body.insertAdjacentHTML('beforeend', '<p id=late><citydesk-box>')")
    assert len(links(page, "#late")) == 4
    assert len(set(links(page))) == 12
    views = [(one["counts"], len(one["boxes"]), len(one["shown"])) for one in pages.sent("view", 2)]
    assert views == [(True, 2, 0), (False, 1, 2)]


def test_a_strict_content_security_policy_refuses_nothing(pages, page):
    service = pages.site.api.base_url
    policy = f"default-src 'none'; script-src {service}; connect-src {service}; img-src 'self'; "
    policy += "require-trusted-types-for 'script'; trusted-types 'none'"
    page.add_init_script(
        "refused = []; addEventListener('securitypolicyviolation', (e) => refused.push(e.sample))"
    )
    page.goto(pages.story(headers={"Content-Security-Policy": policy}))
    assert len(links(page)) == 4
    assert style(page, "link", "display") == "flex"
    assert pages.sent("seen", 1)
    assert page.evaluate("refused") == []


@pytest.mark.parametrize(("direction", "picture_is_right"), [("ltr", True), ("rtl", False)])
def test_a_list_follows_the_direction_of_the_text(pages, page, direction, picture_is_right):
    page.set_viewport_size({"width": 320, "height": 600})
    tag = f'<citydesk-box name="{pages.box(category="Harbour")}"></citydesk-box>'
    page.goto(pages.story(tag, root=f'lang="ar" dir="{direction}"'))
    picture, headline = (page.locator(part).first.bounding_box() for part in ("img", "bdi"))
    assert (picture["x"] > headline["x"]) == picture_is_right
    assert page.evaluate("document.documentElement.scrollWidth") == 320


@pytest.mark.skipif(not AXE.exists(), reason="`npm ci` installs axe-core.")
@pytest.mark.parametrize(("paper", "ink"), [("#fff", "#666"), ("#16181d", "#ccc")])
def test_axe_finds_no_violation(pages, page, paper, ink):
    head = f"<style>body {{background: {paper}; color: {ink}}}</style>"
    page.goto(pages.story(BOX + '<citydesk-box layout="grid"></citydesk-box>', head=head))
    assert len(links(page)) == 8
    page.evaluate(AXE.read_text("utf-8"))
    result = page.evaluate("axe.run()")
    assert result["violations"] == []
    assert {"link-name", "image-alt", "color-contrast"} <= {one["id"] for one in result["passes"]}
