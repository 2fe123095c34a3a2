"""`citydesk.fit` and `citydesk.evaluate`."""

from typing import Any

import pandas as pd

from citydesk.data.click_file import read_clicks
from citydesk.errors import CitydeskError
from citydesk.ingest.ingestion import ingest
from citydesk.notebook.later import later_leaderboard
from citydesk.notebook.settings import params_of
from citydesk.notebook.temporary_project import run_stages, temporary_project
from citydesk.project.folder import Project
from citydesk.recommender.bundle import load_bundle
from citydesk.recommender.recommender import Recommender


def fit(
    clicks: Any, articles: Any = None, *, progress: bool = True, **settings: Any
) -> Recommender:
    """Train as `citydesk run` does, and return the best model, which knows the log's readers.

    `clicks` and `articles` are data frames or paths. The settings are those of params.yaml:

        model = citydesk.fit(clicks, articles, seed=1, fusion={"gated.epochs": 5})
    """
    params = params_of(settings)
    with temporary_project(clicks, articles, params) as project:
        summary = run_stages(project, progress)
        model = load_bundle(project.bundles / "best")
        model.observe(read_clicks(project.clicks))
        model.stream.has_log = True
        model.source, model.leaderboard, model.summary = params.data, _leaderboard(project), summary
    return model


def evaluate(*data: Any, progress: bool = True, **settings: Any) -> pd.DataFrame:
    """The leaderboard: a row for each model and window.

    evaluate(clicks, articles=None, **settings)   trains as `fit` does
    evaluate(model)                               of the run that fitted it, with no training
    evaluate(model, clicks, articles=None)        of that model, on the clicks after its log
    """
    if "model" in settings:
        data = (settings.pop("model"), *data)
    if data and isinstance(data[0], Recommender):
        return _evaluate_model(*data, **settings)
    return _evaluate_log(*data, progress=progress, **settings)


def _evaluate_log(
    clicks: Any, articles: Any = None, *, progress: bool, **settings: Any
) -> pd.DataFrame:
    with temporary_project(clicks, articles, params_of(settings)) as project:
        run_stages(project, progress)
        return _leaderboard(project)


def _leaderboard(project: Project) -> pd.DataFrame:
    return pd.read_csv(project.leaderboard)


def _evaluate_model(
    model: Recommender, clicks: Any = None, articles: Any = None, **settings: Any
) -> pd.DataFrame:
    if clicks is None:
        if model.leaderboard is None or articles is not None or settings:
            raise CitydeskError(
                "Only a model from `fit` has a leaderboard, and that of its own run. "
                "Give later clicks to score it on: evaluate(model, clicks)."
            )
        return model.leaderboard.copy()
    fitted_with = model.source.model_dump(exclude_defaults=True)
    params = params_of({f"data.{name}": value for name, value in fitted_with.items()} | settings)
    with temporary_project(clicks, articles, params) as project:
        # As if posted to a service, so that a click on one of them counts though no table has it.
        known = model.catalogue.to_frame()[["article_id", "url", "addresses", "locality"]]
        known = known.assign(source="model", status="published")
        read = ingest(project.params.data, project.root, known)
    return later_leaderboard(model, read.clicks, read.articles, params)
