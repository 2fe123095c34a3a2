"""An editor's jobs on the pages Results and Health, against the demo."""

from contextlib import closing

import pandas as pd
import pytest
from browser.desk import WIDTHS, check_page, log_in, running_demo
from playwright.sync_api import expect
from serving.ab.visits import visit
from serving.live_site import live_site
from serving.newsroom import eventually, registry_of

from citydesk.recommender.recommender import Recommender
from citydesk.store.ab_tests import read_tests
from citydesk.store.project_store import ProjectStore
from citydesk.tracking.starter import empty_starter

pytestmark = pytest.mark.slow

MARKUP = "More <img src=x onerror=alert(1)> news"


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    with running_demo(tmp_path_factory.mktemp("desk")) as demo:
        rules = demo.project.editorial
        rules.write_text(rules.read_text("utf-8").replace("More local news", MARKUP), "utf-8")
        yield demo


@pytest.fixture(scope="module")
def versions(demo, tmp_path_factory):
    """Two that need no training: 1 lists the newest stories, and 2 those that are trending."""
    registry, starter = registry_of(demo.project), empty_starter(demo.project)
    registry.store.create()
    client = registry.store.client
    run = client.create_run(client.create_experiment("baselines", registry.store.artifact_root))
    for name in ("newest", "trending"):
        model = Recommender(starter.stream, {name: starter.ranker(name).fresh()})
        model.add_articles(pd.read_csv(demo.project.root / "articles.csv"))
        model.save(folder := tmp_path_factory.mktemp("bundles") / name)
        number = registry.add(folder, run.info.run_id, {"fusion": name})
        registry.promote(number, "Promoted by hand.")
    eventually(lambda: version_in(demo, "more-local") == "2")


def version_in(demo, box):
    return demo.api.answer(box=box)["model_version"]


def headlines(page, demo, box):
    """As a reader of the newspaper gets them."""
    reading = page.context.new_page()
    reading.goto(demo.api.answer(ranker="newest", k=20)["articles"][-1]["url"])
    links = reading.locator(f"citydesk-box[name={box}] a")
    links.first.wait_for()
    with reading:
        return links.evaluate_all("links => links.map(link => link.href)")


def shows_newest(page, demo):
    newest = demo.api.answer(box="more-local", ranker="newest", k=50)["articles"]
    shown = headlines(page, demo, "more-local")
    return shown == [article["url"] for article in newest[:12] if article["url"] in shown]


def open_page(page, demo, width, name):
    log_in(page, demo.project, demo.address, width)
    page.get_by_role("link", name=name).click()
    page.get_by_role("heading", name=name, level=1).wait_for()


@WIDTHS
def test_a_test_is_run_and_its_winner_kept(page, demo, width):
    open_page(page, demo, width, "Results")
    page.get_by_label("Figures of").select_option(label=f"{MARKUP} (more-local)")
    page.get_by_role("button", name="Show").click()
    page.get_by_label("The list to beat").select_option(label="Trending now")
    page.get_by_role("checkbox", name="The model").uncheck()
    page.get_by_role("checkbox", name="Newest").check()
    page.get_by_role("button", name="Start the test").click()
    expect(page.get_by_role("status")).to_contain_text("The test is running")
    assert demo.api.answer(box="more-local")["arm"] in ("trending", "newest")

    with closing(ProjectStore(demo.project)) as store:
        name = read_tests(store)[-1].name
    for arm, clicks in {"trending": 60, "newest": 300}.items():
        visit(demo.project, name, arm, clicks, readers=1000, box="more-local")
    page.reload()
    test = page.locator("section", has_text=f"Running: the test “{name}”")
    expect(test.locator(".verdict")).to_contain_text("Better: “newest” gets")
    expect(test.get_by_role("img", name="Its range was +")).to_be_visible()
    expect(page.get_by_role("img", name="Click rate by day")).to_be_visible()
    page.get_by_text("Each day’s figures").click()
    test.get_by_text("Stop this test").click()
    expect(test.get_by_text("A stopped test cannot be resumed")).to_be_visible()
    check_page(page)

    test.get_by_role("button", name="Stop, and keep “newest”").click()
    expect(page.get_by_role("status")).to_contain_text("Readers now get “newest”")
    eventually(lambda: shows_newest(page, demo))
    check_page(page)
    page.get_by_role("button", name="Undo").click()
    expect(page.get_by_role("status")).to_contain_text("Undone")
    assert version_in(demo, "more-local") != "newest"


@WIDTHS
def test_the_model_is_rolled_back_and_the_tags_copied(page, demo, versions, width):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    open_page(page, demo, width, "Health")
    expect(page.locator("#model")).to_contain_text("Version 2, trending now")
    expect(page.get_by_role("row", name="Page views")).to_contain_text("just now")
    page.get_by_text("Go back to the model before").click()
    check_page(page)
    page.get_by_role("button", name=f"Copy {MARKUP}").click()
    page.get_by_role("button", name="Copied").wait_for()
    assert page.evaluate("navigator.clipboard.readText()") == (
        f'<script async src="{demo.address}/box/citydesk.js"></script>\n'
        '<citydesk-box name="more-local"></citydesk-box>'
    )

    page.get_by_role("button", name="Roll back from version 2 to version 1").click()
    expect(page.get_by_role("status")).to_have_text("Rolled back to version 1.")
    eventually(lambda: version_in(demo, "more-local") == "1")
    eventually(lambda: shows_newest(page, demo))
    page.get_by_role("button", name="Undo the rollback").click()
    eventually(lambda: version_in(demo, "more-local") == "2")


def test_a_site_with_no_clicks_is_told_what_to_do(page, tmp_path):
    with live_site(tmp_path) as site:
        site.address = str(site.api.base_url).rstrip("/")
        for width in (1280, 360):
            page.context.clear_cookies()
            open_page(page, site, width, "Results")
            check_page(page)
            page.locator("#totals").get_by_role("link", name="Health").click()
            expect(page.get_by_text("No page view has arrived yet")).to_be_visible()
            check_page(page)
