"""Reading a story's own page, from a real HTTP server."""

import asyncio
import json
from dataclasses import asdict

import pytest
from httpx import Request, Response
from hypothesis import given, settings
from hypothesis import strategies as st
from web_site import WebSite, story_html

from citydesk.ingest import page_reader
from citydesk.ingest.page_reader import PageReader
from citydesk.ingest.story_page import parse_page

ADDRESS = "https://x.no/news/ferry"


def parsed(html, headers=None, encoding="utf-8"):
    response = Response(200, headers=headers, request=Request("GET", ADDRESS))
    return parse_page(html.encode(encoding), response)


def script(data, wrapping="{}"):
    return f'<script type="application/ld+json">{wrapping.format(json.dumps(data))}</script>'


def read(site, url):
    return asyncio.run(PageReader([f"{site.url}/feed"], pause=0).read(url))


EXPECTED = {
    "url": "https://x.no/news/ferry-stays",
    "title": "Færge & storm",
    "subtitle": "No trips today.",
    "category": "Traffic",
    "published_at": "2026-03-14T09:00:00+01:00",
    "image": "https://x.no/ferry.jpg",
    "paywalled": True,
    "noindex": False,
    "is_locked": False,
}
STORY = {
    "@type": ["Thing", "ReportageNewsArticle"],
    "headline": "Færge &amp; storm",
    "description": "No trips today.",
    "articleSection": ["Traffic", "Weather"],
    "datePublished": "2026-03-14T09:00:00+01:00",
    "image": ["/ferry.jpg"],
    "isAccessibleForFree": "False",
}
GRAPH = [
    {"@type": "WebPage", "datePublished": "2001-01-01"},
    STORY | {"image": {"@id": "#picture"}, "isAccessibleForFree": False},
    {"@type": "ImageObject", "@id": "#picture", "url": "https://x.no/ferry.jpg"},
]
OPEN_GRAPH = """
    <meta property="og:site_name" content="Quay Post">
    <meta property="og:title" content="Færge &amp; storm | Quay Post">
    <meta name="description" content="No trips today.">
    <meta property="article:section" content="Traffic">
    <meta property="article:published_time" content="2026-03-14T09:00:00+01:00">
    <meta property="og:image" content="//x.no/ferry.jpg">
    <meta property="article:content_tier" content="locked">
"""


@pytest.mark.parametrize(
    "tags",
    [
        script(STORY),
        script([{"@type": "Organization"}, STORY], "//<![CDATA[\n{}\n//]]>"),
        script({"@graph": GRAPH}),
        script({"@type": "WebPage", "mainEntity": STORY}),
        OPEN_GRAPH,
        script(STORY, "{{broken {}") + OPEN_GRAPH,
    ],
)
def test_a_story_from_either_kind_of_tags(tags):
    assert asdict(parsed(f'<link rel="Canonical" href="ferry-stays">{tags}')) == EXPECTED


@pytest.mark.parametrize(
    ("head", "headers"),
    [('<meta charset="iso-8859-1">', {}), ("", {"Content-Type": "text/html; charset=latin1"})],
)
def test_a_page_in_another_encoding(head, headers):
    assert parsed(head + OPEN_GRAPH, headers, "latin1").title == "Færge & storm"


def test_a_list_of_stories_has_no_date():
    listed = {"@type": "CollectionPage", "mainEntity": {"itemListElement": [STORY]}}
    page = parsed(f"<title>Traffic</title>{script(listed)}")
    assert (page.url, page.title, page.published_at) == (ADDRESS, "Traffic", "")


def test_an_image_is_on_the_web():
    assert parsed(story_html(ADDRESS, image="javascript:alert(1)")).image == ""


@pytest.mark.parametrize(
    ("rule", "noindex"),
    [("NOINDEX,follow", True), ("none", True), ("index, max-image-preview: none", False)],
)
def test_noindex_in_a_tag_or_a_header(rule, noindex):
    assert parsed(f'<meta name="robots" content="{rule}">').noindex == noindex
    assert parsed("", {"X-Robots-Tag": rule}).noindex == noindex


KEYS = st.sampled_from([*STORY, "@graph", "@id", "@value", "mainEntity", "url"])
LEAVES = st.none() | st.booleans() | st.integers() | st.sampled_from(["Article", "//[", " ", "a"])
VALUES = st.recursive(
    LEAVES, lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner), max_leaves=8
)


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.dictionaries(KEYS, VALUES))
def test_any_json_gives_text(data):
    page = parsed(script({"@type": "Article"} | data))
    assert {type(text) for text in (page.title, page.category, page.published_at)} == {str}
    assert page.image == "" or page.image.startswith("https://x.no/")


def test_a_page_is_found_however_much_of_its_address_is_given(web_site):
    url = web_site.story("/news/ferry/")
    web_site.redirect("/news/ferry", "/news/ferry/")
    for given_url in (url, f"{web_site.host}/news/ferry", "/news/ferry"):
        assert read(web_site, given_url).page.url == url


def test_no_other_host_is_asked(web_site):
    with WebSite() as other:
        url = other.story("/news/ferry")
        web_site.redirect("/away", url)
        web_site.redirect("/away-too", url.removeprefix("http:"))
        disguised = f"http://{web_site.host}@{other.host}/news/ferry"
        for address in (url, url[5:], url[7:], disguised, disguised[7:], "/away", "/away-too"):
            response = read(web_site, address)
            assert response.page is None and not response.is_gone
        assert other.requests == []


def test_limits_of_size_time_and_redirects(web_site, monkeypatch):
    monkeypatch.setattr(page_reader, "MAX_PAGE_BYTES", 1_000)
    web_site.pages["/long"] = 200, story_html("/long") + "<p>æ" * 10_000 + OPEN_GRAPH, {}
    page = read(web_site, "/long").page
    assert (page.title, page.category) == ("Ferry stays in port", "")

    web_site.redirect("/loop", "/loop")
    assert read(web_site, "/loop").page is None
    assert web_site.requests.count("/loop") == page_reader.MAX_REDIRECTS + 1

    monkeypatch.setattr(page_reader, "PAGE_SECONDS", 0.05)
    web_site.instead = "silence"
    assert read(web_site, "/long").status == 0
