"""From a URI to a model that knows the project's readers."""

import re
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow
from pyarrow.parquet import ParquetFile

from citydesk.data.click_file import read_clicks
from citydesk.data.tables import (
    NEVER,
    factorize_text,
    is_unpublished,
    latest_credible,
    microseconds,
)
from citydesk.errors import CitydeskError
from citydesk.files import write_atomically
from citydesk.project.folder import Project
from citydesk.project.own_experts import own_experts
from citydesk.project.settings import TrackingSettings
from citydesk.recommender import bundle
from citydesk.recommender.ranker import BASELINES, Ranker
from citydesk.recommender.recommender import Recommender
from citydesk.tracking.packaging import bundle_in, download
from citydesk.tracking.registry import Registry
from citydesk.tracking.store import TrackingStore

REGISTERED = re.compile(
    r"models:/(?P<name>[\w.-]+)(?:@(?P<alias>[\w-]+)|/(?P<number>\d+|latest))/?"
)


def is_uri(model: str | Path) -> bool:
    return isinstance(model, str) and bool(re.match(r"[a-z][a-z0-9+-]+:/", model))


def load_uri(project: Project | None, settings: TrackingSettings, uri: str) -> Recommender:
    needs_store = uri.startswith(("models:", "runs:", "mlflow-artifacts:"))
    store = TrackingStore.of(project, settings) if needs_store else TrackingStore("", None)
    if not (match := REGISTERED.fullmatch(uri)):
        with download(store, uri) as folder:
            return load_folder(project, folder)
    return load_version(project, Registry(store, match["name"]), match["alias"] or match["number"])


def load_version(project: Project | None, registry: Registry, version: str) -> Recommender:
    """Outside a project it is as it was registered, knowing no reader."""
    with registry.bundle(version) as folder:
        model = load_folder(project, folder)
    model.load_ranker = partial(load_ranker, registry)
    return model


def load_weights(registry: Registry, version: str) -> Recommender:
    return load_version(None, registry, version)


def load_folder(project: Project | None, folder: Path) -> Recommender:
    model = open_bundle(bundle_in(folder))
    return with_log(model, *kept_log(project)) if project and project.reader_log.exists() else model


def load_ranker(registry: Registry, name: str) -> Ranker:
    """The version with this number or alias, to be added to a model that is loaded."""
    with registry.bundle(version_named(name, registry.aliases())) as folder:
        return _with_own_experts(bundle.load_ranker, folder)


def version_named(name: str, aliases: Mapping[str, str]) -> str:
    if name.isascii() and name.isdecimal():
        return name.lstrip("0") or "0"
    if name not in aliases:
        known = ", ".join([*BASELINES, *sorted(aliases)])
        raise CitydeskError(f"There is no ranker {name!r:.60}. Use {known}, or a version's number.")
    return aliases[name]


def open_bundle(folder: Path) -> Recommender:
    return _with_own_experts(bundle.load_bundle, folder)


def keep_readers(project: Project) -> None:
    """Copy the log to where `load` finds it, since DVC deletes its outputs as a stage starts."""
    write_atomically(project.reader_articles, project.articles.read_bytes())
    write_atomically(project.reader_log, project.clicks.read_bytes())
    write_atomically(project.reader_summary, project.ingest_summary.read_bytes())


def _with_own_experts[Loaded](load: Callable[[Path], Loaded], folder: Path) -> Loaded:
    """A bundle that holds none of the project's own experts survives a broken own_experts.py."""
    try:
        # Only from around the current folder: a bundle from elsewhere must never bring code.
        own_experts(Project.around())
    except CitydeskError as broken:
        try:
            return load(folder)
        except CitydeskError:
            raise broken from None
    return load(folder)


def kept_log(project: Project) -> tuple[dict[str, Any], pd.DataFrame, pd.DataFrame]:
    """Its summary, its clicks and its articles."""
    summary = project.last_ingest()  # first: a run may be replacing these files, and this one last
    try:
        clicks = read_clicks(project.reader_log)
        articles = ParquetFile(project.reader_articles).read().to_pandas()
    except pyarrow.ArrowException, OSError:
        raise CitydeskError(
            f"The copy of the log in {project.state} is damaged. "
            f"Delete {project.reader_log.name} there, and use `citydesk run`."
        ) from None
    return summary, clicks, articles


def with_log(
    model: Recommender, summary: dict[str, Any], clicks: pd.DataFrame, articles: pd.DataFrame
) -> Recommender:
    latest = latest_credible()  # a run may have taken place while the clock was ahead
    if model.as_of > latest:
        model = model.fresh()
    times = microseconds(clicks["time"])
    if times.max(initial=0) > latest:
        clicks = clicks[times <= latest]
    store, log_end = summary.get("store", {}), int(times.max(initial=-NEVER, where=times <= latest))
    model.store_version = store.get("version", "")
    model.intake.export_end = min(store.get("export_end", log_end), log_end)
    # Whichever run came later knows which stories there are. Another machine may have made it.
    if model.as_of <= times.max(initial=0):
        model.intake.clicks_add = summary.get("clicks_add", model.intake.clicks_add)
        _take_stories(model, articles, factorize_text(clicks["article_id"])[1])
    model.observe(clicks)
    model.stream.has_log = True
    return model


def _take_stories(model: Recommender, articles: pd.DataFrame, read: list[str]) -> None:
    catalogue = model.catalogue
    model.add_articles(_new_or_changed(articles, catalogue.to_frame()))
    catalogue.codes([name for name in read if catalogue.code(name) < 0])
    status = articles.get("status", pd.Series("", articles.index)).fillna("")
    hidden = articles["article_id"][status.map(is_unpublished).astype(bool)].tolist()
    catalogue.unpublished[:] = True
    catalogue.unpublished[catalogue.find([*articles["article_id"].tolist(), *read])] = False
    catalogue.unpublished[catalogue.find(hidden)] = True


def _new_or_changed(articles: pd.DataFrame, known: pd.DataFrame) -> pd.DataFrame:
    columns = list(known.columns.intersection(articles.columns))
    given = articles[columns].fillna({"paywalled": False})
    found = given.merge(known[columns], how="left", indicator=True)["_merge"]
    return articles[(found == "left_only").to_numpy()].drop(columns="status", errors="ignore")
