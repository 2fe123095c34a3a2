"""What feeds and WordPress's export files say about an article."""

import gzip
import zlib

import pandas as pd
import pytest

from citydesk.errors import CitydeskError
from citydesk.ingest import feeds
from citydesk.ingest.articles import load_articles, read_articles
from citydesk.ingest.settings import SourceSettings

SITE = "https://paper.example"
NAMESPACES = (
    'xmlns:media="http://search.yahoo.com/mrss/" xmlns:m="http://search.yahoo.com/mrss/" '
    'xmlns:content="http://purl.org/rss/1.0/modules/content/" xmlns:x="urn:x" '
    'xmlns:itunes="http://www.itunes.com/dtds/podcast-1.0.dtd" '
    'xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:wp="http://wordpress.org/export/1.2/"'
)
STORY = "<title>Fire</title><category>News</category><description>It burned.</description>"


def rss(*items):
    body = "".join(
        f"<item>{'' if '<link>' in item else f'<link>{SITE}/news/{number}</link>'}{item}</item>"
        for number, item in enumerate(items)
    )
    return f'<rss version="2.0" {NAMESPACES}><channel><link>{SITE}</link>{body}</channel></rss>'


def atom(entry):
    return (
        f'<feed xmlns="http://www.w3.org/2005/Atom" {NAMESPACES}><entry><id>7</id>'
        f'<link href="{SITE}/news/0"/>{entry}</entry></feed>'
    )


def html(markup):
    return f"<content:encoded><![CDATA[{markup}]]></content:encoded>"


def post(number, rest="", kind="post"):
    return f"<wp:post_id>{number}</wp:post_id><wp:post_type>{kind}</wp:post_type>{rest}"


@pytest.fixture
def load(tmp_path):
    def load(feed, **settings):
        (tmp_path / "feed").write_bytes(feed.encode() if isinstance(feed, str) else feed)
        return load_articles("feed", SourceSettings(**settings), tmp_path)

    return load


@pytest.mark.parametrize("element", ["pubDate", "dc:date", "published", "updated"])
@pytest.mark.parametrize(
    ("text", "timezone"),
    [
        ("2026-06-14 06:00:00", "America/New_York"),
        ("Sun, 14 Jun 2026 12:00:00", "Europe/Oslo"),
        ("2026/06/14 10:00", None),
        ("2026.06.14 10:00", None),
        ("14.06.2026 10:00", None),
        ("Sun, 06/14/2026 - 10:00", None),
        ("Sáb, 14 Jun 2026 07:00:00 -0300", "Asia/Tokyo"),
        ("Sun, 14 Jun 2026 12:00:00 CEST", None),
        ("Sun, 14 Jun 2026 15:30:00 IST", "Asia/Kolkata"),
    ],
)
def test_a_date_is_read_as_in_a_table(element, text, timezone, load):
    wrap = atom if element in ("published", "updated") else rss
    articles = load(wrap(f"<{element}>{text}</{element}>"), timezone=timezone).published
    assert articles["published_at"].tolist() == [pd.Timestamp("2026-06-14T10:00Z")]


@pytest.mark.parametrize(
    ("text", "note"), [("14 Jun 2026 12:00 IST", "data.timezone"), ("14 Jun 2026 12:00 QQT", "QQT")]
)
def test_a_date_that_cannot_be_read_is_left_empty_and_noted(text, note, load):
    found = load(rss(f"<pubDate>{text}</pubDate>"))
    assert found.published["published_at"].isna().all()
    assert note in str(found.summary)


@pytest.mark.parametrize(
    ("declared", "written", "setting", "charset"),
    [
        (None, "latin-1", "latin-1", None),
        (None, "latin-1", "utf-8", "ISO-8859-1"),
        ("UTF-8", "cp1252", "cp1252", "utf-8"),
        ("UTF-8", "latin-1", "utf-8", "ISO-8859-1"),
        ("ISO-8859-1", "latin-1", "utf-8", "utf-8"),
        ("ISO-8859-1", "latin-1", "utf-8", "nonsense"),
        ("UTF-8", "utf-8", "utf-8", "ISO-8859-1"),
        ("UTF-8", "utf-8-sig", "utf-8", None),
        ("UTF-16", "utf-16", "utf-8", None),
    ],
)
def test_a_feeds_encoding(declared, written, setting, charset, serve_feed):
    head = f'<?xml version="1.0" encoding="{declared}"?>\n' if declared else ""
    kind = f"text/xml; charset={charset}" if charset else "text/xml"
    address = serve_feed((head + rss("<title>Não</title>")).encode(written), {"Content-Type": kind})
    assert read_articles(address, SourceSettings(article_encoding=setting))["title"][0] == "Não"


@pytest.mark.parametrize(
    ("encoding", "pack"),
    [
        ("gzip", gzip.compress),
        ("deflate", zlib.compress),
        ("deflate", lambda content: zlib.compress(content, wbits=-15)),
        ("gzip, gzip", lambda content: gzip.compress(gzip.compress(content))),
    ],
)
def test_a_server_may_compress(encoding, pack, serve_feed):
    address = serve_feed(pack(rss(STORY).encode()), {"Content-Encoding": encoding})
    assert read_articles(address)["title"].tolist() == ["Fire"]


def test_an_encoding_is_named_not_guessed(load):
    content = rss("<title>Não</title>").encode("latin-1")
    with pytest.raises(CitydeskError, match=r"data\.article_encoding"):
        load(content)
    assert load(content, article_encoding="latin-1").published["title"][0] == "Não"


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    "extension",
    [
        '<media:content url="/a.jpg"><media:description>Smoke</media:description></media:content>',
        "<m:group><m:title>Smoke</m:title><m:description>Smoke</m:description></m:group>",
        "<media:title>Smoke</media:title><media:keywords>smoke, ash</media:keywords>",
        '<media:category scheme="urn:stock">Smoke</media:category><tags>ash</tags>',
        "<itunes:summary>Smoke</itunes:summary><itunes:keywords>ash</itunes:keywords>",
    ],
)
def test_a_pictures_words_are_not_the_storys(extension, order, load):
    article = load(rss("".join([extension, STORY][::order]))).published.loc[0]
    assert article[["title", "category"]].tolist() == ["Fire", "News"]
    assert article["subtitle"] == article["body"] == "It burned."


@pytest.mark.parametrize(
    "feed",
    [
        rss(f'<media:content url="{SITE}/a.jpg" medium="image"/>{html("<img src=b.jpg>")}'),
        rss('<media:content url="/a.mp4" type="video/mp4"/><media:thumbnail url="/a.jpg"/>'),
        rss('<media:content url="https://0.gravatar.com/avatar/1"/><m:content url="../a.jpg"/>'),
        rss('<enclosure url="/a.mp3" type="audio/mp3"/><enclosure url="/a.jpg" type="image/jpg"/>'),
        rss('<media:content url="javascript:alert(1)"/><enclosure url="//paper.example/a.jpg"/>'),
        rss(html('<img src="/t.gif" width="1"><img class="wp-smiley" src=":"><IMG SRC="/a.jpg">')),
        rss(html('<img src="data:image/gif;base64,R0"><img src="/wait.gif" data-src="/a.jpg">')),
        rss('<description>&lt;img src="/a.jpg"&gt; It burned.</description>'),
        atom('<link rel="enclosure" type="image/jpeg" href="/a.jpg"/>'),
        rss(
            post(
                1,
                "<wp:postmeta><wp:meta_key><![CDATA[_thumbnail_id]]></wp:meta_key>\n"
                "<wp:meta_value><![CDATA[2]]></wp:meta_value></wp:postmeta><wp:postmeta>"
                "<wp:meta_key>_edit_last</wp:meta_key><wp:meta_value>1</wp:meta_value>"
                f"</wp:postmeta>{html('<img src=b.jpg>')}",
            ),
            post(2, f"<wp:attachment_url>{SITE}/a.jpg</wp:attachment_url>", "attachment"),
        ),
    ],
    ids=range(10),
)
def test_the_image(feed, load):
    assert load(feed).published["image"].tolist() == [f"{SITE}/a.jpg"]


def test_links_are_complete_and_safe(load, serve_feed):
    links = ["/news/a", "news/b", "//paper.example/c", "javascript:alert(1)", "DATA:text/html,x"]
    feed = rss(*(f"<guid>{n}</guid><link>{link}</link>" for n, link in enumerate(links)))
    urls = load(feed).published["url"].tolist()
    assert urls == [f"{SITE}/news/a", f"{SITE}/news/b", f"{SITE}/c", "", ""]
    address = serve_feed(feed.encode(), {})
    assert read_articles(address)["url"][0] == address.replace("rss/all", "news/a")


def test_an_element_may_tell_of_a_paywall(load):
    feed = rss("<premium>true</premium>", "<x:isAccessibleForFree>True</x:isAccessibleForFree>", "")
    assert load(feed).published["paywalled"].tolist() == [True, False, pd.NA]


@pytest.mark.parametrize(
    ("feed", "category"),
    [
        (rss(post(1, '<category domain="post_tag">ash</category>')), ""),
        (
            rss(
                post(1)
                + '<category domain="post_format">Video</category>'
                + '<category domain="series">Summer</category>'
                + '<category domain="post_tag">ash</category>'
                + '<category domain="category">Sem categoria</category>'
                + '<category domain="category">News</category>'
            ),
            "News",
        ),
        (rss(f'<category domain="{SITE}/tag/ash">ash</category><category>News</category>'), "News"),
        (atom('<category scheme="urn:tags" term="ash"/><category term="n" label="News"/>'), "News"),
    ],
    ids=range(4),
)
def test_a_tag_is_no_category(feed, category, load):
    article = load(feed).published.loc[0]
    assert article["category"] == category
    assert "ash" in article["tags"].split("|")


@pytest.mark.parametrize(
    "lock",
    [
        "<wp:post_password><![CDATA[secret]]></wp:post_password>",
        html('<form action="/wp-login.php?action=postpass" class="post-password-form">'),
        "<description>There is no excerpt because this is a protected post.</description>",
    ],
)
def test_a_post_with_a_password_is_not_published_even_if_it_was(lock, load):
    before = load(rss(post(1), post(2)))
    feeds.update_archive(before.published, before.archive)
    found = load(rss(post(1, "<wp:post_password/>"), post(2, lock))).with_archived()
    assert found.published["article_id"].tolist() == ["1"]
    assert found.unpublished["article_id"].tolist() == ["2"]


def test_an_archive_from_before_images_opens(load):
    found = load(rss(post(1, '<enclosure url="/a.jpg"/>')))
    older = found.published.drop(columns=["image", "paywalled", "addresses"])
    older = older.assign(article_id="0", url=f"{SITE}/news/older")
    older.attrs = {"version": 1}
    found.archive.parent.mkdir()
    older.to_parquet(found.archive)
    articles = found.with_archived().published
    assert articles["image"].tolist() == ["", f"{SITE}/a.jpg"]
    assert articles["paywalled"].dtype == "boolean"


def test_a_feed_that_is_not_well_formed_is_read(load):
    found = load(rss(f"<title>Q&A</title><description>a{'<br>' * 200}b</description>", STORY))
    assert found.published["title"].tolist() == ["Q&A", "Fire"]
    assert "not well-formed" in str(found.summary)
