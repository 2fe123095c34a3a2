"""The service beside a site that has a feed, or only its pages."""

import asyncio
import logging
from datetime import UTC, datetime, timedelta

import pytest
from pydantic import ValidationError
from web_site import WebSite, story_html

from citydesk.ingest import page_reader
from citydesk.project.settings import ServingSettings
from citydesk.serving.polling import clicked_pages, page_checks
from citydesk.serving.polling.listed import ListedStories

pytestmark = pytest.mark.slow

TODAY = datetime.now(UTC).replace(microsecond=0) - timedelta(hours=1)
DATED = {"datePublished": TODAY.isoformat(), "articleSection": "Harbour"}
FERRY, BRIDGE, MILL = (f"/news/{s}" for s in ("ferry-stays-in", "bridge-is-shut", "mill-to-close"))
GONE = 404, "", {}


def item(guid, url, more=f"<category>Harbour</category><pubDate>{TODAY}</pubDate>"):
    named = f'<guid isPermaLink="false">{guid}</guid><title>Story {guid}</title>'
    return f"<item>{named}<link>{url}</link>{more}</item>"


def set_feed(site, *items):
    feed = f'<rss version="2.0"><channel>{"".join(items)}</channel></rss>'
    site.pages["/feed"] = 200, feed, {"Content-Type": "application/rss+xml"}


@pytest.fixture
def news(serve, web_site):
    """Trained on a feed, which holds the stories a, b and c."""
    urls = [web_site.story(path, **DATED) for path in (FERRY, BRIDGE, MILL)]
    set_feed(web_site, *map(item, "abc", urls, strict=True))
    news = serve(feed=f"{web_site.url}/feed")
    news.service.live.model.intake.clicks_add = "pages"
    assert news.ask_site() == set()
    assert news.listed() == set("abc")
    return news


def test_a_story_leaves_with_its_page_and_comes_back_with_it(news, web_site):
    page = web_site.pages[FERRY]
    locked = 200, page[1].replace("<p>", '<form class="post-password-form">'), {}
    merged = 301, "", {"Location": BRIDGE}
    for absent in (GONE, (410, "", {}), locked, merged):
        web_site.pages[FERRY] = absent
        news.ask_site()
        assert news.listed() == set("bc"), absent
        news.restart_polling()  # the feed still holds it
        news.ask_site()
        assert news.listed() == set("bc"), absent
        web_site.pages[FERRY] = page
        news.ask_site()
        assert news.listed() == set("abc")


def test_a_site_in_trouble_withdraws_and_restores_nothing(news, web_site, monkeypatch):
    captcha = 200, "<title>Just a moment</title>", {}
    set_feed(web_site)
    web_site.pages[MILL] = GONE
    news.ask_site()
    assert news.listed() == set("ab")

    walls = [(status, "No.", {}) for status in (401, 402, 403, 429, 451, 500, 503)]
    walls += [captcha, (302, "", {"Location": "/members"}), (302, "", {"Location": "/login"})]
    page = web_site.pages[FERRY]
    for wall in walls:
        web_site.pages[FERRY] = wall
        news.ask_site()
        assert news.listed() == set("ab"), wall
    web_site.pages[FERRY] = page

    monkeypatch.setattr(page_reader, "PAGE_SECONDS", 0.05)
    for everything in (*walls, GONE, (410, "", {})):
        web_site.instead = everything
        assert news.ask_site() == {"feed"}
        assert news.listed() == set("ab"), everything
    web_site.instead = None
    web_site.pages[FERRY] = "silence"
    assert news.ask_site() == set()
    assert news.stories()["a"]["title"] == "Story a"


def test_what_another_worker_lists_is_checked_too(news, web_site, monkeypatch):
    monkeypatch.setattr(page_checks, "NEW_READERS_STORIES", 1)
    set_feed(web_site)
    asyncio.run(ListedStories(news.service).share())
    news.service.listed.clear()
    web_site.pages[FERRY] = web_site.pages[MILL] = GONE
    news.ask_site()
    assert news.listed() == {"b"}


def test_what_was_posted_stands(news, web_site):
    news.post(article_id="posted", url=f"{web_site.url}/news/not-online-yet")
    news.post(article_id="a", status="unpublished")
    assert news.listed() == {"b", "c", "posted"}
    news.ask_site()
    assert news.listed() == {"b", "c", "posted"}


def test_a_page_fills_what_the_feed_leaves_out(news, web_site):
    said = {"image": "/fish.jpg", "description": "Cod.", "isAccessibleForFree": False}
    url = web_site.story("/news/fish-are-back", **said, **DATED)
    set_feed(web_site, item("d", url, more=""))
    news.ask_site()
    story = news.stories()["d"]
    assert (story["title"], story["subtitle"], story["paywalled"]) == ("Story d", "Cod.", True)
    assert (story["image"], story["published_at"]) == (f"{web_site.url}/fish.jpg", TODAY)

    written = news.service.store.position()
    news.ask_site()
    assert news.service.store.position() == written


def test_a_story_from_a_log_gets_its_headline_and_address(news, web_site):
    url = web_site.story("/news/fish-are-back/", headline="The fish are back!", **DATED)
    name = f"{web_site.host}/news/fish-are-back"
    logged = {"article_id": name, "url": f"https://{name}", "title": "fish are back"}
    news.catalogue.update({k: [v] for k, v in (logged | {"category": "news"}).items()})
    news.click(url)
    assert name in news.listed("news")
    news.ask_site()
    story = news.stories()[name]
    assert (story["title"], story["url"], story["published_at"]) == (
        "The fish are back!",
        url,
        TODAY,
    )


def test_a_feeds_ids_and_addresses(news, web_site):
    known, live = (web_site.story(f"/news/{name}", **DATED) for name in ("old-town-hall", "live"))
    moved = web_site.story("/news/ferry-sails-again", **DATED)
    later = f"<category>Harbour</category><pubDate>{TODAY + timedelta(minutes=5)}</pubDate>"
    news.post(article_id="cms-7", url=known)
    news.post(article_id="cms-8", url=live)
    set_feed(
        web_site,
        item("a", moved),
        item("d", known),
        item("e", live),
        item("f", live),
        item("g", web_site.url + MILL, later),
    )
    for _ in range(2):
        news.ask_site()
        news.restart_polling()
        stories = news.stories()
        assert set(stories) == {*"abcefg", "cms-7", "cms-8"}
        assert (stories["a"]["url"], stories["cms-7"]["title"]) == (moved, "Story d")
    assert news.catalogue.index.find(web_site.url + FERRY) == "a"


def test_a_clicked_page_becomes_a_story_with_its_own_date(news, web_site):
    new = web_site.story("/news/fish-are-back", headline="Fish", **DATED)
    old = web_site.story("/news/flood-of-the-century", datePublished="2001-02-03T04:05:06Z")
    news.click(*(f"{new}?visitor={n}" for n in range(2)), old, readers=1)
    news.ask_site()
    assert news.listed() == set("abc")

    news.click(f"{new}?visitor=2", old, old, readers=1)
    news.ask_site()
    story = news.stories()[new.removeprefix("http://")]
    assert (story["title"], story["url"], story["published_at"]) == ("Fish", new, TODAY)
    assert news.catalogue.reads[news.catalogue.code(new)] == 3
    assert news.stories("news")[old.removeprefix("http://")]["published_at"].year == 2001
    assert not any("?" in path for path in web_site.requests)


def test_other_clicked_pages_do_not_and_are_read_once_at_most(news, web_site, caplog):
    caplog.set_level(logging.INFO, "citydesk")
    known, site = len(news.catalogue), web_site
    site.story("/news/has-no-date")
    site.story("/news/not-for-robots", '<meta name="robots" content="noindex">', **DATED)
    site.story("/news/nor-is-this", headers={"X-Robots-Tag": "noindex"}, **DATED)
    site.pages["/news/copy-of-another"] = 200, story_html(site.url + MILL, **DATED), {}
    site.redirect("/news/leads-to-a-form", "/unsubscribe/me")
    read = ["has-no-date", "not-for-robots", "nor-is-this", "copy-of-another", "no-such-page"]
    read = [f"/news/{name}" for name in (*read, "leads-to-a-form", "leads-off-the-site")]
    unread = ["/unsubscribe/me", "/news/reset-password", "/sport", "/a/b/c/d/1234567.php"]
    with WebSite() as other:
        foreign = other.story("/news/free-bonus-today", **DATED)
        site.redirect("/news/leads-off-the-site", foreign)
        news.click(foreign, *(site.url + path for path in read))
        news.click(*(site.story(path, **DATED) for path in unread))
        site.requests.clear()
        news.ask_site()
        assert len(set(site.requests) & set(read)) == clicked_pages.QUEUE
        for _ in range(2):
            news.restart_polling()
            assert news.ask_site() == set()
        assert other.requests == []
    assert sorted(p for p in site.requests if p not in ("/feed", FERRY, BRIDGE, MILL)) == sorted(
        read
    )
    assert len(news.catalogue) == known
    assert site.host not in caplog.text


def test_with_a_table_no_clicked_address_is_fetched(news, web_site):
    news.service.live.model.intake.clicks_add = "nothing"
    news.click(web_site.story("/news/fish-are-back", **DATED))
    news.ask_site()
    assert "/news/fish-are-back" not in web_site.requests


def test_a_site_with_no_source_is_named_in_hosts(serve, web_site):
    news = serve(hosts=[web_site.host])
    news.service.live.model.intake.clicks_add = "pages"
    news.post(article_id="a", url=web_site.story(f"{FERRY}/", **DATED))
    news.click(web_site.story(f"{MILL}/", **DATED))
    news.ask_site()
    assert news.listed() == {"a", web_site.host + MILL}
    del web_site.pages[f"{MILL}/"]
    news.ask_site()
    assert news.listed() == {"a"}


def test_hosts_are_hosts():
    hosts = ["x.no", "http://x.no:81", "localhost:8000"]
    assert ServingSettings(hosts=hosts).sites == ["https://x.no", hosts[1], "http://localhost:8000"]
    for wrong in ("x.no/news", "*.x.no", "desk:secret@x.no", ""):
        with pytest.raises(ValidationError, match="is no host"):
            ServingSettings(hosts=[wrong])
