"""Publish the stages' records to MLflow: one parent run, and a child for each model."""

import json
import math
import os
import time
from collections.abc import Sequence
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from citydesk.errors import CitydeskError
from citydesk.hashing import digest
from citydesk.project.folder import Project
from citydesk.project.params import Params, experiment_name
from citydesk.tracking.records import PARENT, Record, flatten, read_records
from citydesk.tracking.store import TrackingStore
from citydesk.tracking.views import LEADING, save_views, views

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Param

# These say where a run took place, and nothing about its results.
UNLOGGED = {"compute", "serving", "tracking"}
# A tag of runs and versions, and the variable that hands its value to the stages: the project's id.
AUTOMATIC, AUTOMATIC_VARIABLE = "automatic", "CITYDESK_AUTOMATIC"
EXPERIMENT_TAGS = {"mlflow.experimentKind": "custom_model_development"}  # not an LLM's traces


def publish(
    project: Project, params: Params, *, title: str, stages: Sequence[str], protocol: str
) -> str:
    """Return the parent run's id. What is already there is not published twice."""
    parent = gather(project, stages, title)
    unlogged = UNLOGGED | ({"studies"} if title == "pipeline" else set())
    parent.params |= params.model_dump(mode="json", exclude=unlogged)
    if params.data.address:
        from citydesk.ingest.web import redact_url

        parent.params["data"]["articles"] = redact_url(params.data.address)  # no password
    hashes = [project.inputs / "code" / stage for stage in stages]
    code = digest(*hashes, *[project.inputs / "own_experts"] * ("fusion" in stages))
    inherited = {"protocol": protocol, **provenance(project, code)}
    key = digest(json.dumps([_results(parent), inherited], sort_keys=True))
    if experiment := experiment_name():
        parent.tags["experiment"] = experiment
    parent.name = f"{title} {experiment or time.strftime('%Y-%m-%d %H:%M')}"
    if mark := automatic_tag():
        inherited |= mark
        _keep_leading_metrics(parent, project)
    run_id = log_once(project, params, parent, inherited | {"key": key})
    for stage in stages:
        project.seconds(stage).unlink(missing_ok=True)
    return run_id


def automatic_tag() -> dict[str, str]:
    project_id = os.environ.get(AUTOMATIC_VARIABLE)
    return {AUTOMATIC: project_id} if project_id else {}


def _keep_leading_metrics(parent: Record, project: Project) -> None:
    """MLflow's database takes 500 bytes for a figure, for good. leaderboard.csv has them all."""
    chosen = json.loads(project.insights.read_text())
    for child in parent.children:
        if child.name not in (chosen["best"], chosen["paper"], "trending"):
            child.metrics = {
                name: value
                for name, value in child.metrics.items()
                if name in LEADING or not name.startswith(("validation_", "test_", "page_load_"))
            }


def provenance(project: Project, code_hash: str) -> dict[str, str]:
    data = digest(project.clicks, project.articles)
    return {"data_hash": data, "code_version": f"{version('citydesk')}+{code_hash}"}


def gather(project: Project, stages: Sequence[str], title: str) -> Record:
    """Join the records of the same model. A child is `cached` if its first stage did not run."""
    parent = Record(title, title)
    joined = {(PARENT, ""): parent}
    for stage in stages:
        if ran := project.seconds(stage).exists():
            parent.metrics[f"seconds_{stage}"] = float(project.seconds(stage).read_text())
        for record in read_records(project, stage):
            name = "" if record.kind == PARENT else record.name
            first = Record(name, record.kind, tags={"cached": str(not ran).lower()})
            whole = joined.setdefault((record.kind, name), first)
            for field in ("params", "metrics", "curves", "tags"):
                getattr(whole, field).update(getattr(record, field))
            whole.artifacts += record.artifacts
            whole.children += record.children
    parent.children += [record for record in joined.values() if record is not parent]
    return parent


def _results(record: Record) -> dict[str, Any]:
    """A record, less what depends on which stages happened to run."""
    return asdict(record) | {
        "metrics": {k: v for k, v in record.metrics.items() if not k.startswith("seconds_")},
        "tags": {k: v for k, v in record.tags.items() if k != "cached"},
        "children": [_results(child) for child in record.children],
    }


def log_once(project: Project, params: Params, record: Record, tags: dict[str, str]) -> str:
    """Log a tree of runs, unless a whole one with the same `key` tag is there."""
    store = TrackingStore.of(project, params.tracking)
    experiment = open_experiment(store, params.tracking.experiment)
    with store.connect() as client:
        save_views(client, client.get_experiment(experiment), views(params.tuning.space))
        earlier = client.search_runs([experiment], f"tags.key = '{tags['key']}'")
        for run in earlier:
            if "mlflow.parentRunId" not in run.data.tags and run.info.status == "FINISHED":
                return run.info.run_id
        for run in earlier:  # what a killed run left half-written
            client.delete_run(run.info.run_id)
        return _log(client, experiment, project.root, record, tags)


def open_experiment(store: TrackingStore, name: str) -> str:
    """Return its id, once it and the store are ready to be written to."""
    store.create()
    with store.connect() as client:
        store.repair_paths()
        experiment = client.get_experiment_by_name(name)
        if experiment is None:
            return client.create_experiment(name, store.artifact_root, EXPERIMENT_TAGS)
        if experiment.lifecycle_stage == "deleted":
            client.restore_experiment(experiment.experiment_id)
        return experiment.experiment_id


def _log(
    client: MlflowClient, experiment: str, root: Path, record: Record, tags: dict[str, str]
) -> str:
    from mlflow.entities import Metric

    tags = tags | {"kind": record.kind} | {key: str(value) for key, value in record.tags.items()}
    run_id = client.create_run(experiment, tags=tags, run_name=record.name).info.run_id
    now = int(time.time() * 1000)
    points = [(name, 0, value) for name, value in record.metrics.items()]
    for name, curve in record.curves.items():  # epochs and trials count from 1
        points += [(name, step, value) for step, value in enumerate(curve, start=1)]
    metrics = [
        Metric(valid_key(name), value, now, step)
        for name, step, value in points
        if value is not None and math.isfinite(value)
    ]
    client.log_batch(run_id, metrics, as_params(record.params))
    for path in record.artifacts:
        client.log_artifact(run_id, str(root / path))
    passed_on = ("protocol", "data_hash", "code_version", "key", "cached", "experiment", AUTOMATIC)
    inherited = {name: tags[name] for name in passed_on if name in tags}
    for child in record.children:
        _log(client, experiment, root, child, inherited | {"mlflow.parentRunId": run_id})
    client.set_terminated(run_id)
    return run_id


def as_params(nested: dict[str, Any]) -> list[Param]:
    from mlflow.entities import Param

    return [Param(valid_key(key), str(value)) for key, value in flatten(nested).items()]


def valid_key(name: str) -> str:
    """MLflow takes few signs in a key, and keys hold the names of a newsroom's sections."""
    legal = "".join(sign if sign.isalnum() or sign in "_-. " else "_" for sign in name)
    return name if legal == name and len(name) <= 250 else f"{legal[:240]}_{digest(name)[:4]}"


def attach(project: Project, params: Params, path: Path) -> None:
    """Log a file to the run that the register stage published last."""
    if not project.registration.exists():
        raise CitydeskError("No run is published yet. Use `citydesk run`.")
    store = TrackingStore.of(project, params.tracking)
    with store.connect() as client:
        store.repair_paths()
        client.log_artifact(json.loads(project.registration.read_text())["run_id"], str(path))
