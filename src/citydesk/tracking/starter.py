"""The starter serves a site that has no champion of its own. It needs no log and no run."""

import json
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from citydesk.data.catalogue import Catalogue
from citydesk.data.click_file import write_clicks
from citydesk.errors import CitydeskError
from citydesk.experts.settings import ExpertSettings
from citydesk.files import write_atomically
from citydesk.labels.files import LabelFiles
from citydesk.project.folder import Project
from citydesk.recommender.ranker import STARTER, USUAL_HALF_LIFE, baselines
from citydesk.recommender.recommender import Recommender
from citydesk.stream.stream import Stream
from citydesk.tracking.loading import kept_log, load_version, with_log
from citydesk.tracking.registry import CHAMPION, Registry

if TYPE_CHECKING:
    from citydesk.ingest.ingestion import IngestResult


def version_to_serve(project: Project, registry: Registry, champion: str = "") -> str:
    """The champion's number, or `starter`. A registry that is down or lost is an error."""
    is_real = not project.params.data.synthetic
    if number := champion or registry.aliases().get(CHAMPION):
        fits = (
            project.params.data.is_made_up or registry.get(number).tags.get("synthetic") != "true"
        )
        return number if fits else STARTER
    if is_real and not _has_had_champion(project, registry):
        return STARTER
    try:
        return registry.version_of(CHAMPION)
    except CitydeskError as error:
        if not is_real:
            raise
        raise CitydeskError(
            f"{error}\nThis project has had one, so check or restore its registry. "
            f"To go back to the starter instead, delete {project.reader_log}."
        ) from None


def _has_had_champion(project: Project, registry: Registry) -> bool:
    """A first run registers, keeps its log, promotes, and only then writes its registration."""
    return project.has_run and (project.registration.exists() or not registry.versions())


def load_to_serve(project: Project, registry: Registry, version: str) -> Recommender:
    return load_starter(project) if version == STARTER else load_version(project, registry, version)


def empty_starter(project: Project) -> Recommender:
    """The starter and the other baselines, before any article or click."""
    is_tuned = project.has_run and project.insights.exists()
    found = json.loads(project.insights.read_text()) if is_tuned else {}
    rankers = baselines(half_life := found.get("trending_half_life_minutes", USUAL_HALF_LIFE))
    stream = Stream(Catalogue(), ExpertSettings().context)
    model = Recommender(stream, {STARTER: rankers[STARTER]} | rankers)
    model.checksum = str(half_life)
    return model


def load_starter(project: Project) -> Recommender:
    """Over the log of the last run, or else over what the project's sources hold."""
    data, summary = project.params.data, project.last_ingest()
    if project.has_run and (summary or data.synthetic):  # a log of 0.1.0 may be the synthetic one
        return with_log(empty_starter(project), *kept_log(project))
    if data.synthetic:
        raise CitydeskError("This project has no log to count yet. Use `citydesk run`.")
    kept = project.reader_log.stat().st_mtime_ns if project.reader_log.exists() else 0
    is_current = kept and all(file.stat().st_mtime_ns <= kept for file in source_files(project))
    if is_current and summary.get("init") == [data.clicks, data.articles]:
        summary, clicks, articles = kept_log(project)
    else:
        from citydesk.ingest.ingestion import ingest

        clicks, articles, read = ingest(data, project.workspace)
        summary = {"clicks_add": read.clicks_add}
    return with_log(empty_starter(project), summary, clicks, _labelled(project, articles))


def keep_first_ingest(project: Project, ingested: IngestResult) -> None:
    """A whole site can take minutes to read, so the starter begins from what `init` has read."""
    data = project.params.data
    summary = {"init": [data.clicks, data.articles], "clicks_add": ingested.summary.clicks_add}
    write_clicks(ingested.clicks, clicks := BytesIO())
    project.state.mkdir(mode=0o700, exist_ok=True)
    # The summary first: a log without it would pass for a run's.
    write_atomically(project.reader_summary, json.dumps(summary, indent=2))
    write_atomically(project.reader_articles, ingested.articles.to_parquet(index=False))
    write_atomically(project.reader_log, clicks.getvalue())


def source_files(project: Project) -> list[Path]:
    """The files that the starter is read from, until a run has read them."""
    try:
        return [] if project.has_run else project.params.data.files(project.workspace)
    except CitydeskError:  # an export is being replaced
        return []


def _labelled(project: Project, articles: pd.DataFrame) -> pd.DataFrame:
    """A broken rule is for a run to report. It must not keep the site from its lists."""
    settings = project.params.labels
    with suppress(CitydeskError):
        files = LabelFiles.read(project.root)
        rules = settings.home, files.terms, files.corrections, *dict(settings.editors).values()
        if any(rules):
            from citydesk.labels.chain import label_by_rules  # which takes seconds

            return label_by_rules(articles, settings, files).articles
    return articles
