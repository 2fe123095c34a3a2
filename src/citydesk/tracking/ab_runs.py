"""An A/B test as an MLflow run, and its result on the versions that took part."""

import json
from collections.abc import Iterable, Mapping
from datetime import UTC, date, datetime, time
from typing import TYPE_CHECKING, Any

from citydesk.evaluation.ab.result import METRICS, Result
from citydesk.evaluation.ab.words import summary
from citydesk.hashing import digest
from citydesk.tracking.records import flatten
from citydesk.tracking.registry import Registry
from citydesk.tracking.runs import as_params, open_experiment, valid_key
from citydesk.tracking.store import TrackingStore

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run

KIND = "ab_test"
LOGGED_UNTIL = "logged_until"  # a tag of the run: the last day whose figures it has
VERSION_TAG = "ab_test_{}"


def log_test(store: TrackingStore, experiment: str, result: Result, today: date) -> str:
    """Return the run's id. MLflow keeps every metric for good, so a day is logged at its end."""
    experiment_id = open_experiment(store, experiment)
    with store.connect() as client:
        run = _run_of(client, experiment_id, result)
        if run.info.status != "FINISHED" and run.info.lifecycle_stage == "active":
            _update(client, run, result, today)
        return run.info.run_id


def _run_of(client: MlflowClient, experiment: str, result: Result) -> Run:
    from mlflow.entities import ViewType

    test = result.test
    key = digest(KIND, test.name, str(test.started))
    # One that someone has deleted is found too, and so stays deleted.
    if found := client.search_runs([experiment], f"tags.key = '{key}'", ViewType.ALL):
        return min(found, key=lambda run: run.info.run_id)
    tags = {"kind": KIND, "key": key, "test": test.name}
    return client.create_run(experiment, test.started // 1000, tags, f"ab {test.name}")


def _update(client: MlflowClient, run: Run, result: Result, today: date) -> None:
    from mlflow.entities import Metric, RunTag

    test, run_id = result.test, run.info.run_id
    logged = date.fromisoformat(run.data.tags.get(LOGGED_UNTIL, str(date.min)))
    days = [day for day in result.by_day if day > logged and (day < today or test.stopped)]
    metrics = [
        Metric(valid_key(name), value, _milliseconds(day), (day - min(result.by_day)).days + 1)
        for day in days
        for name, value in _metrics(result.by_day[day]).items()
    ]
    design = result.design() | {"arms": ",".join(test.arms), "box": test.box or "(all)"}
    params = as_params({name: value for name, value in design.items() if name != "stopped"})
    client.log_batch(run_id, metrics, [] if run.data.params else params)
    tags = {
        "verdict": result.verdict,
        "winner": result.winner or "",
        "mlflow.note.content": summary(result),
        LOGGED_UNTIL: str(max([logged, *days])),
    }
    client.log_batch(run_id, tags=[RunTag(*tag) for tag in tags.items() - run.data.tags.items()])
    if test.stopped:
        client.set_terminated(run_id, end_time=test.stopped // 1000)


def _milliseconds(day: date) -> int:
    return int(datetime.combine(day, time(12), UTC).timestamp() * 1000)


def _metrics(result: Result) -> dict[str, float]:
    figures = result.figures()
    named = flatten({metric: figures[metric] for metric in METRICS} | {"arms": figures["arms"]})
    return {name: value for name, value in named.items() if isinstance(value, int | float)}


def tag_versions(
    registry: Registry, result: Result, run_id: str, served: Iterable[Mapping[str, Any]]
) -> None:
    """`served` has the views and clicks of each version in each arm: an alias serves several."""
    arms: dict[str, dict[str, Any]] = {arm: {} for arm in result.test.arms if arm.isdecimal()}
    for row in served:
        lift = {} if row["arm"] == result.control else result.lift(row["arm"])._asdict()
        counts = {"views": row["views"], "clicks": row["clicks"]}
        arms.setdefault(row["version"], {})[row["arm"]] = counts | lift
    about = {"verdict": result.verdict, "summary": summary(result), "run_id": run_id}
    key = valid_key(VERSION_TAG.format(result.test.name))
    for version in registry.versions() if any(map(str.isdecimal, arms)) else ():
        if version.number in arms:
            value = json.dumps(about | {"control": result.control, "arms": arms[version.number]})
            if version.tags.get(key) != value:
                with registry.store.connect() as client:
                    client.set_model_version_tag(registry.name, version.number, key, value)
