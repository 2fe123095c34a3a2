"""`citydesk demo` as a newcomer meets it. It takes a while to start, so one test does it all."""

import json
import os
import re
import signal
import subprocess
import sys
from contextlib import closing
from http.client import HTTPConnection

import psutil
import pytest
from browser.browsers import AXE
from browser.pages import links
from manual import ROOT
from projects import CITYDESK, call, citydesk
from serving.live_site import AGENT, LiveSite
from serving.newsroom import Site, eventually, registry_of

from citydesk.evaluation.ab.words import MADE_UP
from citydesk.project.folder import Project
from citydesk.serving.box import limits
from citydesk.store import schema

FORGED = "f" * 16  # how the flood's ids begin


@pytest.fixture
def demo(tmp_path):
    """In a shell that is set up for a real site, and with the network closed."""
    (tmp_path / "tmp").mkdir()
    paths = filter(None, [str(ROOT / "tests/offline"), os.environ.get("PYTHONPATH")])
    variables = {
        "TMPDIR": str(tmp_path / "tmp"),
        "CITYDESK_STORE": f"sqlite:///{tmp_path}/real-store.db",
        "MLFLOW_TRACKING_URI": f"sqlite:///{tmp_path}/real-mlflow.db",
        "PYTHONPATH": os.pathsep.join(paths),
        "NETWORK_LOG": str(tmp_path / "network.txt"),
    }
    with (tmp_path / "log").open("w") as log:
        process = subprocess.Popen(
            [*CITYDESK, "demo"], cwd=tmp_path, env=os.environ | variables, stdout=log, stderr=log
        )
    yield process
    process.kill()
    process.wait()


@pytest.mark.slow
@pytest.mark.skipif(not AXE.exists(), reason="`npm ci` installs axe-core.")
def test_the_demo(demo, page, tmp_path):
    said = (tmp_path / "log").read_text
    eventually(lambda: demo.poll() is not None or "Ctrl-C" in said(), seconds=900)
    assert demo.poll() is None and "unset CITYDESK_STORE" in said(), said()
    address, port = re.search(r"(http://127\.0\.0\.1:(\d+))/", said()).groups()
    (folder,) = (tmp_path / "tmp").glob("citydesk-demo-*")
    assert str(folder) in said()
    with Site(project := Project(folder), port) as api:
        site = LiveSite(None, project, api, api)
        simulated_readers_take_part(site)
        results_are_marked(site)
        pages_show_the_box(site, page, address)
        one_address_moves_nothing(site, address, psutil.Process(demo.pid))
    demo.send_signal(signal.SIGINT)
    assert demo.wait(300) == 0 and "Traceback" not in said(), said()
    left = {path.name for path in tmp_path.rglob("*")}
    assert left - {"open-files.txt"} == {"log", "tmp"}


def simulated_readers_take_part(site):
    """No browser has come yet."""

    def units():
        return site.rows(schema.ab_units, test="demo")

    eventually(lambda: len({one.arm for one in units() if one.clicks}) == 2, 600, pause=1)
    eventually(lambda: {one.unit.split(":")[0] for one in units()} == {"box", "view"})
    eventually(lambda: {one.box for one in site.rows(schema.lists)} == {"default", "more-local"})
    assert site.api.get("/healthz").json()["model_version"] == "starter"


def results_are_marked(site):
    root, store = site.project.root, registry_of(site.project).store
    shown = json.loads(citydesk("ab", "show", "--json", cwd=root).stdout)
    assert shown["made_up"] is True and MADE_UP in shown["summary"]
    assert [arm for arm, sums in shown["arms"].items() if sums["clicks"]] == list(shown["shares"])
    assert MADE_UP in citydesk("stats", cwd=root).stdout
    assert MADE_UP in site.api.get("/test").text

    def notes():
        found = not store.missing and store.client.get_experiment_by_name("citydesk")
        runs = store.client.search_runs([found.experiment_id]) if found else []
        return "".join(run.data.tags.get("mlflow.note.content", "") for run in runs)

    assert MADE_UP in eventually(notes, 600, pause=1)
    # The report and each registered version take their mark from the first stages of a run.
    for stage in ("fingerprint", "ingest"):
        call([sys.executable, "-m", f"citydesk.pipelines.{stage}"], root)
    assert json.loads(site.project.ingest_summary.read_text())["synthetic"] is True


def pages_show_the_box(site, page, address):
    requests, errors = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))

    def check(url):
        policy = page.goto(url).headers["content-security-policy"]
        assert "default-src 'none'" in policy and "unsafe" not in policy
        assert len(links(page, "aside citydesk-box")) == 4
        assert page.locator(".notice").inner_text().startswith("Made up.")
        assert not errors  # such as what the policy has refused
        page.evaluate(AXE.read_text("utf-8"))
        assert page.evaluate("axe.run({preload: false})")["violations"] == []
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    check(address)
    story = page.locator(".lead a").get_attribute("href")
    check(story)
    page.set_viewport_size({"width": 320, "height": 640})
    page.emulate_media(color_scheme="dark")
    for url in (f"{address}/sports", f"{address}/test", story):
        check(url)
    listed = links(page)
    assert len({story, *listed}) == 9
    page.locator("main citydesk-box a").first.click()
    page.wait_for_url(listed[0])
    assert page.locator("link[rel=canonical]").get_attribute("href") == listed[0]
    page.close()
    assert all(url.startswith(f"{address}/") for url in requests)


def one_address_moves_nothing(site, address, process):
    """10,000 readers, each with an id and a forged address, read the oldest local story."""
    api = site.api
    rows = (site.project.root / "articles.csv").read_text().splitlines()
    story = re.search(r"http[^,]+", next(row for row in rows if ",local," in row))[0]

    def top_threes():
        queries = [{"ranker": name} for name in ("most_read", "champion", "trending")]
        local = {"ranker": "champion", "locality": "local"}
        answers = [api.answer(k=3, **query) for query in (*queries, local)]
        return [article["url"] for answer in answers for article in answer["articles"]]

    def flood(numbers):
        with closing(HTTPConnection("127.0.0.1", api.base_url.port)) as connection:
            for number in numbers:
                forged = f"10.0.{number >> 8}.{number & 255}"
                headers = {"Origin": address, "User-Agent": AGENT, "X-Forwarded-For": forged}

                def post(name, headers=headers, **message):
                    connection.request(
                        "POST", f"/box/{name}", json.dumps(message).encode(), headers
                    )
                    answer = connection.getresponse()
                    assert answer.status < 300
                    return answer.read()

                view = {"url": story, "reader": f"{FORGED}{number:016x}"}
                drawn = post("view", **view, boxes=["default"] * (number % 10 == 0))
                for box in json.loads(drawn)["boxes"]:
                    post("seen", list_id=box["list_id"])
                    post("click", list_id=box["list_id"], place=4)

    assert story not in top_threes()
    flood(range(100))  # whatever is loaded or compiled on first use
    memory = process.memory_info().rss
    flood(range(100, 10_000))
    clicks, lists = (
        [row for row in site.rows(table) if FORGED in (row.reader_id or "")]
        for table in (schema.clicks, schema.lists)
    )
    assert len(top := top_threes()) == 12 and story not in top
    assert sum(not click.history_only for click in clicks) == limits.VIEWS_OF_A_STORY.hourly
    assert len(clicks) <= limits.VIEWS.hourly and 0 < len(lists) <= limits.BOXES_SEEN.hourly
    assert process.memory_info().rss - memory < 50e6
