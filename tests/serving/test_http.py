"""The calls, on a real server in a thread whose clock stands just after the end of the log."""

import functools
import http.server
import json
import shutil
import threading
from urllib.parse import quote

import httpx
import pandas as pd
import pytest
import schemathesis
from click.testing import CliRunner
from hypothesis import HealthCheck, given, settings, strategies
from playwright.sync_api import expect, sync_playwright
from serving.newsroom import Site, eventually, new_name, registry_of, running, served_copy

import citydesk
from citydesk.cli import main
from citydesk.data.tables import HOUR, microseconds, timestamp
from citydesk.serving.credentials import find_token
from citydesk.serving.server import application

FEED = """<?xml version="1.0"?><rss version="2.0"><channel><title>Paper</title>{}</channel></rss>"""
ITEM = """<item><guid isPermaLink="false">{0}</guid><link>https://paper.example/news/{0}</link>
<title>{1}</title><category>{0}</category><pubDate>Mon, 01 Jan 2001 00:00:00 GMT</pubDate></item>"""


@pytest.fixture(scope="module")
def feed(tmp_path_factory):
    class Quiet(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    file = tmp_path_factory.mktemp("site") / "feed.xml"
    file.write_text(FEED.format(ITEM.format("first-story", "First")))
    handler = functools.partial(Quiet, directory=file.parent)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield file, f"http://127.0.0.1:{server.server_port}/feed.xml"
        server.shutdown()


@pytest.fixture(scope="module")
def project(trained_project, tmp_path_factory, feed):
    folder = tmp_path_factory.mktemp("served") / "project"
    return served_copy(trained_project, folder, champion_seconds=0.2, feed=feed[1], feed_seconds=1)


@pytest.fixture(scope="module")
def log(project):
    return pd.read_parquet(project.reader_log)


@pytest.fixture(scope="module")
def clock(log):
    return int(microseconds(log["time"]).max()) + HOUR


@pytest.fixture(scope="module")
def site(project, clock):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("citydesk.store.live_model.now", lambda: clock)
        with running(application(project)) as port, Site(project, port) as site:
            yield site


def test_answers_equal_the_python_interface_s_for_the_same_clicks(site, project, log, clock):
    """This runs first, before other tests post anything."""
    eventually(lambda: site.offers("first-story"))
    site.delete("/v1/articles/first-story").raise_for_status()
    project.editorial.write_text("max_per_category: {default: 5}\nmin_local_share: 0.5")
    model = citydesk.load(project.bundles / "best")
    latest = log.tail(200)
    clicks = latest.assign(
        reader_id=latest["reader_id"].to_numpy()[::-1],
        time=pd.date_range(end=timestamp(clock - 1000), periods=200, freq="s"),
    )
    for batch in (clicks[:150], clicks[150:], clicks[100:]):
        rows = batch.to_json(orient="records", date_format="iso", date_unit="us")
        site.send_rows("clicks", *json.loads(rows))
    model.observe(clicks)
    article, category = latest["article_id"].iloc[-1], model.catalogue.categories.names[0]
    context = {column: latest[column].iloc[0] for column in model.context}
    filters = [{}, {"reading": article}, {"exclude": [article]}, {"category": category}]
    filters += [{"locality": "nonlocal"}, {"max_age_hours": 5}]
    for reader in ["stranger", *clicks["reader_id"].unique()[:5]]:
        for query in filters:
            served = pd.DataFrame(
                site.answer(reader_id=reader, k=8, **context, **query)["articles"]
            )
            expected = model.recommend(reader, 8, timestamp(clock), context, **query)
            assert served["article_id"].tolist() == expected["article_id"].tolist()
            assert served["score"].tolist() == pytest.approx(expected["score"].tolist(), abs=1e-4)
    project.editorial.write_text("{}")


def test_a_new_article_rises_with_many_readers_but_not_with_one_who_repeats(site, clock):
    published = timestamp(clock - HOUR).isoformat()
    # With a locality, or the label that comes in the background would move its score.
    story = {"published_at": published, "title": "Tromsø <b>", "locality": "local"}
    read, reloaded = (site.publish(**story) for _ in range(2))

    def score(article):
        return site.answer(category=article)["articles"][0]["score"]

    site.send_rows("clicks", {"reader_id": "fan", "article_id": reloaded})
    once = score(reloaded)
    site.send_rows("clicks", *[{"reader_id": "fan", "article_id": reloaded}] * 300)
    assert score(reloaded) == once
    site.send_rows(
        "clicks", *({"reader_id": n, "article_id": read} for n in range(10**6, 10**6 + 300))
    )
    assert read in site.listed(k=3)
    assert score(read) > score(reloaded)
    assert site.answer(category=read)["articles"][0]["title"] == "Tromsø <b>"
    assert not site.offers(read, reader_id="1000007")
    assert site.offers(read, reader_id="01000007")


@pytest.mark.parametrize(
    ("kind", "row", "message"),
    [
        ("clicks", {"article_id": "a"}, "'reader_id'"),
        ("clicks", {"reader_id": "r"}, "article_id or url"),
        ("clicks", {"reader_id": " ", "article_id": "a"}, "not blank"),
        ("clicks", {"reader_id": True, "article_id": "a"}, "'reader_id'"),
        ("clicks", {"reader_id": "é" * 501, "article_id": "a"}, "1000 bytes"),
        ("clicks", {"reader_id": "r\n", "article_id": "a"}, "line break"),
        ("clicks", {"reader_id": "r\0", "article_id": "a"}, "NUL"),
        ("clicks", {"reader_id": "r", "article_id": "a", "time": "tomorrow"}, "'time'"),
        ("clicks", {"reader_id": "r", "article_id": "a", "time": "2199-01-01T00:00Z"}, "ahead"),
        ("clicks", {"reader_id": "r", "article_id": "a", "timestamp": "2020-01-01"}, "'time'"),
        ("clicks", {"reader_id": "r", "article_id": "a", "region": ["north"]}, "'region'"),
        ("clicks", "a1", "object"),
        ("articles", {"article_id": "a", "locality": "nearby"}, "local, nonlocal"),
        ("articles", {"article_id": "a", "catagory": "news"}, "'catagory'"),
        ("articles", {"article_id": "a", "published_at": "0001-01-01T00:00+09:00"}, "year"),
    ],
)
def test_a_bad_row_is_named_and_rejects_its_whole_batch(site, kind, row, message):
    article, before = site.publish(locality="local"), site.listed()
    good = {"article_id": article} | ({"reader_id": "r"} if kind == "clicks" else {"category": "x"})
    response = site.post(f"/v1/{kind}", json=[good, row])
    assert (response.status_code, response.json()["row"]) == (422, 1)
    assert message in response.json()["detail"]
    assert site.offers(article, reader_id="r")
    assert site.listed() == before


def test_what_is_past_a_limit_is_refused(site):
    click = {"reader_id": "r", "article_id": "a"}
    assert site.post("/v1/clicks", json=[click] * 10_001).status_code == 413
    assert site.post("/v1/articles", json=[{"article_id": "a"}] * 1_001).status_code == 413
    for body in (iter([b" " * 10**6] * 11), b" " * (10**7 + 1)):
        response = site.post("/v1/clicks", content=body)
        assert (response.status_code, "10,000,000" in response.json()["detail"]) == (413, True)
    for body in (b"", b"[{", b'["\\ud800"]', b"\xff", b"null", b"[" * 10**5, json.dumps(click)):
        assert site.post("/v1/clicks", content=body).status_code == 422
    for query in ({"k": 0}, {"k": 101}, {"locality": "near"}, {"exclude": ["a"] * 201}):
        assert site.get("/v1/recommendations", params=query).status_code == 422
    for query in ({"max_age_hours": 0}, {"max_age_hours": "nan"}, {"paywalled": "maybe"}):
        assert site.get("/v1/recommendations", params=query).status_code == 422
    assert len(site.listed(k=100, reader_id="")) == 100


@pytest.mark.parametrize("kind", ["application/x-www-form-urlencoded", "text/plain", None])
def test_a_body_is_json_under_any_content_type(site, kind):
    article = new_name()
    body = json.dumps([{"article_id": article, "category": article, "published_at": "2001-01-01"}])
    headers = {"Content-Type": kind} if kind else {}
    assert site.post("/v1/articles", content=body, headers=headers).json()["stored"] == 1
    assert site.offers(article)


def test_paywalled_and_old_stories_can_be_left_out(site):
    category = new_name()
    free = site.publish(category=category, published_at="2001-01-01")
    paid = site.publish(category=category, paywalled=True, published_at="2002-01-01")
    assert set(site.listed(category=category, paywalled="", max_age_hours="")) == {free, paid}
    assert site.listed(category=category, paywalled="false") == [free]
    assert site.listed(category=category, max_age_hours=24) == []


def test_a_blank_parameter_is_left_out_and_the_last_of_a_repeated_one_counts(site, log):
    blank = dict.fromkeys(("reader_id", "k", "reading", "category", "locality", "exclude"), "")
    listed = site.listed()
    assert site.listed(**blank, region="") == listed
    assert site.listed(k=[5, 3], exclude=[listed[0], "", listed[2]]) == [listed[1], *listed[3:5]]
    region = log["region"].iloc[0]
    repeated, once, without = (site.answer(region=r) for r in (["elsewhere", region], region, ""))
    assert repeated["articles"] == once["articles"] != without["articles"]


def test_no_error_repeats_a_value(site):
    private = "private\0"
    responses = [
        site.get("/v1/recommendations", params={"reader_id": private}),
        site.get("/v1/recommendations", params={"k": private}),
        site.post("/v1/clicks", json=[{"reader_id": private, "article_id": "a"}]),
        site.post("/v1/clicks", json={"reader_id": private}),
        site.post("/v1/clicks", content=f"[{private}"),
        site.delete(f"/v1/readers/{quote(private)}"),
    ]
    for response in responses:
        assert response.status_code == 422
        assert isinstance(response.json()["detail"], str)
        assert "private" not in response.text


def test_every_v1_call_needs_the_token(site, project):
    paths = site.get("/openapi.json").json()["paths"]
    calls = [(m, p) for p, methods in paths.items() for m in methods if p.startswith("/v1")]
    assert len(calls) == 8
    assert all(paths[path][method]["security"] == [{"token": []}] for method, path in calls)
    for header in ("", "Bearer", "Bearer wrong", site.token, f"Basic {site.token}"):
        for method, path in calls:
            assert site.request(method, path, headers={"Authorization": header}).status_code == 401
    assert httpx.get(site.base_url.join("/healthz"), trust_env=False).status_code == 200
    assert (project.state / "token").stat().st_mode & 0o077 == 0


def test_the_token_is_kept_across_starts_and_the_variable_wins(tmp_path, monkeypatch):
    assert find_token(tmp_path / "token") == find_token(tmp_path / "token")
    monkeypatch.setenv("CITYDESK_TOKEN", "from-the-environment")
    assert find_token(tmp_path / "token") == "from-the-environment"


def test_any_spelling_of_a_url_is_the_same_article(site):
    slug = f"paper.example/news/bridge-{new_name()}"
    article = site.publish(url=f"https://www.{slug}/")
    site.send_rows("clicks", {"reader_id": "r", "url": f"http://{slug}/amp/?utm_source=x#top"})
    assert not site.offers(article, reader_id="r")
    assert not site.offers(article, reading=f"https://{slug}")
    assert not site.offers(article, exclude=f"https://{slug}?fbclid=1")
    assert site.offers(article)
    site.delete(f"/v1/articles/{quote(f'https://{slug}?utm_source=y', safe='')}").raise_for_status()
    site.publish(article_id=article)
    assert not site.offers(article)
    assert site.send_rows("clicks", {"reader_id": "r", "url": "https://paper.example/"}) == 0


def test_a_story_read_before_it_is_posted_is_one_story_with_its_clicks(site):
    section = "fires"
    url = f"https://paper.example/{section}/fire-at-the-mill"
    clicks = [{"reader_id": f"early-{n}", "url": url} for n in range(300)]
    assert site.post("/v1/clicks", json=clicks).json()["not_found"] == 300
    assert site.listed(category=section) == []
    site.publish(article_id=section, url=url)
    assert site.offers(section)
    assert section in site.listed(k=3, ranker="trending")
    assert not site.offers(section, reader_id="early-7")
    assert not site.offers(section, reading=url)
    assert site.delete(f"/v1/articles/{section}").status_code == 204
    assert not {section, url.removeprefix("https://")} & set(site.listed(k=100))


@pytest.mark.parametrize(
    ("name", "outcome"),
    [
        ("https://other.example/win/free-bonus-today", "not_found"),
        ("https://paper.example/news/no-such-story-here", "not_found"),
        ("no-such-id", "not_found"),
        ("https://paper.example/account/reset-password/t0ken?email=ann@x.example", "dropped"),
        ("undefined", "dropped"),
    ],
)
def test_a_click_makes_no_article(site, name, outcome):
    before = site.listed(k=100)
    clicks = [{"reader_id": f"stray-{n}", "article_id": name} for n in range(50)]
    assert site.post("/v1/clicks", json=clicks).json()[outcome] == 50
    assert site.listed(k=100) == before


def test_a_write_says_what_became_of_its_rows(site):
    def receipt(kind, *rows):
        return {k: n for k, n in site.post(f"/v1/{kind}", json=rows).json().items() if n}

    article = {"article_id": new_name(), "title": "Once"}
    assert receipt("articles", article, article) == {"accepted": 2, "stored": 1, "repeated": 1}
    click = {"reader_id": new_name(), "article_id": article["article_id"]}
    others = [click | {"article_id": name} for name in ("https://paper.example/", "unheard-of")]
    each = dict.fromkeys(("stored", "repeated", "dropped", "not_found"), 1)
    assert receipt("clicks", click, click, *others) == {"accepted": 3, **each}
    known = {"articles": article["article_id"], "readers": click["reader_id"]}
    for kind, name in (known | {"withdrawals": article["article_id"]}).items():
        assert site.delete(f"/v1/{kind}/{name}").status_code == 204
        missing = site.delete(f"/v1/{kind}/{new_name()}")
        assert (missing.status_code, missing.json()["not_found"]) == (202, 1)


def test_an_answer_holds_what_a_box_shows(site):
    shown = {
        "title": "Ferry stays in port",
        "subtitle": "Too much wind",
        "url": f"https://paper.example/news/{new_name()}",
        "image": "https://paper.example/ferry.jpg",
        "locality": "local",
        "published_at": "2001-02-03T04:05:06Z",
        "paywalled": True,
    }
    article = site.publish(**shown)
    (answer,) = site.answer(category=article)["articles"]
    assert answer == shown | {"article_id": article, "category": article, "score": answer["score"]}
    refused = site.post("/v1/articles", json=[{"article_id": article, "image": "javascript:x"}])
    assert refused.status_code == 422


def test_an_undated_story_is_published_as_it_arrives_and_can_be_pinned(site, project):
    site.send_rows("articles", {"article_id": (article := new_name()), "category": article})
    assert site.offers(article)
    project.editorial.write_text(
        f"pins: [{{article: '{article}', place: 2, until: 2199-01-01T00:00Z}}]"
    )
    assert site.listed()[1] == article
    project.editorial.write_text("{}")


def test_a_story_follows_its_status_but_only_a_call_undoes_a_withdrawal(site):
    article = site.publish(status="draft", url=(url := f"https://paper.example/news/{new_name()}"))
    assert not site.offers(article)
    for status, is_listed in (("publish", True), ("trash", False), (None, False), ("live", True)):
        site.send_rows("articles", {"article_id": article, "status": status})
        assert site.offers(article) == is_listed
    site.delete(f"/v1/articles/{quote(url, safe='')}")
    site.send_rows("clicks", {"reader_id": "r", "url": url.replace("news", "News")})
    site.publish(article_id=article, status="published")
    assert site.listed(category=article) == []
    site.delete(f"/v1/withdrawals/{article}")
    assert site.offers(article)
    assert site.post("/v1/articles", json=[{"article_id": "a", "status": "?"}]).status_code == 422


@pytest.mark.parametrize(
    "rule", ["block: {articles: [%s]}", "pins: [{article: %s, place: 1, until: 2199-01-01T00:00Z}]"]
)
def test_health_shows_a_rule_that_names_no_story(site, project, rule):
    project.editorial.write_text(rule % (article := f"a{new_name()}"))
    eventually(lambda: "rules" in site.problems())
    assert article not in site.get("/healthz").text
    site.publish(article_id=article)
    eventually(lambda: "rules" not in site.problems())
    project.editorial.write_text("{}")


def test_an_article_withdrawn_before_it_arrives_stays_withdrawn(site):
    article, url = new_name(), f"https://paper.example/news/{new_name()}"
    for name in (article, quote(url, safe="")):
        site.delete(f"/v1/articles/{name}").raise_for_status()
    assert not site.offers(site.publish(article_id=article))
    assert not site.offers(site.publish(url=url))


def test_an_article_is_labelled_by_the_chain_until_an_editor_says_otherwise(site, project):
    articles = pd.read_parquet(project.articles)
    local = articles[articles["locality"] == "local"].iloc[0]
    site.publish(article_id=local["article_id"], title="Untitled")
    article = site.publish(article_id="unlabelled", title=local["title"])
    label = eventually(
        lambda: [name for name in ("local", "nonlocal") if site.offers(article, locality=name)]
    )
    assert label == ["local"]
    assert site.offers(local["article_id"], locality="local")
    site.publish(article_id=article, locality="Non-local")
    site.publish(article_id=article, locality="", title=local["title"])
    assert site.offers(article, locality="nonlocal")


def test_the_feed_brings_new_articles_and_corrections_under_the_known_id(site, feed):
    site.publish(article_id="cms-7", url="https://paper.example/news/old-story", title="Typo")
    items = ITEM.format("new-story", "New") + ITEM.format("old-story", "Corrected")
    feed[0].write_text(FEED.format(items))
    eventually(lambda: site.offers("new-story"))
    (article,) = site.answer(category="old-story")["articles"]
    assert (article["article_id"], article["title"]) == ("cms-7", "Corrected")


def test_it_keeps_serving_and_says_so_while_the_registry_is_down(site, project):
    database = registry_of(project).store.database
    aside = database.rename(database.with_suffix(".aside"))
    eventually(lambda: "registry" in site.problems())
    assert len(site.listed()) == 10
    assert 'citydesk_problem{part="registry"} 1.0' in site.get("/metrics").text
    aside.rename(database)
    eventually(lambda: "registry" not in site.problems())


def test_python_honours_what_was_removed_over_http(site, project, log):
    reader, before = log["reader_id"].iloc[0], citydesk.load(project.bundles / "trending")
    best = before.recommend(k=1)["article_id"][0]
    site.delete(f"/v1/readers/{reader}").raise_for_status()
    site.delete(f"/v1/articles/{best}").raise_for_status()
    after = citydesk.load(project.bundles / "trending")
    assert set(before.reader_ids) - set(after.reader_ids) == {reader}
    assert best not in after.recommend()["article_id"].tolist()


def test_the_service_and_python_keep_the_rules_of_a_file_that_vanished(site, project):
    best = citydesk.load(project.bundles / "trending").recommend(k=1)["article_id"][0]
    held = site.publish()
    project.editorial.write_text(f"block: {{articles: [{held}, {best}]}}")
    assert not site.offers(held)
    project.editorial.unlink()
    eventually(lambda: "editorial" in site.problems())
    assert not site.offers(held)
    assert best not in citydesk.load(project.bundles / "trending").recommend()["article_id"].array
    project.editorial.write_text("{}")
    eventually(lambda: "editorial" not in site.problems())
    assert site.offers(held)


def test_a_broken_rules_file_stops_the_start(trained_project, tmp_path, monkeypatch):
    project = served_copy(trained_project, tmp_path / "project")
    project.editorial.write_text("block: [")
    monkeypatch.chdir(project.root)
    result = CliRunner().invoke(main, ["serve", "--port=0"])
    assert result.exit_code == 1
    assert "editorial.yaml, line 1" in result.output


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_the_api_page_needs_no_other_host(site):
    outside = []

    def keep_inside(route):
        if route.request.url.startswith(str(site.base_url)):
            return route.continue_()
        outside.append(route.request.url)
        return route.abort()

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.route("**/*", keep_inside)
        page.goto(f"{site.base_url}/docs")
        expect(page.get_by_text("/v1/recommendations")).to_be_visible(timeout=60_000)
        expect(page.get_by_role("button", name="Authorize", exact=True)).to_be_visible()
    assert outside == []


@pytest.mark.slow
@pytest.mark.parametrize("mode", schemathesis.GenerationMode)
def test_generated_requests_get_no_server_error_and_only_described_answers(site, mode):
    description = schemathesis.openapi.from_dict(site.get("/openapi.json").json())
    operations = [found.ok() for found in description.get_all_operations()]
    calls = [each.as_strategy(generation_mode=mode) for each in operations if "v1" in each.path]

    @given(strategies.one_of(calls))
    @settings(
        max_examples=80, derandomize=True, deadline=None, suppress_health_check=[*HealthCheck]
    )
    def check(case):
        response = case.call(base_url=str(site.base_url), headers={**site.headers})
        assert response.status_code < 500
        case.validate_response(response, checks=[schemathesis.checks.response_schema_conformance])

    check()
