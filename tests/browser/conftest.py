import pytest
from browser.browsers import CHROMIUM_OPTIONS, program
from browser.pages import Pages, recorded_site
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="module")  # no longer: Playwright keeps an event loop in this thread
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), args=CHROMIUM_OPTIONS)


@pytest.fixture
def page(chromium):
    """A test fails if a script throws, or opens a dialog."""
    with chromium.new_context(ignore_https_errors=True) as context:
        context.set_default_timeout(120_000)
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        yield page
    assert not faults


@pytest.fixture(scope="module")
def site_and_calls(tmp_path_factory):
    with recorded_site(tmp_path_factory.mktemp("browser")) as recorded:
        yield recorded


@pytest.fixture
def pages(site_and_calls):
    return Pages(*site_and_calls)
