"""A source makes a story, and a click does not."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd
import pytest

from citydesk.data.log import Log
from citydesk.data.tables import timestamp
from citydesk.errors import CitydeskError
from citydesk.ingest.ingestion import ingest
from citydesk.ingest.pages import articles_at
from citydesk.ingest.settings import SourceSettings
from citydesk.recommender.ranker import baselines
from citydesk.stream.stream import Stream

SITE = "https://quay-post.example"
START = pd.Timestamp("2026-03-15T00:00Z")
WORDS = ["ferry", "choir", "mayor", "school", "harbour", "rowers", "bridge", "market"]
STORIES = [f"{SITE}/news/{word}-in-the-news/" for word in WORDS]
USUAL = [(f"r{reader}", url) for reader in range(40) for url in STORIES]
JUNK = {
    "https://other.example/news/free-bonus-today": 9,
    "https://staging.quay-post.example/news/ferry-in-the-news/": 9,
    f"{SITE}/account/reset-password/s3cr3t-t0k3n": 9,
    f"{SITE}/news/no-such-story?email=s3cr3t@mail.example": 2,
    "undefined": 9,
    "about:blank": 9,
}
STORED = ["article_id", "url", "addresses", "title", "image", "status", "source"]


def log(views):
    times = pd.date_range(START, periods=len(views), freq="2min")
    return pd.DataFrame(views, columns=["reader_id", "url"]).assign(time=times).to_csv(index=False)


def read_by(url, readers):
    return [(f"guest{reader}", url) for reader in range(readers)]


def table(urls, ids=None):
    return pd.DataFrame({"id": ids or range(len(urls)), "url": urls}).to_csv(index=False)


def feed(urls, ids=None, date="Sat, 14 Mar 2026 09:00:00 +0000"):
    guids = [f'<guid isPermaLink="false">{name}</guid>' for name in ids or ()] or [""] * len(urls)
    items = "".join(
        f"<item><title>News</title>{guid}<link>{url}</link><pubDate>{date}</pubDate></item>"
        for guid, url in zip(guids, urls, strict=True)
    )
    return f'<rss version="2.0"><channel><title>Quay Post</title>{items}</channel></rss>'


def page(url):
    return url.removeprefix("https://").rstrip("/")


def counts(result):
    return result.clicks["article_id"].value_counts().to_dict()


def column(result, name):
    return result.articles.set_index("article_id")[name].to_dict()


@pytest.fixture
def run(tmp_path):
    def run(views, source=None, stored=None):
        (tmp_path / "log.csv").write_text(log(views))
        if source and not source.startswith("http"):
            (tmp_path / "source").write_text(source)
            source = "source"
        rows = stored and pd.DataFrame([dict.fromkeys(STORED) | r for r in stored], dtype=object)
        return ingest(SourceSettings(clicks="log.csv", articles=source), tmp_path, rows)

    return run


@pytest.fixture
def wordpress():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            posts = [{"id": n, "link": url, "status": "publish"} for n, url in site.posts.items()]
            self.send_response(200)
            self.send_header("X-WP-TotalPages", "1")
            self.end_headers()
            self.wfile.write(json.dumps(posts if "/posts" in self.path else []).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as site:
        site.posts = dict(enumerate(STORIES))
        site.url = f"http://127.0.0.1:{site.server_port}/wp-json"
        threading.Thread(target=site.serve_forever, args=[0.01]).start()
        yield site
        site.shutdown()


@pytest.mark.parametrize(
    ("source", "adds"), [(table(STORIES), "nothing"), (feed(STORIES[:2]), "pages"), (None, "pages")]
)
def test_other_pages_leave_no_trace(source, adds, run, tmp_path):
    junk = [view for url, readers in JUNK.items() for view in read_by(url, readers)]
    sweep = [("crawler", f"{SITE}/news/s3cr3t-story-{number}") for number in range(600)]
    result = run(USUAL + junk + sweep, source)

    assert list(counts(result).values()) == [40] * len(result.articles) == [40] * len(STORIES)
    assert (result.summary.clicks_add, result.summary.rows_dropped) == (adds, len(junk + sweep))
    kept = [pd.read_parquet(file).to_csv() for file in tmp_path.glob("feeds/**/*.parquet")]
    said = str([result.articles.to_csv(), result.summary.model_dump(), str(result.summary), kept])
    assert not [word for word in ("s3cr3t", "bonus", "staging", "undefined") if word in said]


def test_a_well_read_page_is_a_story_unless_a_table_lacks_it(run):
    views = USUAL + read_by(f"{SITE}/sport/rovers-win", 3) + read_by(f"{SITE}/shop/mug/7.html", 3)
    for source in (None, feed(STORIES)):
        added = set(counts(run(views, source))) - set(map(page, STORIES))
        assert added == {"quay-post.example/sport/rovers-win"}
    assert len(run(views, table(STORIES)).articles) == len(STORIES)


@pytest.mark.parametrize("folder", ["sport", "2026/02/01"])
def test_replay_offers_a_page_only_after_its_third_reader(run, folder):
    url = f"{SITE}/{folder}/rovers-win"
    stories = [story.replace("news", folder, 1) for story in STORIES]
    views = [(f"r{reader}", story) for reader in range(40) for story in stories]
    result = run([*views, *read_by(url, 4), ("last", stories[0])], feed(stories))
    log = Log.from_frames(result.clicks, result.articles)
    stream, extractor = Stream.before(log), baselines()["trending"].extractor
    ((_, (features,)),) = stream.play(log, [extractor], np.arange(len(views), len(log)))
    offered = (features.candidates == log.catalogue.code(page(url))).any(1)
    assert offered.tolist() == [False, False, False, True, True]


def test_crawlers_are_no_readers(run):
    sweeps = [(name, f"{SITE}/news/old-story-{n}") for name in "abc" for n in range(1001)]
    assert len(run(USUAL + sweeps).articles) == len(STORIES)


def test_a_log_too_small_to_train_on_keeps_its_stories_unless_the_store_adds_to_it(run):
    views = read_by(STORIES[0], 3) + read_by(f"{STORIES[0]}2/", 1) + read_by(STORIES[1], 1)
    assert counts(run(views)) == {page(STORIES[0]): 4, page(STORIES[1]): 1}
    assert counts(run(views, stored=[{"article_id": "7"}])) == {page(STORIES[0]): 4}


def test_an_error_quotes_no_reader_s_address(run):
    for source in (table(STORIES), None):
        with pytest.raises(CitydeskError, match=r"Only 0 of|holds no clicks") as raised:
            run([("s3cr3t", f"{SITE}/account/reset-password/s3cr3t")], source)
        assert "s3cr3t" not in str(raised.value)


def test_bare_ids_are_stories_but_placeholders_and_stray_urls_are_not(run):
    names = ["7", "NA", "undefined", "null", "NaN", "None", "[object Object]", STORIES[0]]
    result = run([(f"r{n}", str(n % 9)) for n in range(300)] + [("ann", name) for name in names])
    assert set(counts(result)) == set(column(result, "url")) == {*"012345678", "NA"}
    assert result.summary.clicks_add == "ids"


@pytest.mark.parametrize("source", [table(STORIES), feed(STORIES), feed(STORIES[1:]), None])
def test_every_spelling_counts_for_the_one_story(source, run):
    ends = ["2/", "3", "page/2", "?page=2", "comment-page-2/", "print/", "embed", "amp", "#top"]
    urls = [STORIES[0] + end for end in ends] + [STORIES[0].upper(), STORIES[0].removeprefix(SITE)]
    urls.append("https://quay--post-example.translate.goog/news/ferry-in-the-news/?_x_tr_sl=auto")
    result = run(USUAL + [(f"guest{n}", url) for n, url in enumerate(urls)], source)
    assert list(counts(result).values()) == [40 + len(urls)] + [40] * 7


@pytest.mark.parametrize("with_table", [True, False])
def test_a_changed_slug_around_an_id_is_one_story(with_table, run):
    old, new = (f"{SITE}/news/strike-{end}/48213" for end in ("begins", "is-over"))
    result = run([("ann", old), ("bob", new)], table([new], ["48213"]) if with_table else None)
    assert list(counts(result).values()) == [2]


def test_a_section_s_number_merges_no_stories(run):
    views = [(f"r{n}", f"{SITE}/section/10023/{word}-in-the-news") for n, word in enumerate(WORDS)]
    assert len(run(views).articles) == len(WORDS)


@pytest.mark.parametrize(
    "make_source",
    [
        table,
        feed,
        lambda urls: "\n".join(["url", *urls]),
        lambda urls: feed(urls[:1]),
        lambda _: None,
    ],
)
def test_a_query_that_names_stories_keeps_them_apart(make_source, run):
    urls = [f"{SITE}/news/readStory.html?serial={number}" for number in (501, 502, 503)]
    views = [view for n, url in enumerate(urls) for view in read_by(f"{url}&utm_id={n}", 3 + n)]
    result = run(views, make_source(urls))
    found = {column(result, "url")[story]: clicks for story, clicks in counts(result).items()}
    assert found == dict(zip(urls, [3, 4, 5], strict=True))


@pytest.mark.parametrize("end", ["?lang=cy", "#second", "/amp", "/2/"])
def test_clicks_find_the_right_one_of_two_rows_with_like_addresses(end, run):
    urls = [f"{SITE}/news/live{end}", f"{SITE}/news/live"]
    views = read_by(urls[0], 1) + read_by(urls[1], 2)
    for rows in (urls[:1], urls):  # the first keeps its id when the second comes
        result = run(views, "\n".join(["url", *rows]))
    assert [column(result, "url")[story] for story in counts(result)] == urls[::-1]


def test_a_feed_of_one_story_at_a_time_keeps_each_under_its_id(run):
    urls = [f"{SITE}/read.html?serial={number}" for number in (501, 502, 503)]
    views = [("ann", url) for url in urls]
    first = column(run(views[:1], feed(urls[:1])), "url")
    run(views[:2], feed(urls[1:2]))
    last = column(run(views, feed(urls[::2])), "url")
    assert sorted(last.values()) == urls
    assert first.items() <= last.items()


@pytest.mark.parametrize("kind", ["table", "feed", "wordpress"])
def test_a_story_keeps_its_clicks_when_its_address_changes(kind, run, wordpress):
    moves = [STORIES[0], f"{SITE}/news/boat-stays/", f"{SITE}/travel/boat-sails/"]
    for count, url in enumerate(moves, 1):
        urls, wordpress.posts[0] = [url, *STORIES[1:]], url
        source = {"table": table(urls), "feed": feed(urls, range(8)), "wordpress": wordpress.url}
        result = run(USUAL + [(url, url) for url in moves[1:count]], source[kind])
    assert (counts(result)["0"], len(result.articles)) == (42, len(STORIES))
    assert column(result, "addresses")["0"].split("\n") == moves[:2]


def test_a_post_that_wordpress_no_longer_lists_is_unpublished_until_it_returns(run, wordpress):
    def unpublished(stored=None):
        result = run(USUAL, wordpress.url, stored)
        assert counts(result)["0"] == 40
        return {
            story for story, status in column(result, "status").items() if status != "published"
        }

    assert unpublished() == set()
    del wordpress.posts[0]
    stored = [
        {"article_id": "0", "source": "api", "status": "published"},
        {"article_id": "1", "source": "wordpress", "status": "unpublished"},
        {"article_id": "polled", "source": "wordpress", "status": "published"},
        {"article_id": "posted", "source": None},
        {"article_id": "taken-back", "source": "api", "status": "unpublished"},
    ]
    assert unpublished(stored) == {"0", "polled", "taken-back"}
    assert unpublished() == {"0"}
    wordpress.posts[0] = STORIES[0]
    assert unpublished() == set()


def test_a_new_post_has_the_address_of_a_deleted_one(run, wordpress):
    run(USUAL, wordpress.url)
    wordpress.posts[99] = wordpress.posts.pop(0)
    stored = [{"article_id": "0", "url": STORIES[0], "source": "wordpress"}]
    assert counts(run(USUAL, wordpress.url, stored))["99"] == 40


def test_what_was_posted_wins_over_the_source_and_what_was_polled_only_fills_it(run):
    image, moved = f"{SITE}/boat.jpg", f"{SITE}/news/moved-away"
    stored = [
        {"article_id": "0", "title": "Posted", "source": "api"},
        {"article_id": "1", "title": "Polled", "image": image, "url": moved, "source": "page"},
        {"article_id": "2", "status": "unpublished", "source": "feed"},
    ]
    result = run([*USUAL, ("ann", moved)], feed(STORIES, range(8)), stored)
    rows = result.articles.set_index("article_id").loc[["0", "1", "2"]]
    assert rows[["title", "image", "url", "addresses", "status"]].to_numpy().tolist() == [
        ["Posted", "", STORIES[0], "", "published"],
        ["News", image, STORIES[1], moved, "published"],
        ["News", "", STORIES[2], "", "unpublished"],
    ]
    assert counts(result)["1"] == 41


@pytest.mark.parametrize("source", [table(STORIES[1:]), feed(STORIES), None])
def test_the_files_clicks_find_a_story_that_was_posted(source, run):
    stored = [
        {"article_id": page(STORIES[0]), "url": STORIES[0], "source": "page"},
        {"article_id": "cms-1", "url": f"{SITE}/news/new-name", "addresses": STORIES[0]},
    ]
    result = run(USUAL, source, stored)
    assert (counts(result)["cms-1"], len(result.articles)) == (40, len(STORIES))


def test_another_site_is_not_the_log_s_own_when_every_story_was_posted(run):
    stored = [{"article_id": str(number), "url": url} for number, url in enumerate(STORIES)]
    result = run(USUAL + read_by("https://other.example/news/free-bonus-today", 9), None, stored)
    assert len(result.articles) == len(STORIES)


def test_a_page_of_the_log_keeps_its_words_when_only_its_status_was_posted(run):
    result = run(USUAL, stored=[{"article_id": page(STORIES[0]), "status": "unpublished"}])
    row = result.articles.set_index("article_id").loc[page(STORIES[0])]
    assert row[["title", "status"]].tolist() == ["ferry in the news", "unpublished"]


@pytest.mark.parametrize(
    ("path", "published"),
    [
        ("/2019/05/04/old-story", "2019-05-04"),
        ("/news/2019/may/old-story", "2019-05-31"),
        ("/news/20190504/old-story", "2019-05-04"),
        ("/2026/03/new-story", None),
        ("/2026/03/15/new-story", None),
        ("/news/2019/story-number-2019", None),
    ],
)
def test_an_archive_page_is_as_old_as_its_address_says(path, published, run):
    found = column(run(read_by(SITE + path, 3)), "published_at")[page(SITE + path)]
    assert (None if pd.isna(found) else f"{found:%F}") == published
    described = articles_at([page(SITE + path)], [], START.value // 1000)
    assert described["published_at"].equals(pd.Series([found], dtype="datetime64[us, UTC]"))


def test_a_page_is_older_than_a_feed_that_holds_the_new_stories(run):
    old = page(STORIES[0])
    assert pd.isna(column(run(USUAL, feed(STORIES[-2:])), "published_at")[old])
    assert column(run(USUAL, feed(STORIES[1:])), "published_at")[old] < START


def test_the_clicks_that_an_outdated_table_misses_are_kept_for_validation(run):
    late = [view for n in range(10) for view in read_by(f"{SITE}/news/late-story-{n}", 3)]
    times = run(
        USUAL + late + read_by(f"{SITE}/news/a-typo", 1), table(STORIES)
    ).summary.missing_times
    assert (len(times), timestamp(times[0])) == (30, START + len(USUAL) * pd.Timedelta("2min"))
    assert not len(run(USUAL + late[:-3], table(STORIES)).summary.missing_times)


def test_a_damaged_record_of_addresses_is_refused(run, tmp_path):
    run(USUAL, table(STORIES))
    next(tmp_path.glob("feeds/addresses/*.parquet")).write_text("damaged")
    with pytest.raises(CitydeskError, match="earlier addresses, is damaged"):
        run(USUAL, table(STORIES))
