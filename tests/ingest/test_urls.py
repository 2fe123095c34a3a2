import random

import pytest

from citydesk.data.article_index import ArticleIndex
from citydesk.data.urls import canonical_url
from citydesk.ingest.pages import describe, find_sections

PAGE = "x.no/news/brann-på-møllen"


@pytest.mark.parametrize(
    "url",
    [
        "https://WWW.X.no:443/news/brann-på-møllen/",
        "http://m.x.no/news/brann-p%C3%A5-m%c3%b8llen#top",
        "//x.no//news/brann-på-møllen?utm_source=a&fbclid=b&invented=c",
        "https://amp.x.no/amp/news/brann-på-møllen",
        "https://x.no/news/brann-på-møllen/amp/?amp=1",
        "https://x.no/news/brann-på-møllen.amp",
        "https://x-no.cdn.ampproject.org/c/s/www.x.no/news/brann-på-møllen?usqp=mq",
        "https://www.google.com/amp/s/x.no/news/brann-på-møllen/index.html",
    ],
)
def test_spellings_of_one_article(url):
    assert canonical_url(url) == PAGE


def test_different_articles_stay_apart():
    urls = ["x.no/?p=123", "x.no/?p=124", "x.no/", "y.no/?p=123", "x.no/a/Bc", "x.no/a/bc"]
    urls += ["x.no/sak.php?nr=1", "x.no/sak.php?nr=2", "x.no/a/amp-stolen", "x.no/a/b?id=1"]
    assert [canonical_url(f"https://{url}") for url in urls] == urls
    assert canonical_url("https://x.no?utm_source=a&p=123&gclid=b") == "x.no/?p=123"


def test_a_canonical_url_stays_as_it_is():
    pieces = [
        "/",
        "/amp",
        ".amp",
        "/index.html",
        "a",
        "%25",
        "%2F",
        "%3F",
        " ",
        "?",
        "p=1",
        "&",
        "#",
    ]
    draw = random.Random(0)
    for _ in range(3000):
        page = canonical_url("https://www.x.no/" + "".join(draw.choices(pieces, k=6)))
        assert canonical_url(page) == page


def test_the_index_finds_ids_urls_paths_and_shortlinks():
    index = ArticleIndex(["7", "8", "9"], ["https://x.no/a/fire/", "/a/flood", ""])
    names = ["7", "http://www.x.no/a/fire?ref=1", "/a/fire", "x.no/?p=7", "x.no/a/flood"]
    assert [index.find(name) for name in names] == ["7", "7", "7", "7", "8"]
    assert index.find("https://y.no/a/fire") is None
    assert [index.find(name) for name in ("007", "https://x.no/a/1/")] == [None, None]


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("/2026/03/04/sport/rovers-win-again", ("sport", "", "rovers win again")),
        ("/news/courts/2026/mar/04/man-fined-1234567.html", ("news", "courts", "man fined")),
        ("/2026-03-04/fire-at-the-mill", ("", "", "fire at the mill")),
        ("/news/fire-at-the-mill/123456", ("news", "", "fire at the mill")),
        ("/?p=123", ("", "", "")),
        ("/281/2017/10/05/story-160974", ("281", "", "story")),
    ],
)
def test_a_url_gives_a_category_and_words(path, expected):
    metadata = describe(f"x.no{path}")
    assert (metadata["category"], metadata["subcategory"], metadata["title"]) == expected


def test_sections_are_told_from_stories():
    sections = ["/", "/sport", "/local-news", "/sport/football", "/news/high-school", "/2026/03"]
    sections += [
        "/category/food-and-drink",
        "/news/page/2",
        "/?s=flood-2026",
        "/about-us",
        "/topic-7",
    ]
    stories = ["/news/high-school/pupils-strike", "/news/fire-at-the-mill", "/sport/i/xQbT"]
    stories += ["/news/fire-at-the-mill/2", "/2026/03/04/budget", "/?p=123", "/news/12345"]
    found = find_sections([f"x.no{path}" for path in sections + stories])
    assert found == {f"x.no{path}" for path in sections}


def test_the_article_list_and_a_pattern_overrule_the_shape_of_a_url(read):
    log = "user_id,url,time\n1,x.no/budget,1772612100\n2,x.no/a/1,1772612100\n"
    assert read(log).clicks["article_id"].tolist() == ["x.no/a/1"]
    assert read(log, article_pattern="budget").clicks["article_id"].tolist() == ["x.no/budget"]
    clicks, articles, summary = read(log, "id,link\n5,https://x.no/budget/\n")
    assert clicks["article_id"].tolist() == articles["article_id"].tolist() == ["5"]
    assert summary.clicks_with_article == 1
