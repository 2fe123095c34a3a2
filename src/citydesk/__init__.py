"""Train, track and serve recommenders for local news."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from citydesk.errors import CitydeskError

if TYPE_CHECKING:
    from citydesk.notebook.interface import evaluate, fit
    from citydesk.recommender.recommender import Recommender

__all__ = ["CitydeskError", "evaluate", "fit", "load"]


def __getattr__(name: str) -> Any:
    """`fit` and `evaluate` are imported when they are first named."""
    if name not in __all__:
        raise AttributeError(f"module 'citydesk' has no attribute '{name}'")
    with _without_collector():
        return getattr(import_module("citydesk.notebook.interface"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


@contextmanager
def _without_collector() -> Iterator[None]:
    """Importing makes millions of objects and no garbage."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()


@_without_collector()
def load(model: str | Path | None = None, *, ranker: str | None = None) -> Recommender:
    """Load any MLflow model URI, or a bundle's folder. The default is what the project serves.

    That is its champion, or the starter until it has one.
    Inside a project, the model knows that project's readers and what was posted to its service,
    and follows its editorial.yaml.
    A folder belongs to the project that holds it, and a URI to the one around the current folder.
    `ranker` answers the calls that name none. A baseline, with no model named, needs no champion.
    """
    from citydesk.editorial.editorial import EditorialFile
    from citydesk.project.folder import Project
    from citydesk.project.params import Params
    from citydesk.recommender.ranker import BASELINES
    from citydesk.tracking import loading, starter
    from citydesk.tracking.registry import Registry

    folder = None if model is None or loading.is_uri(model) else Path(model).expanduser()
    project = Project.around(folder)
    params = project.params if project else Params()
    if folder:
        loaded = loading.load_folder(project, folder)
    elif model or not project:
        uri = str(model or f"models:/{params.tracking.model}@champion")
        loaded = loading.load_uri(project, params.tracking, uri)
    else:
        registry = Registry.of(project, params.tracking)
        try:
            version = starter.version_to_serve(project, registry)
            loaded = starter.load_to_serve(project, registry, version)
        except CitydeskError:
            if ranker not in BASELINES:
                raise
            loaded = starter.load_starter(project)
    if project:
        registry = Registry.of(project, params.tracking)
        loaded.load_ranker = loaded.load_ranker or partial(loading.load_ranker, registry)
        loaded.editorial = rules = EditorialFile(project.editorial, project.editorial_copy)
        if project.has_store:
            from citydesk.store.editorial_changes import read_desk_rules
            from citydesk.store.live_model import add_store

            add_store(loaded, project)
            rules.desk = read_desk_rules(project)
    loaded.default = str(ranker or loaded.default)
    loaded.ranker()  # so that a wrong name is refused here
    return loaded
