"""Write down, as small files, everything outside DVC's sight that a later stage depends on."""

import json
import time
from pathlib import Path

from citydesk.hashing import digest
from citydesk.pipelines.code import code_files
from citydesk.pipelines.stage import run_stage
from citydesk.project.folder import Project
from citydesk.project.params import Params, experiment_name
from citydesk.report.news import news_for_report
from citydesk.store.access import store_version
from citydesk.tracking.store import TrackingStore


def run(project: Project, params: Params) -> None:
    inputs = {
        "files": describe_files(project, params),
        "served": store_version(project.workspace, params.serving),
        "findings": digest(project.best_params) if project.best_params.exists() else "",
        "own_experts": digest(project.own_experts) if project.own_experts.exists() else "",
        "store": TrackingStore.of(project, params.tracking).identity(),
        "news": news_for_report(project, params),
        "experiment": experiment_name() or "",
    }
    settings = params.model_dump(mode="json")
    # Each study's settings stand alone, so that one does not rerun the other.
    settings |= {f"studies.{name}": study for name, study in settings.pop("studies").items()}
    settings["experts.context"] = settings["experts"]["context"]
    inputs |= {f"params/{key}": json.dumps(value, indent=1) for key, value in settings.items()}
    for stage in Path(__file__).parent.glob("[a-z]*.py"):
        inputs[f"code/{stage.stem}"] = digest(*code_files(f"citydesk.pipelines.{stage.stem}"))
    for name, text in inputs.items():
        (project.inputs / name).parent.mkdir(parents=True, exist_ok=True)
        (project.inputs / name).write_text(f"{text}\n", encoding="utf-8")


def describe_files(project: Project, params: Params) -> str:
    """Sizes and times suffice: if a file was only touched, the stages after ingest stay cached."""
    files = [(file.name, file.stat()) for file in params.data.files(project.workspace)]
    lines = [f"{name!a} {status.st_size} {status.st_mtime_ns}" for name, status in files]
    if params.data.address:
        lines.append(f"A site may change at any time: {time.time_ns()}")
    return "\n".join(lines)


if __name__ == "__main__":
    run_stage(run)
