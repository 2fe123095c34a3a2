"""A/B tests through the real service: two workers on PostgreSQL, which are killed half-way."""

import json
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import httpx
import pytest
import yaml
from serving.new_site import new_project
from serving.newsroom import Site, eventually
from serving.process import Server
from serving.sites import command, execute

from citydesk.store import schema
from citydesk.store.store import Store

pytestmark = pytest.mark.slow
CONNECTIONS = 8


@pytest.fixture(scope="module")
def server(postgres, tmp_path_factory):
    url, folder = postgres.new_database(), tmp_path_factory.mktemp("ab")
    project = new_project(folder, "-S", "serving.retrain=false", "-S", f"serving.store={url}")
    boxes = {name: {"length": 2} for name in ("lift", "dropped", "keen")}
    project.editorial.write_text(yaml.safe_dump({"boxes": boxes}))
    Store(url).close()
    execute(url, "UPDATE citydesk_state SET secret = '5eed'")  # the same arms in every run
    for box in boxes:
        command(project.root, "ab", "start", box, "--arms", "most_read,newest", "--box", box)
    server = Server(project, url, workers=2)
    try:
        server.start()
        yield server
    finally:
        server.kill()


def result(server, name):
    return json.loads(command(server.project.root, "ab", "show", name, "--json"))


def side_by_side(server, visit, numbers):
    """Over several connections, so that both workers answer."""

    def some(first):
        with Site(server.project, server.port) as site:
            return [visit(site, number) for number in numbers[first::CONNECTIONS]]

    with ThreadPoolExecutor(CONNECTIONS) as pool:
        return [one for part in pool.map(some, range(CONNECTIONS)) for one in part]


def click_in(answer, reader):
    story = answer["articles"][0]["article_id"]
    return {"reader_id": reader, "article_id": story, "list_id": answer["list_id"]}


def test_a_planted_lift_is_found_and_a_kill_changes_no_arm_and_loses_no_click(server):
    arms, acknowledged, half_way, readers = {}, [], threading.Event(), range(1200)

    def visit(site, number):
        reader = f"lift-{number}"
        answer = site.answer(reader_id=reader, box="lift")
        assert arms.setdefault(reader, answer["arm"]) == answer["arm"] == answer["model_version"]
        site.send_rows("impressions", {"list_id": answer["list_id"]})
        if number % 10 < (4 if answer["arm"] == "newest" else 1):
            site.send_rows("clicks", click_in(answer, reader))
            acknowledged.append(reader)
        if len(arms) >= len(readers) // 2:
            half_way.set()

    with ThreadPoolExecutor() as pool:
        visiting = pool.submit(side_by_side, server, visit, readers)
        eventually(lambda: half_way.is_set() or visiting.done(), seconds=600, pause=0.01)
        server.kill()
        with suppress(httpx.TransportError):
            visiting.result()
    assert half_way.is_set() and acknowledged
    server.start()
    side_by_side(server, visit, readers)
    with closing(Store(server.location)) as store, store.transaction() as db:
        stored = Counter(row.reader_id for row in db.execute(schema.list_clicks.select()))
    assert stored >= Counter(acknowledged)
    found = result(server, "lift")
    assert {name: arm["readers"] for name, arm in found["arms"].items()} == Counter(arms.values())
    clicks = sum(count for reader, count in stored.items() if reader in arms)
    assert sum(arm["clicks"] for arm in found["arms"].values()) == clicks
    assert found["verdict"] == "better"
    assert 0 < found["click_rate"]["low"] < 3 < found["click_rate"]["high"]


def test_dropping_a_tenth_of_one_arm_s_readers_is_called_broken(server):
    def ask(site, number):
        return number, site.answer(reader_id=f"dropped-{number}", box="dropped")

    kept, dropped = [], []
    for number, answer in side_by_side(server, ask, range(20_000)):
        is_lost = answer["arm"] == "newest" and number % 10 == 0
        (dropped if is_lost else kept).append({"list_id": answer["list_id"]})
    for first in range(0, len(kept), 500):
        server.site.send_rows("impressions", *kept[first : first + 500])
    assert result(server, "dropped")["verdict"] == "broken"
    server.site.send_rows("impressions", *dropped)
    assert result(server, "dropped")["verdict"] == "cannot tell yet"


def test_one_reader_who_clicks_a_thousand_times_decides_nothing(server):
    def ask(site, number):
        reader = f"keen-{min(number, 1000)}"  # the last one comes a thousand times
        return number, reader, site.answer(reader_id=reader, box="keen")

    answers = side_by_side(server, ask, range(2000))
    for first in range(0, len(answers), 500):
        some = answers[first : first + 500]
        server.site.send_rows("impressions", *({"list_id": a["list_id"]} for _, _, a in some))
        clicks = [click_in(a, reader) for n, reader, a in some if n % 10 == 0 or n >= 1000]
        server.site.send_rows("clicks", *clicks)
    found = result(server, "keen")
    assert sum(arm["clicks"] for arm in found["arms"].values()) == 100 + 20
    assert found["verdict"] == "cannot tell yet"
