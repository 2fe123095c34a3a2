"""The first three sentences, in every state that a project can be in."""

import math
import re
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from citydesk.report.page import render
from citydesk.report.words import Gain

RATIOS = st.floats(0, 1e6) | st.sampled_from([1.0, math.inf])


def summary_sentences(data):
    return re.findall("<p> (.*?) </p>", " ".join(render(data, "opening.html").split()))


def scoring(data, ratio, low, high, clicks=500):
    figures = {"mrr_ratio": ratio, "ratio_low": low, "ratio_high": high, "questions": clicks}
    return replace(
        data, leaderboard=data.leaderboard | {data.model: data.leaderboard[data.model] | figures}
    )


def with_champion(data, from_this_run, **champion):
    recent = [replace(data.champions.current, version="7", **champion)]
    champions = replace(data.champions, recent=recent, from_this_run=from_this_run)
    return replace(data, champions=champions)


@pytest.mark.parametrize(
    ("gain", "text"),
    [
        ((1.24, 1.2, 1.3), "24% higher than “trending now”, a clear lead (95% interval: +20% to"),
        ((1.03, 0.98, 1.08), "3% higher than “trending now”, but the difference could be chance"),
        ((0.8, 0.7, 0.9), "20% lower than “trending now”, a clear loss (95% interval: −30% to"),
        ((1.004, 1.001, 1.007), "0.4% higher"),
        ((1, 1, 1), "the same as “trending now”, a tie"),
        ((2, 1.5, 3, 12), "but that rests on only 12 clicks."),
        ((math.inf,) * 3, "above zero where “trending now” scores nothing, a clear lead."),
    ],
)
def test_the_gain_and_how_sure_it_is(data, gain, text):
    assert text in summary_sentences(scoring(data, *gain))[1]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(RATIOS, min_size=3, max_size=3), st.integers(1, 99))
def test_no_lead_is_called_clear_unless_it_is(ratios, clicks):
    low, ratio, high = sorted(ratios)
    gain = Gain(ratio, low, high, clicks)
    text = f"{gain.size}, {gain.certainty}"
    assert ("a clear lead" in text) == (low > 1 and clicks >= 30)
    assert not re.search("inf|nan", text)


def test_an_older_champion_gets_its_own_figures_and_not_this_runs(data):
    older = with_champion(scoring(data, 1.5, 1.4, 1.6), False, gain=Gain(1.1, 1.05, 1.15, 900))
    who, gain, local = summary_sentences(older)
    assert "version 7, from another run" in who
    assert "it scored 10% higher than “trending now” in its own test" in gain
    assert "this run’s best model" in local


def test_an_older_champion_without_figures_is_given_none(data):
    older = replace(with_champion(scoring(data, 1.5, 1.4, 1.6), False, gain=None), synthetic=False)
    who, gain, _ = summary_sentences(older)
    assert "from another run on synthetic data" in who
    assert "this run’s best model, which is not the champion, scores 50% higher" in gain


@pytest.mark.parametrize("from_this_run", [True, False])
def test_trending_as_the_champion_is_not_compared_with_itself(data, from_this_run):
    who, gain, _ = summary_sentences(
        with_champion(scoring(data, 0.9, 0.8, 0.95), from_this_run, model="trending")
    )
    assert who.startswith("The champion is plain “trending now”, version 7")
    assert "this run’s best model, which is not the champion, scores 10% lower" in gain


def test_local_stories_are_set_beside_what_readers_chose(data):
    clicks = {"local": 300, "nonlocal": 100, "unlabelled": 600}
    gain = {"mrr_ratio": 1.16, "ratio_low": 1.1, "ratio_high": 1.2}
    where = {"model": data.model, "dimension": "locality"}
    slices = [where | gain | {"slice": name, "questions": count} for name, count in clicks.items()]
    leaderboard = data.leaderboard | {
        data.model: data.leaderboard[data.model] | {"local_share": 0.4}
    }
    local = summary_sentences(replace(data, slices=slices, leaderboard=leaderboard))[2]
    assert "On local stories it scores 16% higher" in local
    assert re.search("40% of .* on its lists, and 75% of those that readers chose", local)
    assert (
        "No test click was on a local story"
        in summary_sentences(replace(data, slices=slices[1:]))[2]
    )


def test_a_bare_log_has_no_labels_categories_headlines_or_tuning(data):
    names = {"category": "none", "locality": "unlabelled", "segment": "none/unlabelled"}
    slices = [row | {"slice": names.get(row["dimension"], row["slice"])} for row in data.slices]
    card = {"article_id": "007", "title": "", "category": "", "locality": ""}
    reader = {"categories": {"": 1.0}, "local_share": 0.0, "ours": [card], "trending": []}
    mix = {window: {"(none)": 1.0} for window in data.validation["windows"]}
    counts = {"local": 0, "nonlocal": 0, "unlabelled": 9}
    labels = {"articles": 9, "localities": counts, "sources": {"unlabelled": 9}, "quality": {}}
    page = render(
        replace(
            data,
            leaderboard={
                model: {k: v for k, v in row.items() if k not in ("local_share", "variety")}
                for model, row in data.leaderboard.items()
            },
            slices=slices,
            insights=data.insights | {"examples": [reader], "segment_experts": []},
            validation=data.validation | {"shares": {"category": mix, "locality": mix}},
            labels=data.labels | labels,
            searches=[],
            synthetic=False,
        )
    )
    for text in ("No story is labelled local", "nothing to compare", "Story 007", "has a category"):
        assert text in page
    for unsaid in ("they read are local", "They read most", "Tuning", "Synthetic data"):
        assert unsaid not in page
