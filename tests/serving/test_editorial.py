import errno
import math
import re
from collections import Counter
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest

from citydesk.data.catalogue import LOCAL, Catalogue
from citydesk.data.tables import HOUR
from citydesk.editorial.editorial import Editorial, EditorialFile
from citydesk.editorial.rules import EditorialRules, parse_rules
from citydesk.errors import CitydeskError
from citydesk.project import scaffold

TEMPLATE = (scaffold.TEMPLATE / "editorial.yaml").read_text()
NOON = pd.Timestamp("2026-03-04T12:00Z")
AT = NOON.value // 1000
LATER = "2026-03-04T14:00+01:00"


def newspaper():
    """Article n is n hours old and the model's n-th choice. Every fourth is local."""
    numbers = np.arange(40)
    return Catalogue(
        pd.DataFrame(
            {
                "article_id": [f"{n:03}" for n in numbers],
                "category": np.array(["Sports", "Sports", "news", "culture", ""])[numbers % 5],
                "locality": np.where(numbers % 4 == 3, "local", "nonlocal"),
                "published_at": NOON - pd.to_timedelta(numbers, unit="h"),
                "url": [f"https://www.paper.example/{n % 3}/story-{n}/" for n in numbers],
            }
        )
    )


def ranker(catalogue, read=(), pool=6):
    """Like the model, it hands back only a small pool of its best articles."""

    def ranked(mask, n):
        open_ = [a for a in range(len(catalogue)) if a not in read and (mask is None or mask[a])]
        articles = np.array(open_[: max(n, pool)], np.int32)
        return articles, -articles.astype(np.float32)

    return ranked


def listed(rules, k=5, catalogue=None, at=AT, read=(), capped=True):
    if isinstance(rules, str):
        rules = Editorial(parse_rules(rules.encode(), "editorial.yaml"))
    catalogue = catalogue or newspaper()
    ranked = ranker(catalogue, read)

    def offered(pins):
        return ranked(np.isin(np.arange(len(catalogue)), pins), len(pins))

    articles, scores = rules.current().arrange(catalogue, at, k, ranked, offered, capped)
    assert scores.tolist() == [-a for a in articles.tolist()]
    return articles.tolist()


def pins(*places):
    rows = (f"{{article: '{name}', place: {place}, until: '{LATER}'}}" for name, place in places)
    return f"pins: [{', '.join(rows)}]\n"


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        (TEMPLATE, [0, 1, 2, 3, 4]),
        ("pins:\nblock:\n  urls:\n", [0, 1, 2, 3, 4]),
        ("block: {articles: [001, 003, unknown]}", [0, 2, 4, 5, 6]),
        ("block: {articles: ['http://paper.example/1/story-1?utm_source=x']}", [0, 2, 3, 4, 5]),
        ("block: {categories: [sports, NEWS]}", [3, 4, 8, 9, 13]),
        ("block: {urls: [/0/, 'http://PAPER.example/*/story-2/']}", [1, 4, 5, 7, 8]),
        ("block: {urls: ['story-?', '[0-9]']}", [0, 1, 2, 3, 4]),
        ("block: {urls: ['*']}", []),
        ("max_age_hours: {sports: 0.5}", [0, 2, 3, 4, 7]),
        ("max_age_hours: {default: 2.5, culture: 10}", [0, 1, 2, 3, 8]),
        ("max_per_category: {sports: 1}", [0, 2, 3, 4, 7]),
        ("max_per_category: {default: 1}", [0, 2, 3, 4, 9]),
        ("min_local_share: 0.5", [0, 1, 3, 7, 11]),
        ("min_local_share: 1\nmax_age_hours: {default: 8}", [0, 1, 2, 3, 7]),
        ("min_local_share: 0.6\nmax_per_category: {default: 1}", [3, 4, 7, 9, 11]),
        (pins(("030", 2)), [0, 30, 1, 2, 3]),
        (pins(("paper.example/0/story-30", 5), ("003", 1)), [3, 0, 1, 2, 30]),
        (pins(("030", 2), ("020", 2), ("025", 6), ("unknown", 1)), [0, 30, 20, 1, 2]),
        (pins(("030", 1), ("020", 1), ("025", 2)), [30, 25, 20, 0, 1]),
        (pins(("030", 5), ("020", 5)), [0, 1, 2, 3, 30]),
        (pins(("030", 1)) + "max_age_hours: {default: 2.5}", [30, 0, 1, 2]),
        (pins(("030", 1)) + "max_per_category: {sports: 1}", [30, 2, 3, 4, 7]),
        (pins(("031", 1)) + "min_local_share: 0.4", [31, 0, 1, 2, 3]),
        (pins(("030", 1)) + "block: {urls: [story-30]}", [0, 1, 2, 3, 4]),
    ],
)
def test_each_rule_shapes_the_list(rules, expected):
    assert listed(rules) == expected


def test_a_pin_ends_on_time_and_skips_those_who_have_read_it():
    assert listed(pins(("030", 1)), k=2, at=AT + HOUR - 1) == [30, 0]
    assert listed(pins(("030", 1)), k=2, at=AT + HOUR) == [0, 1]
    assert listed(pins(("030", 1)), k=2, read=[30]) == [0, 1]


def test_a_list_of_one_category_has_no_cap():
    assert listed("max_per_category: {default: 1}", k=2, capped=False) == [0, 1]


def test_rules_reach_articles_that_arrive_or_change_later():
    catalogue = newspaper()
    rules = Editorial(EditorialRules(block={"urls": ["/ads/"], "categories": ["paid"]}))
    assert listed(rules, 50, catalogue) == list(range(40))
    catalogue.update(pd.DataFrame({"article_id": ["000", "new"], "url": "x.example/ads/1"}))
    catalogue.update(pd.DataFrame({"article_id": ["001", "newer"], "category": "Paid"}))
    catalogue.codes(["x.example/ads", "x.example/news"])
    assert listed(rules, 50, catalogue) == [*range(2, 40), 43]


@pytest.mark.parametrize("seed", range(60))
def test_random_rules_give_what_a_plain_pass_over_every_article_gives(seed):
    random, catalogue = np.random.default_rng(seed), newspaper()
    k, cap, hours = random.integers(1, 15), random.integers(1, 5), random.integers(1, 45)
    share, blocked = random.integers(0, 11) / 10, set(random.choice(40, 8))
    rules = EditorialRules(
        block={"articles": [f"{n:03}" for n in blocked]},
        max_age_hours={"default": hours},
        max_per_category={"default": cap},
        min_local_share=share,
    )
    expected = []
    for size, localities in ((math.ceil(share * k - 1e-9), [LOCAL]), (k, range(3))):
        for n in sorted(set(range(min(hours + 1, 40))) - blocked - set(expected)):
            category = catalogue.category[n]
            room = category < 0 or Counter(catalogue.category[expected])[category] < cap
            if len(expected) < size and room and catalogue.locality[n] in localities:
                expected.append(n)
    assert listed(Editorial(rules), k, catalogue) == sorted(expected)


def test_every_example_in_the_template_is_valid():
    examples = re.sub(r"(?m)^# ", "", TEMPLATE.split("\n\n", 1)[1])
    assert parse_rules(examples.encode(), "").model_fields_set == set(EditorialRules.model_fields)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"block: [", "line 1"),
        (b"blocks: {articles: [1]}", "at blocks: there is no such rule"),
        (b"block: {articles: [1]}\nblock: {urls: [x]}", "'block' is given 2 times"),
        (b"block: {articles: 12}", "write a list"),
        (b"block: {urls: ['']}", "at block.urls.1"),
        (b"min_local_share: 30", "less than or equal to 1"),
        (b"max_per_category: 3", "a value for each category"),
        (b"pins: [{article: a, until: 2030-01-01 18:00}]", "at pins.1.until: add the offset"),
        (b"pins: [{article: a, until: 1800}]", "write a date"),
        (b"block: {categories: [n\xe6ring]}", "UTF-8"),
        (b"just words", "name: value"),
        pytest.param(b"pins: " + b"[" * 900 + b"]" * 900, "more than 32 deep", id="deep"),
        pytest.param(b"#" * 5_000_001, "more than 5,000,000 bytes", id="large"),
    ],
)
def test_a_broken_file_is_refused_at_the_start(tmp_path, content, message):
    (tmp_path / "editorial.yaml").write_bytes(content)
    with pytest.raises(CitydeskError, match=message):
        EditorialFile(tmp_path / "editorial.yaml")


def test_the_file_is_followed_and_a_broken_one_changes_nothing(tmp_path):
    path = tmp_path / "editorial.yaml"
    rules = EditorialFile(path)
    assert listed(rules, 1) == [0]
    path.write_bytes("\ufeffblock:\r\n  articles: [000]\r\n".encode())
    assert listed(rules, 1) == [1]
    path.write_text("block: [")
    assert listed(rules, 1) == [1]
    assert "previous rules" in rules.problem
    path.write_text("block: {articles: [000, 001]}")
    assert (listed(rules, 1), rules.problem) == ([2], None)


ACCIDENTS = {
    "deleted": lambda path: path.unlink(),
    "emptied": lambda path: path.write_bytes(b""),
    "blank": lambda path: path.write_bytes(b"\r\n"),
    "zeroed": lambda path: path.write_bytes(bytes(40)),
    "cut short": lambda path: path.write_text("block: {articles: [0"),
    "unreadable": lambda path: (path.unlink(), path.mkdir()),
}


@pytest.fixture
def files(tmp_path):
    (tmp_path / "editorial.yaml").write_text("block: {articles: [000]}")
    return tmp_path / "editorial.yaml", tmp_path / "state/editorial.yaml"


@pytest.mark.parametrize("accident", ACCIDENTS)
def test_no_accident_lifts_a_block_even_across_a_restart(files, accident):
    idle, running = EditorialFile(*files), EditorialFile(*files)
    files[0].write_text("block: {articles: [000, 001]}")
    running.refresh()
    ACCIDENTS[accident](files[0])
    for rules in (running, idle, EditorialFile(*files)):
        assert listed(rules, 1) == [2]
        assert "previous rules stay" in rules.problem


@pytest.mark.parametrize("nothing", ["{}", TEMPLATE], ids=["braces", "comments"])
def test_rules_that_are_lifted_on_purpose_do_not_come_back(files, nothing):
    running = EditorialFile(*files)
    files[0].write_text(nothing)
    assert listed(running, 1) == [0]
    files[0].unlink()
    for rules in (running, EditorialFile(*files)):
        assert (listed(rules, 1), rules.problem) == ([0], None)


def test_a_project_may_never_have_had_the_file(files):
    files[0].unlink()
    rules = EditorialFile(*files)
    assert (listed(rules, 1), rules.problem) == ([0], None)


def test_a_copy_that_cannot_be_saved_holds_up_no_block_and_is_saved_later(files):
    rules = EditorialFile(*files)
    with patch("os.fsync", side_effect=OSError(errno.ENOSPC, "No space left on device")):
        files[0].write_text("block: {articles: [000, 001]}")
        assert listed(rules, 1) == [2]
        files[0].unlink()
        assert listed(rules, 1) == [2]
        with pytest.raises(OSError, match="No space"):
            rules.save_copy()
    assert list(files[1].parent.iterdir()) == [files[1]]
    rules.save_copy()
    assert listed(EditorialFile(*files), 1) == [2]


def test_a_read_that_fails_once_is_tried_again(files):
    rules = EditorialFile(*files)
    files[0].write_text("block: {articles: [000, 001]}")
    with patch("pathlib.Path.open", side_effect=OSError(errno.EMFILE, "Too many open files")):
        assert listed(rules, 1) == [1]
    assert (listed(rules, 1), rules.problem) == ([2], None)


def test_a_damaged_copy_of_a_lost_file_stops_the_start(files):
    EditorialFile(*files)
    files[0].unlink()
    files[1].write_text("block: [")
    with pytest.raises(CitydeskError, match=r"state.editorial\.yaml, line 1"):
        EditorialFile(*files)


@pytest.mark.parametrize("pattern", ["/sponsør/", "/spons%C3%B8r/"])
def test_a_block_holds_however_the_url_is_escaped(pattern):
    catalogue, urls = newspaper(), ["x.example/sponsør/1", "x.example/SPONS%c3%b8R/2"]
    catalogue.update(pd.DataFrame({"article_id": ["000", "001"], "url": urls}))
    assert listed(Editorial(EditorialRules(block={"urls": [pattern]})), 2, catalogue) == [2, 3]


def test_a_block_and_a_cap_hold_however_the_category_is_spelled():
    catalogue = newspaper()
    catalogue.update(pd.DataFrame({"article_id": ["001"], "category": [" sports "]}))
    assert listed("block: {categories: [Sports]}", 2, catalogue) == [2, 3]
    assert listed("max_per_category: {sports: 1}", 2, catalogue) == [0, 2]
