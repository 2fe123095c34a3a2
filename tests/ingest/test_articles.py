import json

import pandas as pd
import pytest
from click.testing import CliRunner

from citydesk.cli import main
from citydesk.data.spreadsheet import write_csv
from citydesk.errors import CitydeskError
from citydesk.ingest import web
from citydesk.ingest.articles import poll_articles, read_articles
from citydesk.ingest.formats.delimited import read_csv

SHARED = ["article_id", "title", "published_at"]


@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("articles.xlsx", [*SHARED, "url", "category", "locality"]),
        ("feed.rss", [*SHARED, "category"]),
        ("feed.atom", [*SHARED, "url", "category"]),
        ("wordpress-posts.json", [*SHARED, "url"]),
    ],
)
def test_every_kind_gives_the_same_articles(name, columns, samples):
    expected = read_articles(samples / "articles.csv")
    assert expected["title"][2] == 'Minister: "No new taxes"'
    pd.testing.assert_frame_equal(read_articles(samples / name)[columns], expected[columns])


def test_a_feed_becomes_plain_text(samples):
    article = read_articles(samples / "feed.rss").loc[0]
    assert (article["subtitle"], article["body"]) == ("In brief.", "First part. Second part.")


def test_a_list_kept_by_hand(read):
    articles = (
        "Stories;;\n\nID;Headline;Section;Locality;Status\n"
        "1;Old headline;Sport;Local;publish\n1;a < b;Sport;Local;publish\n"
        "2;Cafe\u0301;sport;Non Local\n3;Vote;Sport;non-local;\n4;Secret;News;;Draft\n"
        "Total: 4 stories\n"
    )
    clicks, articles, summary = read("user,item,ts\nr,1,1772612100\nr,4,1772612200\n", articles)
    assert articles[["title", "category", "locality"]].to_numpy().tolist() == [
        ["a < b", "Sport", "local"],
        ["Café", "Sport", "nonlocal"],
        ["Vote", "Sport", "nonlocal"],
    ]
    assert summary.article_source.rows_dropped == 3
    assert clicks["article_id"].tolist() == ["1"]
    assert summary.dropped["article not published"].rows == 1


@pytest.mark.parametrize(
    ("articles", "message"),
    [
        ("id,locality\n101,local\n102,regional\n", "line 3: The locality 'regional'"),
        ("id,title\n101,Fire, again\n", "line 2 does not fit"),
        ("title,category\nFire,News\n", "no column for article_id or url"),
        ("id,title\n", "no published article"),
        ("id,title\n101,Café".encode("cp1252"), "data.article_encoding"),
        ("<html><body>Hello</body></html>", "not an RSS or Atom feed"),
        (b"\xd0\xcf\x11\xe0 and no more", "cannot be read as a workbook"),
    ],
)
def test_a_bad_article_list_gets_a_message(articles, message, samples, read):
    with pytest.raises(CitydeskError, match=message):
        read(samples / "clicks.csv", articles)


def test_a_feed_past_the_limit_is_refused(samples, monkeypatch):
    monkeypatch.setattr(web, "MAX_FEED_BYTES", 100)
    with pytest.raises(CitydeskError, match="larger than the limit"):
        read_articles(samples / "feed.rss")


def test_articles_that_have_left_a_feed_are_kept(samples, read, tmp_path):
    head, *items = (samples / "feed.rss").read_text().partition("</channel>")[0].split("<item>")

    def feed(*items):
        return "<item>".join([head, *items]) + "</channel></rss>"

    first = read(samples / "ga4.jsonl", feed(items[0]))
    (tmp_path / "articles.csv").write_text(feed(*items[1:3]))
    polled = poll_articles("articles.csv", tmp_path)
    last = read(samples / "ga4.jsonl", feed(items[2].replace("No new", "New"), *items[3:]))

    assert first.summary.clicks_with_article == 3
    assert set(first.articles["category"]) == {"News"}  # also where only /news/ tells
    assert polled["article_id"].tolist() == ["102", "103"]
    assert "locality" not in polled
    assert last.summary.clicks_with_article == 10
    assert last.articles["title"][2] == 'Minister: "New taxes"'


def test_a_formula_stays_text_and_reads_back(tmp_path):
    titles = [
        "=1+1",
        "+47 calls",
        "-5 tonight",
        "@mayor",
        "'=quoted",
        "'Tis Tromsø",
        'a,"b"\nc',
        "",
    ]
    frame = pd.DataFrame({"article_id": [f"00{n}" for n in range(8)], "title": titles})
    write_csv(frame.assign(gain=-0.5), tmp_path / "list.csv")

    raw = pd.read_csv(tmp_path / "list.csv")
    assert not raw["title"].dropna().str.match("[=+@-]").any()
    assert raw["gain"].eq(-0.5).all()
    pd.testing.assert_frame_equal(read_csv(tmp_path / "list.csv")[list(frame)], frame)
    assert read_articles(tmp_path / "list.csv")["title"].tolist() == titles


def test_inspect(samples, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def inspect(name, *options):
        return CliRunner().invoke(main, ["inspect", str(samples / name), *options])

    wanted = {
        "format": "Snowplow (TSV)",
        "rows_kept": 10,
        "rows_dropped": 9,
        "readers": 5,
        "articles": 5,
        "first": "2026-03-04T08:15:00Z",
        "last": "2026-03-15T13:10:20Z",
    }
    assert json.loads(inspect("snowplow.tsv", "--json").stdout).items() >= wanted.items()
    text = inspect("snowplow.tsv", "--articles", str(samples / "feed.rss")).stdout
    for part in ("reader_id <- domain_userid", "page_ping", "10 clicks (100.0%) found"):
        assert part in text
    assert "2026-03-04 06:00" in inspect("articles.xlsx", "-S", "data.timezone=Europe/Oslo").stdout
    refusal = inspect("totals.csv")
    assert (refusal.exit_code, "report of totals" in refusal.stderr) == (1, True)
    assert not list(tmp_path.iterdir())
