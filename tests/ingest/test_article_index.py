import copy
import pickle
import random

import pytest

from citydesk.data.article_index import ArticleIndex
from citydesk.data.urls import distinct_ids, full_url, is_placeholder
from citydesk.ingest.pages import SiteShape

SITE = "https://quay-post.example"
FERRY = f"{SITE}/news/ferry-stays"
TOLD_APART = [
    ("/read.html?serial=501", "/read.html?serial=502"),
    ("/read.html?501", "/read.html?502"),
    ("/read.html?ref=501", "/read.html?ref=502"),
    ("/news/ferry-stays", "/news/ferry-stays?lang=cy"),
    ("/i/xQbT", "/i/xqbt"),
    ("/news/ferry-stays", "/news/ferry-stays/2/"),
    ("/news/ferry-stays", "/news/ferry-stays/print"),
    ("/live#first", "/live#second"),
    ("/live", "/live#second"),
    ("/#/story/1", "/#/story/2"),
    ("/reviews/guitar", "/reviews/guitar/amp"),
    ("/news/part-one/48213", "/news/part-two/48213"),
]


def post(index, article_id, url):
    story = index.identify(article_id, url)
    index.add([story], [url])
    return story


@pytest.mark.parametrize(
    "url",
    [
        f"{SITE}/News/Ferry-Stays/",
        *(f"{FERRY}/{end}" for end in ("2/", "page/2", "?page=2", "comment-page-2/#comment-9")),
        *(f"{FERRY}/{end}" for end in ("print", "embed/", "2/amp", "2/comment-page-3", "?print")),
        f"{SITE}/print/news/ferry-stays",
        "https://quay--post-example.translate.goog/news/ferry-stays/?_x_tr_sl=auto",
        "/NEWS/ferry-stays/2",
    ],
)
def test_a_spelling_finds_its_story(url):
    assert ArticleIndex(["1", "2"], [FERRY, f"{SITE}/news/other"]).find(url) == "1"


@pytest.mark.parametrize(
    ("story", "known", "clicked"),
    [
        ("48213", "/news/strike-is-over/48213", "/news/strike-begins/48213"),
        ("48213", "/news/strike-is-over/48213", "/news/48213"),
        ("482", "/news/482/strike-is-over", "/sport/482/strike-begins/2"),
        ("a", "/news/strike-is-over-4821377.html", "/travel/boats/strike-begins-4821377.html"),
        ("a", "/news/strike-is-over/article48213.ece", "/news/strike-begins/article48213.ece"),
        ("xQbT", "/news/i/xQbT/strike-is-over", "/sport/i/xQbT/strike-begins"),
        ("a", "/strike-is-over-1a2b3c4d5e6f", "/strike-begins-1a2b3c4d5e6f"),
        ("a", "/news/strike-is-over?id=48213", "/news/strike-begins?id=48213"),
        ("a", "/story.php?nr=5", "/story.php?page=2&nr=5"),
        ("a", "/news/strike?partner=wire#top", "/news/strike"),
    ],
)
def test_a_story_is_found_by_what_stays_in_its_address(story, known, clicked):
    index = ArticleIndex([story], [SITE + known])
    assert index.find(SITE + clicked) == story
    assert index.find(f"https://staging.quay-post.example{clicked}") is None


@pytest.mark.parametrize(
    ("known", "clicked"),
    [
        (["/news/weather-20260315"], "/news/road-works-20260315"),
        (["/news/town-budget-2026"], "/news/school-budget-2026"),
        (["/news/man-wins-250000"], "/news/fine-of-250000"),
        (["/man-wins-25500", "/a-b", "/c-d"], "/fine-of-25500"),
        (["/news/strike-is-over/48213"], "/user/48213"),
        (["/news/part-one/48213", "/news/part-two/48213"], "/news/part-six/48213"),
        (["/news"], "/news/48213"),
        (["/column", "/column/2"], "/column/3"),
        (["/i/xQbT", "/i/xqbt"], "/i/XQBT"),
        (["/i/xQbT"], "/i/XqBt"),
        (["/read.html?serial=501"], "/read.html?serial=502"),
        (["/read.html?serial=50111"], "/read.html?serial=50112"),
        (["/read.html", "/read.html?serial=501"], "/read.html?serial=502"),
        (["/read.html?serial=501", "/read.html?serial=502"], "/read.html"),
        (["/live#first"], "/live#second"),
        (["/?p=123"], "/"),
        (["/#/story/1"], "/"),
    ],
)
def test_another_page_finds_no_story(known, clicked):
    index = ArticleIndex(["a", "b", "c"][: len(known)], [SITE + path for path in known])
    assert index.find(SITE + clicked) is None


@pytest.mark.parametrize("paths", TOLD_APART + [pair[::-1] for pair in TOLD_APART])
@pytest.mark.parametrize("as_guid", [False, True])
def test_what_a_source_tells_apart_stays_apart(paths, as_guid):
    index, urls = ArticleIndex(), [SITE + path for path in paths]
    ids = [post(index, url * as_guid, url) for url in urls]
    assert len(set(ids)) == len(set(distinct_ids(urls))) == 2
    assert [post(index, url * as_guid, url) for url in urls] == ids
    assert [index.identify(*row) for row in zip(ids, urls, strict=True)] == ids
    assert [index.find(url) for url in urls] == [index.find(name) for name in ids] == ids


def test_an_id_is_the_canonical_address_unless_two_share_it():
    urls = [f"{FERRY}/?edition=1#top", f"{SITE}/a/b/amp", f"{SITE}/a/c", f"{SITE}/a/c/?utm_id=1"]
    plain = [f"quay-post.example/{path}" for path in ("news/ferry-stays", "a/b", "a/c", "a/c")]
    index = ArticleIndex()
    assert distinct_ids(urls) == [post(index, "", url) for url in urls] == plain


def test_different_ids_at_one_address_are_two_stories():
    index = ArticleIndex()
    names = ["1", "2", f"{SITE}/guid#1", f"{SITE}/guid#2"]
    assert len({post(index, name, FERRY) for name in names}) == 4


def test_an_address_belongs_to_the_story_that_is_there_now():
    index = ArticleIndex(["1", "2"], [f"{SITE}/a", f"{SITE}/a\n{SITE}/b"])
    assert index.find(f"{SITE}/a") == "1"
    index.add(["1"], [f"{SITE}/b"])
    assert index.find(f"{SITE}/b") == "1"
    index.add(["1"], [f"{SITE}/c"])
    assert [index.find(f"{SITE}/{path}") for path in "bc"] == ["2", "1"]


def test_a_row_with_an_id_takes_over_a_story_known_by_its_address():
    index = ArticleIndex(["7"], [f"{SITE}/other"])
    page = post(index, "", FERRY)
    assert index.replaces("8", f"{FERRY}/?utm_source=rss") == page
    assert index.replaces("8", f"{FERRY}/2") is index.replaces("8", f"{SITE}/other") is None
    assert index.replaces(page, FERRY) is None
    index.rename(page, "8")
    assert index.find(page) == index.find(FERRY) == index.identify("", FERRY) == "8"


@pytest.mark.parametrize("seed", range(20))
def test_the_index_agrees_with_a_plain_record_of_claims(seed):
    draw, index = random.Random(seed), ArticleIndex()
    urls = sorted({SITE + path.rstrip("/") for pair in TOLD_APART for path in pair})
    now, ever = {}, {}
    for _ in range(40):
        story, url = str(draw.randrange(6)), draw.choice(urls)
        assert post(index, story, url) == story
        if now.get(story) != url:  # saying the same again is no claim
            now.pop(story, None)
            now[story], ever[url] = url, story
        owners = ever | {url: story for story, url in now.items()}
        index = draw.choice([index, copy.deepcopy(index), pickle.loads(pickle.dumps(index))])
        for url, owner in owners.items():
            assert index.find(url) == index.find(url.replace("https://", "http://www.")) == owner
            assert index.find(url.removeprefix(SITE)) == owner
            assert index.find(url.replace("quay-post", "other")) is None


def test_the_full_form_keeps_all_but_tracking():
    assert full_url(f"{FERRY}/?utm_id=1&b=2&a=1#c") == "quay-post.example/news/ferry-stays?a=1&b=2"
    assert list(filter(is_placeholder, ["undefined", "NA", "NaN", "0"])) == ["undefined", "NaN"]


@pytest.mark.parametrize(
    ("known", "fitting", "others"),
    [
        (
            "/news/ferry-stays/",
            ["/sport/rovers-win?x=1", "/news/courts/police-confirm-password-theft-at-mill"],
            ["/sport", "/sport/football", "/about-the-paper", "/news/a8f3k2j9x7", "/a/my-map.pdf"],
        ),
        ("/2026/03/ferry-stays", ["/2019/01/budget"], ["/news/rovers-win", "/2026/03"]),
        ("/news/ferry-stays/48213", ["/sport/rovers-win/48999"], ["/news/rovers-win", "/u/48213"]),
        ("/read.html?serial=501", ["/read.html?serial=7&x=1"], ["/read.html", "/read.html?x=1"]),
        ("/?p=5", ["/?p=6"], ["/", "/?s=flood-2026"]),
    ],
)
def test_a_page_fits_if_it_is_shaped_like_known_stories(known, fitting, others):
    shape = SiteShape([SITE + known])
    assert [path for path in fitting + others if shape.fits(SITE + path)] == fitting
    assert not shape.fits(f"https://other.example{fitting[0]}")


@pytest.mark.parametrize(
    "path",
    [
        "/account/reset-password/abc-def",
        "/newsletter/unsubscribe-me",
        "/unsubscribe/abc-def",
        "/users/forgot-your-password",
        "/verify-email/abc-def",
        "/letters/reader-one@mail.example",
    ],
)
def test_a_private_link_fits_no_pattern(path):
    assert not SiteShape([FERRY], article_pattern="-").fits(SITE + path)
