"""Publish the run to MLflow, register its models, and decide who is the champion."""

import json

import pandas as pd

from citydesk.data.spreadsheet import write_csv
from citydesk.files import write_atomically
from citydesk.pipelines.stage import stage
from citydesk.project.folder import Project
from citydesk.project.params import Params
from citydesk.store.live_model import add_store
from citydesk.tracking.loading import load_version
from citydesk.tracking.records import read_records
from citydesk.tracking.registration import Registration
from citydesk.tracking.registry import CHAMPION, Registry
from citydesk.tracking.runs import publish

STAGES = ("ingest", "label", "validate", "tune", "experts", "fusion", "evaluate")
LIST_SHOWN = 5


@stage
def run(project: Project, params: Params) -> None:
    run_id = publish(project, params, title="pipeline", stages=STAGES, protocol="live")
    registry = Registry.of(project, params.tracking)
    summary = Registration(project, registry, run_id).register()
    champion = registry.version_of(CHAMPION)
    write_atomically(project.sample, sample(project, registry, champion))
    write_csv(loss_curves(project), project.curves)
    registration = {"format": 1, "run_id": run_id, "champion": champion, "held": registry.held()}
    registration["summary"] = summary
    write_atomically(project.registration, json.dumps(registration, indent=2))
    print(f"Published to MLflow. The champion is version {champion}.")


def loss_curves(project: Project) -> pd.DataFrame:
    rows = [
        (record.name, step, loss)
        for name in STAGES
        for record in read_records(project, name)
        for step, loss in enumerate(record.curves.get("loss", []), start=1)
    ]
    return pd.DataFrame(rows, columns=["model", "step", "loss"])


def sample(project: Project, registry: Registry, version: str) -> str:
    """A list to look at. It is printed and ends up in logs, so it is no real reader's."""
    model = load_version(project, registry, version)
    if project.has_store:
        add_store(model, project)
    listed = model.recommend(k=LIST_SHOWN)["article_id"]
    articles = pd.read_parquet(project.reader_articles).set_index("article_id")
    rows = articles.reindex(listed)[["category", "locality", "title"]].fillna("").itertuples()
    lines = ["  " + " | ".join(" ".join(part.split()) for part in row if part) for row in rows]
    heading = f"To a new reader, version {version} recommends, before any editorial rule:"
    return "\n".join([heading, *lines])
