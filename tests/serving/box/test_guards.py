"""Who may call, and how much one network address can do."""

import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings, strategies
from serving.live_site import AGENT, live_site
from serving.new_site import STORIES

from citydesk.ingest.origins import origins_of, with_spellings
from citydesk.serving.box import limits, visitor
from citydesk.store import schema


@pytest.mark.parametrize("origin", ["", "null", "https://elsewhere.example", "http://127.0.0.1:1"])
def test_only_the_site_s_own_origin_may_call(site, origin):
    reader = site.reader(consents=True)
    box = reader.open("story-0", counts=False)
    assert reader.send("view", url="/").headers["Access-Control-Allow-Origin"] == site.web.url
    reader.headers["Origin"] = origin
    message = {"url": reader.url("story-0"), "list_id": box["list_id"], "reader": reader.id}
    for call in ("view", "seen", "click", "forget"):
        refused = reader.send(call, place=1, **message)
        assert refused.status_code == 403 and "serving.origins" in refused.text
        assert "Access-Control-Allow-Origin" not in refused.headers
    assert site.api.get(f"/v1/readers/{reader.reader_id}").status_code == 404


def test_init_takes_the_origins_from_the_stories_links(site):
    assert site.project.params.serving.origins == [site.web.url]
    own, other = ["https://WWW.bø.example:443/news/a"] * 9, ["https://agency.example/b"]
    found = origins_of([*own, *other, "", "javascript:x"], "https://user:pw@feeds.example/rss")
    assert found == ["https://www.xn--b-5ga.example"]
    assert origins_of(["/news/a"], "https://user:pw@x.example/rss") == ["https://x.example"]
    assert origins_of([], None) == []
    assert with_spellings(["https://www.x.example/"]) == {
        "https://x.example",
        "https://www.x.example",
    }


def test_nothing_else_under_box_is_open_and_a_large_body_is_refused(site):
    assert site.public.get("/box/citydesk.js").headers["Content-Type"].startswith("text/javascript")
    for path in ("/box/view", "/box/", "/box/%2e%2e/v1/recommendations"):
        assert site.public.get(path).status_code == 401
    assert site.reader().send("view", url="/", referrer="x" * 70_000).status_code == 413
    assert site.reader().send("view", url="/", boxes=["default"] * 7).status_code == 422


def test_the_root_says_what_it_is_and_the_docs_where_the_token_is(site):
    assert 'href="/docs"' in site.public.get("/").raise_for_status().text
    described = site.public.get("/openapi.json").json()
    assert ".citydesk/token" in described["info"]["description"]
    listed = site.api.listed(ranker="newest", k=100)
    for call, row in (("clicks", "ClickRow"), ("articles", "ArticleRow")):
        site.api.send_rows(call, *described["components"]["schemas"][row]["examples"])
    assert site.api.listed(ranker="newest", k=100) == listed
    wrong = site.api.post("/v1/clicks", json=[{"reader_id": "r", "url": "/a", "time": "noon"}])
    assert "A right value is 2027-01-02T09:30:00Z" in wrong.text


def test_readers_who_share_an_address_keep_their_histories_but_stop_counting(site):
    readers = [site.reader(consents=True, address=f"2001:db8:0:1::{n}") for n in range(4)]
    readers.append(site.reader(consents=True, address="2001:db8:0:2::1"))
    for reader in readers:
        assert reader.open("story-8")["articles"]
    rows = [site.rows(schema.clicks, reader_id=reader.reader_id)[0] for reader in readers]
    assert [row.history_only for row in rows] == [None, None, True, True, None]


def test_only_the_proxy_s_own_entry_is_believed(site):
    readers = [site.reader(consents=True, address=f"192.0.2.{n}, 198.51.100.7") for n in range(3)]
    for reader in readers:
        reader.open("story-8")
    assert site.rows(schema.clicks, reader_id=readers[-1].reader_id)[0].history_only


def test_without_a_configured_proxy_one_address_is_held_to_its_limits(tmp_path, monkeypatch):
    for name in ("VIEWS", "BOXES_SEEN", "BOX_CLICKS", "ERASURES"):
        monkeypatch.setattr(limits, name, getattr(limits, name)._replace(hourly=8))
    with live_site(tmp_path) as site:
        statuses = []
        for story in STORIES[:20]:
            reader = site.reader(consents=True)
            reader.see(box := reader.open(story))
            reader.click(box)
            statuses.append(reader.send("forget", reader="0" * 32).status_code)
        for table in (schema.clicks, schema.lists, schema.list_clicks):
            assert len(site.rows(table)) == 8
        assert statuses == [202] * 8 + [429] * 12
        assert "serving.proxies" in site.api.get("/healthz").json()["problems"]["limits"]


def test_limits_end_with_their_hour_and_their_day(monkeypatch):
    counted, address_limits = [], limits.AddressLimits()
    for hour in (0, 1, 2, 3, 24):
        monkeypatch.setattr(limits, "monotonic", lambda hour=hour: 3600 * hour)
        counted.append(sum(address_limits.allows(limits.VIEWS_OF_A_STORY, "a") for _ in range(9)))
    assert counted == [2, 2, 1, 0, 2]
    assert limits.network_of("::ffff:192.0.2.1") == "192.0.2.1"


@pytest.mark.slow
@pytest.mark.parametrize("mode", schemathesis.GenerationMode)
def test_generated_requests_get_no_server_error(site, mode):
    description = schemathesis.openapi.from_dict(site.api.get("/openapi.json").json())
    operations = [found.ok() for found in description.get_all_operations()]
    calls = [one.as_strategy(generation_mode=mode) for one in operations if "/box/" in one.path]
    headers = {"Origin": site.web.url, "User-Agent": AGENT}

    @given(strategies.one_of(calls))
    @settings(
        max_examples=300, derandomize=True, deadline=None, suppress_health_check=[*HealthCheck]
    )
    def check(case):
        response = case.call(base_url=str(site.api.base_url), headers=headers)
        assert response.status_code < 500
        case.validate_response(response, checks=[schemathesis.checks.response_schema_conformance])

    check()


def test_one_address_gets_few_searches_for_a_robot_s_name(monkeypatch):
    searched, counters = [], limits.AddressLimits()
    monkeypatch.setattr(visitor._crawlers, "is_crawler", searched.append)
    monkeypatch.setattr(visitor, "_verdicts", {})

    def counts(address, build):
        headers = {b"user-agent": f"{AGENT} Build/{build}".encode()}
        return visitor.Visitor.of(address, headers, counters).counts

    most = limits.NEW_AGENTS.hourly
    assert [counts("10.0.0.1", n) for n in range(2 * most)] == [True] * most + [False] * most
    assert len(searched) == most
    assert counts("10.0.0.1", 0)
    assert counts("10.0.0.2", most) and counts("10.0.0.1", most)
