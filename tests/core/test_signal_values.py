"""Signals of one reader's two visits, worked out by hand."""

import numpy as np
import pandas as pd
import pytest
from core.world import at, clicks_of, replayed, scored

from citydesk.data.log import Log
from citydesk.experts.exposure import Exposure
from citydesk.experts.taste import Taste
from citydesk.experts.timing import Timing
from citydesk.fusion.features import FeatureExtractor
from citydesk.fusion.question_features import QuestionFeature
from citydesk.stream.retrieval import Retriever

ARTICLES = pd.DataFrame(
    [
        ("derby", "Sports", "football", "local", 0),
        ("summit", "News", "world", "nonlocal", 0),
        ("flood", "News", "weather", "local", 150),
        ("storm", "News", "weather", "local", 195),
        ("cup", "Sports", "football", "nonlocal", 5),
        ("gale", "News", "weather", "local", 120),
        ("bare", "", "", "", 215),
    ],
    columns=["article_id", "category", "subcategory", "locality", "minute"],
).assign(published_at=lambda table: [at(minutes=minute) for minute in table["minute"]])
# Ann reads two stories, leaves, reads two more, and is asked at minute 220.
ANN = [("derby", 10), ("summit", 15), ("flood", 200), ("storm", 210), ("gale", 220)]
OTHERS = [("cup", 6), ("cup", 12), ("cup", 19), ("gale", 185), ("gale", 205), ("cup", 206)]


@pytest.fixture(scope="module")
def log():
    rows = [("ann", *click) for click in ANN] + [(n, *click) for n, click in enumerate(OTHERS)]
    return Log.from_frames(clicks_of(*rows, ("newcomer", "cup", 221)), ARTICLES)


def values(expert, log, article, row=-2):
    """{signal's detail: value} for Ann's last question, or with row -1 for a new reader's."""
    candidates = log.catalogue.ids.find([article])[None]
    scores = scored(expert, log, np.array([len(log) + row]), candidates)[:, 0, 0].astype(float)
    return pd.Series(scores, [signal.split(":")[1] for signal in expert.signals])


def assert_values(ours, expected):
    assert ours.to_dict() == pytest.approx(expected, rel=1e-4, abs=1e-6)


@pytest.mark.parametrize(
    ("article", "expected"),
    [  # in tens of minutes, then counts
        ("cup", [-20.5, -1, -19, 4, 1, 2]),
        ("gale", [-9, 10.5, -7.5, 2, 0, 2]),
        ("bare", [0.5, 20, 2, 0, 0, 0]),
    ],
)
def test_timing(log, article, expected):
    names = ["after_last_click", "after_last_visit", "after_last_article"]
    names += ["clicks_since", "visits_since", "newer_read_this_visit"]
    assert_values(np.sinh(values(Timing(), log, article)), dict(zip(names, expected, strict=True)))


@pytest.mark.parametrize(
    ("article", "before", "during", "last_visit"),
    [("gale", 1 / 6, 1 / 9, 0), ("cup", 0, 1 / 9, 3 / 10), ("bare", 0, 0, 0)],
)
def test_exposure(log, article, before, during, last_visit):
    """The periods from minute 0, 180 and 200 have 5, 1 and 4 clicks, and a prior of 5 more."""
    own_shares = np.array([1 / 5, 1 / 5, 1 / 4, 1 / 4]) + 0.002
    expected = {
        "share_before_last_click": 0.001 + before,
        "share_at_last_click": 0.001 + during,
        "share_after_last_click": 0.001,
        "share_at_last_visit": 0.001 + last_visit,
        "share_in_earlier_visits": 0.001 + last_visit,
        "share_at_its_peak": max(0.001, last_visit),
        "reads_hits": (own_shares / 0.02).prod() ** (1 / 5),
        "last_read_was_a_hit": own_shares[-1],
    }
    assert_values(np.exp(values(Exposure(half_life=None), log, article)), expected)


def test_taste(log):
    """From the latest back, her reads weigh 1, 0.8, 0.64 and 0.512."""
    expected = pd.DataFrame(
        {
            "category_reads": (3, 1, 0),
            "category_share": (3 / 5, 1 / 5, 0),
            "category_lately": (2.44, 0.512, 0),
            "category_of_last_read": (1, 0, 0),
            "category_this_visit": (2, 0, 0),
            "category_and_locality_share": (2 / 4, 0, 0),
            "subcategory_share": (2 / 5, 1 / 5, 0),
            "subcategory_lately": (1.8, 0.512, 0),
            "locality_share": (3.5 / 5, 1.5 / 5, 0),
            "is_local": (1, 0, 0),
        },
        ["gale", "cup", "bare"],
    )
    for article, row in expected.iterrows():
        assert_values(values(Taste(), log, article) ** 2, row.to_dict())


def test_a_new_reader_has_no_timing(log):
    assert not values(Timing(), log, "gale", row=-1).any()


def test_the_questions_own_features(log):
    rows = np.array([len(log) - 2, len(log) - 1])
    ann, newcomer = replayed(log, rows, FeatureExtractor(Retriever(), [])).question
    names = [feature.name.lower() for feature in QuestionFeature]
    expected = {
        "is_new_reader": 0,
        "reads": np.log1p(4),
        "minutes_since_last_click": np.log(10),
        "opens_visit": 0,
        "clicks_this_visit": np.log1p(2),
        "minutes_between_visits": np.log(185),
        "visits": np.log1p(1),
        "local_share": 3 / 4,
        "last_read_is_local": 1,
        "last_read_is_nonlocal": 0,
        "age_of_last_read": np.log1p(15),
        "usual_age_of_reads": np.log1p([15, 50, 15, 10]).mean(),
        "stays_in_category": 2 / 4,
    }
    assert_values(pd.Series(ann, names), expected)
    assert_values(pd.Series(newcomer, names), dict.fromkeys(names, 0) | {"is_new_reader": 1})
