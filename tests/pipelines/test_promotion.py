import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from citydesk.data.windows import Windows
from citydesk.evaluation.promotion import Comparison, beats_starter, compare, decide, is_newer
from citydesk.evaluation.significance import Interval
from citydesk.project.folder import Project
from citydesk.recommender.bundle import load_bundle


def comparison(estimate, margin=0.01, questions=500):
    return Comparison(
        0.3 + estimate, 0.3, Interval(estimate, estimate - margin, estimate + margin, 1), questions
    )


BETTER = comparison(0.1)


@pytest.mark.parametrize(
    ("result", "newer", "promoted"),
    [
        (comparison(+0.001), False, True),
        (comparison(0.0), False, False),
        (comparison(-0.001), False, False),
        (comparison(+0.001), True, True),
        (comparison(-0.005), True, True),
        (comparison(-0.02), True, False),
        (None, True, False),
    ],
)
def test_against_a_champion(result, newer, promoted):
    assert decide(BETTER, BETTER, lambda: (result, newer)).promote == promoted


def test_nothing_is_promoted_without_beating_trending_and_the_starter():
    for against_champion in (None, lambda: (BETTER, True)):
        assert decide(BETTER, BETTER, against_champion).promote
        assert not decide(comparison(0.0), BETTER, against_champion).promote
        assert not decide(BETTER, comparison(0.0), against_champion).promote


@pytest.mark.parametrize(
    ("estimate", "questions", "promoted"),
    [(0.01, 200, True), (0.3, 199, False), (0.0, 5000, False), (-0.001, 5000, False)],
)
def test_the_starter_yields_only_to_a_better_model_on_enough_clicks(estimate, questions, promoted):
    starter = comparison(estimate, questions=questions)
    assert decide(BETTER, starter, None).promote == beats_starter(starter) == promoted


def test_both_moments_weigh_the_same_however_many_questions_each_has():
    at_page_load = np.arange(100) >= 90
    first, second = np.where(at_page_load, 2.0, 1.0), np.where(at_page_load, 1.0, 1.25)
    result = Comparison.of(first, second, np.arange(100), at_page_load)
    assert (result.first, result.second, result.questions) == pytest.approx((0.75, 0.9, 90))
    assert result.difference.estimate == pytest.approx(-0.15)
    assert Comparison.from_json(json.loads(json.dumps(result))) == result


def test_data_is_newer_only_if_it_changed_and_reaches_further():
    def about(data, until):
        return SimpleNamespace(data_hash=data, fitted_until=until)

    assert is_newer(about("b", 2), about("a", 1))
    assert not is_newer(about("a", 2), about("a", 1))  # other windows
    assert not is_newer(about("b", 1), about("a", 1))  # other labels


def test_a_comparison_counts_only_clicks_that_neither_was_fitted_on(trained_project):
    project = Project(trained_project)
    data = pd.read_parquet(project.clicks), pd.read_parquet(project.articles)
    span = Windows.model_validate_json(project.windows.read_text()).span("validation")
    best, trending = (load_bundle(project.bundles / name) for name in ("best", "trending"))

    def against(fitted_until):
        about = trending.about.model_copy(update={"fitted_until": fitted_until})
        trending.state.rankers[trending.default] = replace(trending.ranker(), about=about)
        return compare(*data, span, best, trending, 1000, 0)

    whole = against(span[0])
    boards = pd.concat(map(pd.read_csv, (project.leaderboard, project.page_load_leaderboard)))
    means = boards.groupby(["window", "model"])["mrr_at_10"].mean()["validation"]
    assert whole.first == pytest.approx(means[best.about.fusion], abs=1e-3)
    assert whole.second == pytest.approx(means["trending"], abs=1e-3)
    assert 0 < against(span[1] - (span[1] - span[0]) // 5).questions < whole.questions
    assert against(span[1]) is None
