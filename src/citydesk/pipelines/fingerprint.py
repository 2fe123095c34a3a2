"""Write down, as small files, everything outside DVC's sight that a later stage depends on."""

import json
import os
import time
import uuid
from pathlib import Path

from citydesk.files import write_atomically
from citydesk.hashing import digest
from citydesk.imports import code_files
from citydesk.pipelines.stage import stage
from citydesk.project.dvc_cache import DvcCache
from citydesk.project.folder import Project
from citydesk.project.params import Params, experiment_name
from citydesk.project.privacy import restrict_access
from citydesk.tracking.registry import CHAMPION, Registry

# `citydesk run` hands `chosen_by_hand` down in this variable, so that MLflow is imported only once.
BY_HAND = "CITYDESK_CHOSEN_BY_HAND"


@stage
def run(project: Project, params: Params) -> None:
    # Here, because this stage starts every run, a plain `dvc repro` too.
    cache = DvcCache.of(project)
    restrict_access(project, cache)
    cache.announce(project)
    registry = Registry.of(project, params.tracking)
    # It changes whenever what was published may be gone, so that it is published again.
    if registry.store.missing or not project.tracking_identity.exists():
        write_atomically(project.tracking_identity, uuid.uuid4().hex)
    inputs = {
        "files": describe_files(project, params),
        "served": describe_store(project),
        "findings": digest(project.best_params) if project.best_params.exists() else "",
        "own_experts": digest(project.own_experts) if project.own_experts.exists() else "",
        "store": digest(registry.store.uri, project.tracking_identity),
        "news": report_inputs(project, registry),
        "experiment": experiment_name() or "",
    }
    settings = params.model_dump(mode="json")
    # Each study's settings stand alone, so that one does not rerun the other.
    settings |= {f"studies.{name}": study for name, study in settings.pop("studies").items()}
    settings["experts.context"] = settings["experts"]["context"]
    settings["tuning.gated"] = params.tuning.of_gated().model_dump(mode="json")
    inputs |= {f"params/{key}": json.dumps(value, indent=1) for key, value in settings.items()}
    for module in Path(__file__).parent.glob("[a-z]*.py"):
        inputs[f"code/{module.stem}"] = digest(*code_files(f"citydesk.pipelines.{module.stem}"))
    for name, text in inputs.items():
        (project.inputs / name).parent.mkdir(parents=True, exist_ok=True)
        (project.inputs / name).write_text(f"{text}\n", encoding="utf-8")
    write_desk_corrections(project, inputs["served"])


def describe_files(project: Project, params: Params) -> str:
    """Sizes and times suffice: if a file was only touched, the stages after ingest stay cached."""
    files = [(file.name, file.stat()) for file in params.data.files(project.workspace)]
    lines = [f"{name!a} {status.st_size} {status.st_mtime_ns}" for name, status in files]
    if params.data.address:
        lines.append(f"A site may change at any time: {time.time_ns()}")
    return "\n".join(lines)


def describe_store(project: Project) -> str:
    if not project.has_store:
        return ""
    from citydesk.store.merging import store_version

    return store_version(project)


def write_desk_corrections(project: Project, version: str) -> None:
    """With none, the file is the same whether there is a store or not."""
    write_atomically(project.desk_corrections, "article_id,url,locality\r\n")
    if version:
        from citydesk.data.spreadsheet import write_csv
        from citydesk.store.desk_corrections import corrections_table

        write_csv(corrections_table(project, version), project.desk_corrections)


def report_inputs(project: Project, registry: Registry) -> str:
    """What dates the report though no stage has run: a test, a study, a champion by hand."""
    by_hand = os.environ[BY_HAND] if BY_HAND in os.environ else chosen_by_hand(project, registry)
    return digest(by_hand, *describe_tests(project), *sorted(project.reports.glob("study-*.csv")))


def describe_tests(project: Project) -> list[str]:
    if not project.has_store:
        return []
    from citydesk.report.live import live_results

    return [repr((result.test, result.totals)) for result in live_results(project) or ()]


def chosen_by_hand(project: Project, registry: Registry) -> str:
    # A run's own promotion must not count: it comes after this hash, and would date the next one.
    if not project.registration.exists():
        return ""
    registration = json.loads(project.registration.read_text())
    now = registry.aliases().get(CHAMPION), registry.held()
    after_run, no_champion = (registration["champion"], registration["held"]), (None, False)
    return "" if now in (after_run, no_champion) else str(now)
