"""Markup, passwords, images and paywalls in article tables."""

import json

import pandas as pd
import pytest

from citydesk.ingest.articles import load_articles, poll_articles
from citydesk.ingest.settings import SourceSettings

IMAGE = "https://paper.example/a.jpg"


@pytest.fixture
def load(tmp_path):
    def load(columns, format="csv", **settings):
        table = pd.DataFrame(columns).rename_axis("id").reset_index()
        if format == "json":
            table.to_json(tmp_path / "list", orient="records")
        else:
            getattr(table, f"to_{format}")(tmp_path / "list", index=False)
        return load_articles("list", SourceSettings(**settings), tmp_path)

    return load


@pytest.mark.parametrize("column", ["title", "subtitle", "body", "category", "tags"])
def test_markup_becomes_text_and_text_stays(column, load):
    texts = {
        "Rovers &amp; United <em>draw</em>": "Rovers & United draw",
        "It&#8217;s &quot;over&quot;": 'It\u2019s "over"',
        "Two<br>lines": "Two lines",
        "<b>Live: fire": "Live: fire",
        "<i>Fish&notes</i>": "Fish&notes",
    } | {text: text for text in ("a < b > c", "R&D at AT&T", "Fish&notes", "The <redacted> file")}
    assert load({column: list(texts)}).published[column].tolist() == list(texts.values())


def test_a_logs_titles_become_text_too(read):
    log = "user,item,ts,title,section\nr,a,1772612100,A &amp; <em>B</em>,Food &amp; drink\n"
    assert read(log).articles.loc[0, ["title", "category"]].tolist() == ["A & B", "Food & drink"]


@pytest.mark.parametrize(
    "columns",
    [
        {"post_password": ["", "secret"], "post_status": "publish"},
        {"Password": ["NULL", "secret"]},
        {"protected": [False, True]},
        {"content": [{"rendered": "", "protected": flag} for flag in (False, True)]},
        {"excerpt": [{"protected": False}, {"protected": True}], "password": ""},
        {"status": "publish", "visibility": ["Public", "Password protected"]},
        {"post_type": ["post", "nav_menu_item"]},
    ],
)
def test_a_post_with_a_password_is_not_published(columns, load):
    found = load(columns, "json")
    assert found.published["article_id"].tolist() == ["0"]
    assert found.unpublished["article_id"].tolist() == ["1"]
    assert "secret" not in f"{found.summary} {found.published.to_json(date_format='iso')}"


@pytest.mark.parametrize(
    "columns",
    [
        {"Image URL": [IMAGE]},
        {"thumbnail": ["/a.jpg"]},
        {"image": ["17"], "photo": ["//paper.example/a.jpg"]},
        {"image": [{"url": IMAGE}]},
        {"images": [[IMAGE, "/b.jpg"]]},
        {"image": [f'<img src="{IMAGE}">']},
        {"featured_media": [17], "jetpack_featured_media_url": [IMAGE]},
        {"_embedded": [{"wp:featuredmedia": [{"sizes": {"url": "/b.jpg"}, "source_url": IMAGE}]}]},
        {"yoast_head_json": [{"og_image": [{"url": IMAGE}]}]},
    ],
)
def test_the_image(columns, load):
    articles = load(columns | {"link": "https://paper.example/news/fire"}, "json").published
    assert articles["image"].tolist() == [IMAGE]


def test_no_link_runs_a_script(load):
    links = ["javascript:alert(1)", " JavaScript://x.no/%0aalert(1)", "java\tscript:1", "data:a/b,"]
    articles = load({"url": links, "image": links, "title": "Fire"}).published
    assert {*articles["url"], *articles["image"]} == {""}
    assert set(load({"story_id": links, "title": "Fire"}).published["url"]) == {""}


@pytest.mark.parametrize("format", ["csv", "json", "parquet"])
@pytest.mark.parametrize(
    ("column", "paid", "free"),
    [
        ("paywalled", True, False),
        ("Premium", 1, 0),
        ("paywall", "Yes", "no"),
        ("access", "premium", "Free"),
        ("isAccessibleForFree", False, True),
        ("is_free", "subscribers only", "free"),
    ],
)
def test_the_paywall(column, paid, free, format, load):
    articles = load({column: [paid, free, None]}, format).published
    assert articles["paywalled"].tolist() == [True, False, pd.NA]


def test_other_columns_are_mapped_and_other_words_are_noted(load):
    names = {"image": "Bilde", "paywalled": "Pluss"}
    found = load({"Bilde": IMAGE, "Pluss": ["ja", "kanskje"]}, article_columns=names)
    assert found.published["image"].tolist() == [IMAGE] * 2
    assert found.published["paywalled"].tolist() == [True, pd.NA]
    assert "'kanskje' in 'Pluss'" in str(found.summary)


def test_a_poll_keeps_the_flag(tmp_path):
    (tmp_path / "list").write_text(json.dumps([{"id": 1, "premium": False}]))
    assert poll_articles("list", tmp_path)["paywalled"].tolist() == [False]
