import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from citydesk.labels.terms import Term, TermMatcher


@pytest.mark.parametrize(
    ("term", "text", "matches"),
    [
        ("Troy", "Fire destroys barn", False),
        ("Troy", "Troy's mayor quits", True),
        ("Troy", "⚠\ufe0fTroy floods", True),
        ("Restaurants", "Ten new restaurants", True),
        ("Røros", "RØROS-bonde vant", True),
        ("Ås", "Brann på A\u030as", True),
        ("Ås", "Brann på Åsen", False),
        ("Gießen", "GIESSEN", True),
        ("İzmir", "izmir'de deprem", True),
        ("Köln", "Kö\u00adln feiert", True),
        ("Київ", "Це КИЇВ", True),
        ("Київ", "Київщина", False),
        ("दिल्ली", "नई दिल्ली में", True),
        ("दिल", "नई दिल्ली में", False),
        ("القاهرة", "في القاهرة اليوم", True),
        ("東京", "今日は東京で雨", True),
        ("東京", "東の京都", False),
        ("ภูเก็ต", "ฝนตกที่ภูเก็ตวันนี้", True),
        ("서울*", "서울에서 화재", True),
        ("trønder*", "Tre trøndere savnet", True),
        ("city hall*", "Two city halls close", True),
        ("city hall*", "In the city", False),
        ("St. Louis", "To St  Louis", True),
        ("US government", "Tell us government is fine", False),
        ("US government", "US Government shuts down", True),
    ],
)
def test_whole_words_in_any_script(term, text, matches):
    assert TermMatcher([Term(term, "local")]).label([text]) == ("local" if matches else "")


def test_the_longest_term_wins_and_a_conflict_gives_nothing():
    terms = TermMatcher(
        [Term("York", "local"), Term("New York", "nonlocal"), Term("Duke of York", "")]
    )
    assert terms.label(["Snow in New York"]) == "nonlocal"
    assert terms.label(["Duke of York speaks"]) == ""
    assert terms.label(["From York to New York", "York"]) == ""
    assert terms.label(["Snow", "In York"]) == "local"


def test_a_place_needs_its_capital():
    terms = TermMatcher([Term("Bath", "local", place=True)])
    assert [terms.label([text]) for text in ("A hot bath", "BATH FLOODS")] == ["", "local"]


PHRASES = st.lists(st.text("abø", min_size=1, max_size=2), min_size=1, max_size=4).map(" ".join)


@settings(derandomize=True, deadline=None)
@given(PHRASES, PHRASES)
def test_agrees_with_a_regular_expression(term, text):
    expected = "local" if re.search(rf"\b{term}\b", text) else ""
    assert TermMatcher([Term(term, "local")]).label([text.upper()]) == expected
