from dataclasses import replace
from types import SimpleNamespace

import pandas as pd
import pytest

from citydesk.data.windows import Windows
from citydesk.evaluation.promotion import Comparison, compare, decide, is_newer
from citydesk.evaluation.significance import Interval
from citydesk.project.folder import Project
from citydesk.recommender.bundle import load_bundle


def comparison(estimate, margin=0.01):
    return Comparison(
        0.3 + estimate, 0.3, Interval(estimate, estimate - margin, estimate + margin, 1), 500
    )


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
    assert decide(0.3, 0.2, lambda: (result, newer)).promote == promoted


def test_nothing_is_promoted_without_beating_trending():
    assert decide(0.21, 0.2, None).promote
    assert not decide(0.2, 0.2, None).promote
    assert not decide(0.2, 0.2, lambda: (comparison(0.1), True)).promote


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
    board = pd.read_csv(project.leaderboard).set_index(["window", "model"]).loc["validation"]
    assert whole.first == pytest.approx(board["mrr_at_10"][best.about.fusion], abs=1e-3)
    assert whole.second == pytest.approx(board["mrr_at_10"]["trending"], abs=1e-3)
    assert 0 < against(span[1] - (span[1] - span[0]) // 5).questions < whole.questions
    assert against(span[1]) is None
