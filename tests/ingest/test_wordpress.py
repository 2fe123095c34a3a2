"""Against a real HTTP server that answers as WordPress does."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pandas as pd
import pytest

from citydesk.errors import CitydeskError
from citydesk.ingest import web, wordpress
from citydesk.ingest.articles import load_articles, poll_articles, read_articles
from citydesk.ingest.settings import SourceSettings

POSTS = [
    {
        "id": number,
        "link": f"https://x.no/2026/03/story-{number}/",
        "status": "draft" if number == 2 else "publish",
        "date": "2026-03-04T09:00:00",
        "date_gmt": "2026-03-04T08:00:00",
        "title": {"rendered": "Mayor&#8217;s <em>plan</em>"},
        "content": {"rendered": "<p>One.</p><p>Two.</p>", "protected": number == 3},
        "categories": [1, 7],
    }
    for number in range(1, 231)
]
CATEGORIES = [
    {"id": 1, "name": "Uncategorized", "parent": 0},
    {"id": 5, "name": "Arts &amp; Life", "parent": 0},
    {"id": 7, "name": "Music", "parent": 5},
]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        site, url = self.server, urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        route = query.get("rest_route", url.path.removeprefix("/wp-json"))
        link = {"Link": f'<{site.url}/wp-json/>; rel="https://api.w.org/"'}
        if site.faults:
            fault = site.faults.pop()
            return site.closing.wait(0.3) if fault == "silence" else self.answer(fault)
        if route == "/":
            return self.answer(200, b"<html></html>", link | {"Content-Type": "text/html"})
        if route == "/feed":
            return self.answer(200, site.feed, link)
        records = {"/wp/v2/posts": POSTS, "/wp/v2/categories": CATEGORIES}.get(route)
        if not records:
            return self.answer(404)
        size, page = int(query.get("per_page", 10)), int(query.get("page", 1))
        pages = -(-len(records) // size)
        if size > 100 or page > pages:
            return self.answer(400)
        ordered = records if query.get("order") == "asc" else records[::-1]
        body = json.dumps(ordered[(page - 1) * size : page * size]).encode()
        status, body = site.replaced.get((route.split("/")[-1], page), (200, body))
        self.answer(status, body, {"X-WP-TotalPages": pages} if site.counts_pages else {})

    def answer(self, status, body=b"", headers=()):
        self.send_response(status)
        for name, value in dict(headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def site(samples, monkeypatch):
    monkeypatch.setattr(web, "RETRY_DELAYS", (0, 0))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as site:
        site.url = f"http://127.0.0.1:{site.server_port}"
        site.faults, site.counts_pages, site.closing = [], True, threading.Event()
        site.replaced = {}
        site.feed = (samples / "feed.rss").read_bytes()
        threading.Thread(target=site.serve_forever, args=(0.01,)).start()
        yield site
        site.closing.set()
        site.shutdown()


@pytest.mark.parametrize("path", ["", "/wp-json/", "/wp-json/wp/v2/posts", "/?rest_route=/"])
def test_all_published_posts_as_plain_text(path, site):
    articles = read_articles(site.url + path)
    assert articles["article_id"].tolist() == ["1", *map(str, range(4, 231))]
    first = articles.loc[0, ["title", "body", "category", "subcategory"]].tolist()
    assert first == ["Mayor’s plan", "One. Two.", "Arts & Life", "Music"]
    assert articles["published_at"][0] == pd.Timestamp("2026-03-04T08:00Z")


def test_paging_ends_without_a_count(site):
    site.counts_pages = False
    assert len(read_articles(f"{site.url}/wp-json")) == 228


def test_a_poll_takes_only_the_newest(site):
    assert poll_articles(f"{site.url}/wp-json")["article_id"].astype(int).min() == 131


def test_passing_faults_are_retried(site):
    site.faults = [503, 429]
    assert len(read_articles(f"{site.url}/feed")) == 5


@pytest.mark.parametrize(
    ("faults", "message"),
    [([503] * 3, "answered 503"), ([401], "answered 401"), ([200], "WordPress's JSON")],
)
def test_a_refusal_is_reported_without_the_password(faults, message, site):
    site.faults = faults
    with pytest.raises(CitydeskError, match=message) as refusal:
        read_articles(site.url.replace("//", "//desk:secret@") + "/wp-json")
    assert "secret" not in str(refusal.value)


def test_a_silent_site_is_given_up(site, monkeypatch):
    monkeypatch.setattr(web, "READ_TIMEOUT", 0.02)
    site.faults = ["silence"] * 3
    with pytest.raises(CitydeskError, match="did not answer"):
        read_articles(f"{site.url}/feed")


@pytest.mark.parametrize(("module", "limit"), [(web, "MAX_FEED_BYTES"), (wordpress, "MAX_PAGES")])
def test_limits(module, limit, site, monkeypatch):
    monkeypatch.setattr(module, limit, 2)
    with pytest.raises(CitydeskError, match="the limit"):
        read_articles(f"{site.url}/wp-json")


@pytest.mark.parametrize(
    ("pages", "answer", "message"),
    [([2], (400, b""), "page 2 answered 400"), ([2, 3], (200, b"[]"), "page 3 is empty")],
)
def test_posts_that_end_before_the_promised_page(pages, answer, message, site):
    site.replaced = {("posts", page): answer for page in pages}
    with pytest.raises(CitydeskError, match=f"promises 3 pages.*{message}"):
        read_articles(f"{site.url}/wp-json")


def test_an_empty_page_is_noted_and_does_not_end_the_posts(site, tmp_path):
    site.replaced = {("posts", 2): (200, b"[]")}
    found = load_articles(f"{site.url}/wp-json", SourceSettings(), tmp_path)
    assert found.published["article_id"].iloc[-1] == "230"
    assert "an empty page" in str(found.summary)


@pytest.mark.parametrize("status", [401, 403, 404])
def test_closed_categories_cost_no_post(status, site, tmp_path):
    site.replaced = {("categories", 1): (status, b"")}
    found = load_articles(f"{site.url}/wp-json", SourceSettings(), tmp_path)
    assert (len(found.published), set(found.published["category"])) == (228, {""})
    assert f"categories answered {status}" in str(found.summary)


@pytest.mark.parametrize("body", ["<b>Notice</b>: x.php {}", "{}\n<b>Notice</b>: x.php"])
def test_stray_text_is_quoted(body, site):
    site.replaced = {("posts", 1): (200, body.format(json.dumps(POSTS[:9])).encode())}
    with pytest.raises(CitydeskError, match=r"sent '<b>Notice</b>: x\.php"):
        read_articles(f"{site.url}/wp-json")


def test_an_api_in_a_link_tag_is_used_only_on_the_sites_own_host(site, web_site):
    tag = "<html><head><link rel='https://api.w.org/' href='{}/wp-json/' /></head></html>"
    web_site.missing = 200, json.dumps([POSTS[0] | {"categories": []}]), {"X-WP-TotalPages": "1"}
    web_site.pages["/"] = 200, tag.format(web_site.url), {}
    assert read_articles(web_site.url)["article_id"].tolist() == ["1"]

    web_site.pages["/"] = 200, tag.format(site.url), {}
    with pytest.raises(CitydeskError, match="not an RSS or Atom feed"):
        read_articles(web_site.url)
