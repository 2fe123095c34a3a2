"""From a URI to a model that knows the project's readers."""

import gc
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from citydesk.errors import CitydeskError
from citydesk.project.folder import Project, write_atomically
from citydesk.project.own_experts import open_bundle
from citydesk.tracking.packaging import bundle_in, download
from citydesk.tracking.registry import Registry
from citydesk.tracking.store import TrackingStore

if TYPE_CHECKING:
    import pandas as pd

    from citydesk.recommender.recommender import Recommender

REGISTERED = re.compile(
    r"models:/(?P<name>[\w.-]+)(?:@(?P<alias>[\w-]+)|/(?P<number>\d+|latest))/?"
)


def is_uri(model: str | Path) -> bool:
    return isinstance(model, str) and bool(re.match(r"[a-z][a-z0-9+-]+:/", model))


def bundle_at(store: TrackingStore, uri: str) -> AbstractContextManager[Path]:
    if match := REGISTERED.fullmatch(uri):
        registry = Registry(store, match["name"])
        number = match["number"] or registry.version_of(match["alias"])
        return registry.bundle(number if number.isdigit() else registry.get(number).number)
    return download(store, uri)


def load_version(project: Project, registry: Registry, version: str) -> "Recommender":
    with registry.bundle(version) as folder:
        return load_folder(project, folder)


def load_weights(registry: Registry, version: str) -> "Recommender":
    """A version as it was registered, knowing no reader."""
    with registry.bundle(version) as folder:
        return load_folder(None, folder)


def load_folder(project: Project | None, folder: Path) -> "Recommender":
    with _without_collector(), ThreadPoolExecutor(1) as aside:
        import pyarrow.parquet  # noqa: F401  (here, so that the two threads do not both import it)

        # Arrow reads the log on another core, while this one imports torch.
        reading = aside.submit(_read_log, project)
        model = open_bundle(bundle_in(folder))
        if log := reading.result():
            clicks, articles = (table.to_pandas() for table in log)
            # A champion may be older than the log.
            model.add_articles(_new_or_changed(articles, model.catalogue.to_frame()))
            model.observe(clicks)
    return model


def keep_readers(project: Project) -> None:
    """Copy the log to where `load` finds it, since DVC deletes its outputs as a stage starts."""
    write_atomically(project.reader_articles, project.articles.read_bytes())
    write_atomically(project.reader_log, project.clicks.read_bytes())


def _new_or_changed(articles: "pd.DataFrame", known: "pd.DataFrame") -> "pd.DataFrame":
    columns = list(known.columns.intersection(articles.columns))
    found = articles[columns].merge(known[columns], how="left", indicator=True)["_merge"]
    return articles[(found == "left_only").to_numpy()]


def _read_log(project: Project | None) -> tuple[Any, Any] | None:
    import pyarrow
    from pyarrow.parquet import ParquetFile

    if project is None or not project.reader_log.exists():
        return None
    try:
        return ParquetFile(project.reader_log).read(), ParquetFile(project.reader_articles).read()
    except (pyarrow.ArrowException, OSError):
        raise CitydeskError(
            f"The copy of the log in {project.state} is damaged. "
            f"Delete {project.reader_log.name} there, and use `citydesk run`."
        ) from None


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
