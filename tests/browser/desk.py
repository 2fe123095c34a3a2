"""The demo's desk in a real browser."""

import re
import subprocess
from contextlib import contextmanager

import pytest
from browser.browsers import AXE
from projects import CITYDESK
from serving.live_site import LiveSite
from serving.newsroom import Site, eventually

from citydesk.project.folder import Project

WIDTHS = pytest.mark.parametrize("width", [1280, 360], ids=["desktop", "phone"])


@contextmanager
def running_demo(folder):
    """Gives a LiveSite, whose `address` is that of the newspaper and of its service."""
    with (log := folder / "log").open("w") as out:
        process = subprocess.Popen([*CITYDESK, "demo", folder / "demo"], stdout=out, stderr=out)
    try:
        eventually(lambda: process.poll() is not None or "Ctrl-C" in log.read_text(), seconds=900)
        assert process.poll() is None, log.read_text()
        address, port = re.search(r"(http://127\.0\.0\.1:(\d+))/", log.read_text()).groups()
        with Site(project := Project(folder / "demo"), port) as api:
            site = LiveSite(None, project, api, api)
            site.address = address
            yield site
        assert "Traceback" not in log.read_text(), log.read_text()
    finally:
        process.kill()
        process.wait()


def log_in(page, project, address, width=1280):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(f"{address}/desk")
    page.get_by_label("Password").fill(project.password.read_text().strip())
    page.get_by_role("button", name="Log in").click()
    page.wait_for_url(f"{address}/desk")


def check_page(page):
    """It fits the screen, axe-core finds nothing, and its policy refuses nothing of its own."""
    refused = page.evaluate(
        """() => new Promise(done => {
            const seen = new ReportingObserver(() => {}, {buffered: true});
            seen.observe();
            done(seen.takeRecords().map(report => JSON.stringify(report.body)));
        })"""
    )
    assert refused == []
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    if not AXE.exists():
        pytest.skip("`npm ci` installs axe-core.")
    page.evaluate(AXE.read_text("utf-8"))
    assert page.evaluate("axe.run({preload: false})")["violations"] == []
