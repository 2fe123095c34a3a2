"""The tables that MLflow's pages offer under Views: the leaderboard, and the trials."""

import json
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Experiment

View = dict[str, Any]

LEADING = ("validation_mrr_at_10", "test_mrr_at_10", "test_mrr_ratio", "test_hr_at_10")
# Columns, with their widths in pixels. MLflow's own 200 push all but two off a laptop's screen.
MODEL_SCORES = {f"metrics.`{name}`": 8 * len(name) + 20 for name in LEADING}
TRIAL_SCORES = {"metrics.`objective`": 110, "metrics.`best_objective`": 130}
MODEL_TAGS = {"tags.`kind`": 90, "tags.`experiment`": 200, "attributes.`Models`": 200}
TRIAL_TAGS = {"tags.`state`": 90, "tags.`search`": 90}
# These two stay at the left only if the order names them first.
PINNED = {"attributes.`Run Name`": 190, "runDateAndNestInfo": 150}


def views(searched: Iterable[str]) -> dict[str, View]:
    """`searched` names the settings of tuning.space."""
    settings = {f"params.`{name.removeprefix('gated.')}`": 120 for name in searched}
    # A pipeline's own run repeats the figures of its best fusion.
    models = _sorted(f"metrics.{LEADING[0]} >= 0 AND tags.kind != 'pipeline'", LEADING[0])
    # The studies' trials have scores of other protocols.
    trials = _sorted("tags.kind = 'trial' AND tags.protocol = 'live'", "objective")
    return {
        "leaderboard": models | _columns(MODEL_SCORES | MODEL_TAGS),
        "trials": trials | _columns(TRIAL_SCORES | TRIAL_TAGS | settings),
    }


def with_all_scores(view: View) -> View:
    """MLflow leaves out a column that no listed run has, so these columns suit either table."""
    own = {column: view["columnWidths"][column] for column in view["selectedColumns"]}
    return view | _columns(MODEL_SCORES | TRIAL_SCORES | TRIAL_TAGS | own)


def _sorted(search: str, metric: str) -> View:
    return {"searchFilter": search, "orderByKey": f"metrics.`{metric}`", "orderByAsc": False}


def _columns(widths: dict[str, int]) -> View:
    every = PINNED | widths
    return {"selectedColumns": list(widths), "columnOrder": list(every), "columnWidths": every}


def save_views(client: MlflowClient, experiment: Experiment, named: Mapping[str, View]) -> None:
    for name, view in named.items():
        key = f"mlflow.sharedViewState.{name}"
        saved = {"name": name.title(), "createdAt": experiment.creation_time or 0}
        value = json.dumps(saved | {"state": json.dumps(view)})
        if experiment.tags.get(key) != value:
            client.set_experiment_tag(experiment.experiment_id, key, value)
