"""What the report opens with, and its answers, in every state that a project can be in."""

import math
import re
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from report.reading import bare, opening, scoring, text_of, with_champion, with_labels

from citydesk.report import results
from citydesk.report.gains import Gain, gains_of
from citydesk.report.page import render

RATIOS = st.floats(0, 1e6) | st.sampled_from([1.0, math.inf])
OLDER = {"questions": 900, "trending_mrr": 0.2, "mrr_ratio": 1.1, "ratio_low": 1.05}
OLDER |= {"ratio_high": 1.15}


def over_most_read(data, ratio, low, high, clicks=500, model=None):
    figures = {"most_read_ratio": ratio, "most_read_low": low, "most_read_high": high}
    return scoring(data, model, questions=clicks, **figures)


@pytest.mark.parametrize(
    ("gain", "sentence", "cell"),
    [
        ((1.24, 1.2, 1.3), "24% higher than “most read today”, and", "+24% ▲ likely +20% to +30%"),
        ((1.03, 0.98, 1.08), "today” (which could be chance)", "+3% ≈ likely −2% to +8%"),
        ((0.8, 0.7, 0.9), "20% lower than “most read today”, and", "−20% ▼ likely −30% to −10%"),
        ((1.004, 1.001, 1.007), "0.4% higher", "+0.4% ▲"),
        ((1, 1, 1), "the same as “most read today”, and", "0% ≈"),
        ((2, 1.5, 3, 12), "(on only 12 clicks)", "12 clicks too few"),
        ((4, 2, math.inf), "300% higher", "+300% ▲ likely +100% or more"),
        ((math.inf,) * 3, "above zero where “most read today” scores nothing", "ahead ▲"),
    ],
)
def test_the_gain_over_most_read_comes_first_with_how_sure_it_is(data, gain, sentence, cell):
    first, _, rest = opening(over_most_read(data, *gain)).partition("For new readers")
    assert sentence in first and cell in rest
    assert first.index("most read today") < first.index("trending now")


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(RATIOS, min_size=3, max_size=3), st.integers(1, 99))
def test_no_lead_passes_for_clear_unless_it_is(ratios, clicks):
    low, ratio, high = sorted(ratios)
    gain = Gain(ratio, low, high, clicks)
    assert ("▲" in gain.marked) == (low > 1 and clicks >= 30)
    assert (ratio > 1 and "(" not in str(gain)) == ("▲" in gain.marked)
    assert not re.search("inf|nan", f"{gain} {gain.marked} {gain.interval}")


def test_new_readers_have_their_own_figures(data):
    figures = {"most_read_ratio": 1.31, "most_read_low": 1.2, "most_read_high": 1.4}
    figures |= {"mrr_ratio": 1.02, "ratio_low": 0.9, "ratio_high": 1.1, "questions": 77}
    slices = [row | figures if row["slice"] == "new reader" else row for row in data.slices]
    text = opening(replace(data, slices=slices))
    assert "For new readers it scores 31% higher than “most read today”, and 2% higher" in text
    assert "New readers 77 clicks +31% ▲ likely +20% to +40% +2% ≈" in text
    slices = [row for row in data.slices if row["slice"] != "new reader"]
    assert "no figure for new readers" in opening(replace(data, slices=slices))


def test_an_older_champion_gets_its_own_figures_and_not_this_runs(data):
    gains = gains_of("gated", {"returning": OLDER})
    page = render(with_champion(over_most_read(data, 1.5, 1.4, 1.6), False, gains=gains))
    top = text_of(page, "opening")
    assert "scored 10% higher than “trending now”, when it was last tested" in top
    assert "not measured against “most read today”" in top and "50%" not in top
    assert "version 7, built at another time" in text_of(page, "champion")
    assert "scores 50% higher than “most read today”" in text_of(page, "challenger")


def test_an_older_champion_without_figures_is_given_none(data):
    page = render(replace(with_champion(data, False, gains={}), synthetic=False))
    assert text_of(page, "opening") == "The model in use has no test results of its own."
    assert "from made-up data" in text_of(page, "champion")


def test_trending_as_the_champion_is_not_compared_with_itself(data):
    data = over_most_read(data, 1.7, 1.6, 1.8, model="trending")
    page = render(with_champion(data, True, model="trending"))
    assert "scores 70% higher than “most read today”." in text_of(page, "opening")
    assert "trending" not in text_of(page, "opening")
    assert "not the one in use" in text_of(page, "challenger")


def test_local_stories_are_set_beside_what_readers_chose(data):
    clicks = {"local": 300, "nonlocal": 100, "unlabelled": 600}
    where = OLDER | {"model": data.model, "dimension": "locality"}
    slices = [where | {"slice": name, "questions": count} for name, count in clicks.items()]
    slices += [row for row in data.slices if row["dimension"] != "locality"]
    local = text_of(render(scoring(replace(data, slices=slices), local_share=0.4)), "local")
    assert "is local, the live blend scores 10% higher" in local
    assert re.search("40% of .* on its lists, and 75% of those that readers chose", local)
    assert "None of the clicks" in text_of(render(replace(data, slices=slices[1:])), "local")


@pytest.mark.parametrize(
    ("low", "high", "clicks", "answer"),
    [
        (0.002, 0.03, 500, "Yes."),
        (-0.03, -0.002, 500, "No."),
        (-0.01, 0.009, 500, "No."),
        (-0.01, 0.011, 500, "Too early to tell."),
        (0.002, 0.03, 29, "Too early to tell."),
    ],
)
def test_the_local_question_is_answered(data, low, high, clicks, answer):
    row = {"global": 0.2, "low": low, "difference": (low + high) / 2, "high": high}
    other = row | {"segment": "News/local", "questions": 999, "low": 1, "high": 2}
    rows = [other, row | {"segment": "local", "questions": clicks}]
    data = replace(data, insights=data.insights | {"segment_experts": rows})
    assert results.local_answer(data)[0] == answer


def test_the_local_question_needs_a_local_model_and_labels_of_both_kinds(data):
    untrained = replace(data, insights=data.insights | {"segment_experts": []})
    assert results.local_answer(untrained)[0] == "Too early to tell."
    all_local = with_labels(data, articles=9, localities={"local": 9, "nonlocal": 0})
    assert results.local_answer(all_local)[0] == "This cannot be asked without labels."


def test_a_bare_log_has_no_labels_categories_or_headlines(data):
    page = render(bare(data))
    assert text_of(page, "local-answer").startswith("This cannot be asked without labels.")
    assert not re.search(r"\d|▼", text_of(page, "local"))
    assert "Story 007" in page
    for unsaid in ("they read are local", "They read most", "By kind of story", "Synthetic data"):
        assert unsaid not in page
