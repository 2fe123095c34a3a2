"""`citydesk.fit` and `citydesk.evaluate`."""

from typing import Any

import pandas as pd

from citydesk.data.click_file import read_clicks
from citydesk.errors import CitydeskError
from citydesk.evaluation.questions import LIVE, PROTOCOLS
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


def evaluate(
    *data: Any, protocol: str = LIVE, progress: bool = True, **settings: Any
) -> pd.DataFrame:
    """The leaderboard: a row for each model and window, at the click or at `"page_load"`.

    evaluate(clicks, articles=None, **settings)   trains as `fit` does
    evaluate(model)                               of the run that fitted it, with no training
    evaluate(model, clicks, articles=None)        of that model, on the clicks after its log
    """
    if protocol not in PROTOCOLS:
        raise CitydeskError(f"There is no protocol {protocol!r}. Use {' or '.join(PROTOCOLS)}.")
    if "model" in settings:
        data = (settings.pop("model"), *data)
    if data and isinstance(data[0], Recommender):
        board = _evaluate_model(*data, **settings)
    else:
        board = _evaluate_log(*data, progress=progress, **settings)
    return board[board["protocol"] == protocol].reset_index(drop=True)


def _evaluate_log(
    clicks: Any, articles: Any = None, *, progress: bool, **settings: Any
) -> pd.DataFrame:
    with temporary_project(clicks, articles, params_of(settings)) as project:
        run_stages(project, progress)
        return _leaderboard(project)


def _leaderboard(project: Project) -> pd.DataFrame:
    boards = map(pd.read_csv, (project.leaderboard, project.page_load_leaderboard))
    return pd.concat([board for board in boards if len(board)], ignore_index=True)


def _evaluate_model(
    model: Recommender, clicks: Any = None, articles: Any = None, **settings: Any
) -> pd.DataFrame:
    if clicks is None:
        if model.leaderboard is None or articles is not None or settings:
            raise CitydeskError(
                "Only a model from `fit` has a leaderboard, and that of its own run. "
                "Give later clicks to score it on: evaluate(model, clicks)."
            )
        return model.leaderboard
    fitted_with = model.source.model_dump(exclude_defaults=True)
    params = params_of({f"data.{name}": value for name, value in fitted_with.items()} | settings)
    with temporary_project(clicks, articles, params) as project:
        # As if posted to a service, so that a click on one of them counts though no table has it.
        known = model.catalogue.to_frame()[["article_id", "url", "addresses", "locality"]]
        known = known.assign(source="model", status="published")
        read = ingest(project.params.data, project.root, known)
    return later_leaderboard(model, read.clicks, read.articles, params)
