"""A project is a folder with a params.yaml. This module knows where everything in it lies."""

import json
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from citydesk.errors import CitydeskError
from citydesk.files import exists
from citydesk.project.params import Params, load_params

STUDIES = "pipelines/dvc.yaml"
TEMPLATE_RECORD = ".citydesk-template.json"


@dataclass(frozen=True)
class _At:
    """A path below the project's root, or below its workspace."""

    path: str
    base: str = "root"

    def __get__(self, project: Project, owner: type) -> Path:
        return getattr(project, self.base) / self.path


@dataclass(frozen=True)
class Project:
    root: Path

    params_file = _At("params.yaml")
    editorial = _At("editorial.yaml")
    own_experts = _At("own_experts.py")
    best_params = _At("tuned-settings.json")
    template_record = _At(TEMPLATE_RECORD)

    # What the stages write, in their order. DVC versions these.
    artifacts = _At("artifacts")
    inputs = _At("artifacts/inputs")
    desk_corrections = _At("artifacts/inputs/desk-corrections.csv")
    clicks = _At("artifacts/data/clicks.parquet")
    missing_clicks = _At("artifacts/data/missing.parquet")
    raw_articles = _At("artifacts/data/articles.parquet")
    ingest_summary = _At("artifacts/data/ingest.json")
    labels = _At("artifacts/labels")
    articles = _At("artifacts/labels/articles.parquet")
    label_reasons = _At("artifacts/labels/reasons.parquet")
    windows = _At("artifacts/windows.json")
    tuned = _At("artifacts/tuned.json")
    experts = _At("artifacts/experts")
    fusions = _At("artifacts/fusions")
    bundles = _At("artifacts/bundles")
    reports = _At("reports")
    validation = _At("reports/validation.json")
    leaderboard = _At("reports/leaderboard.csv")
    slices = _At("reports/slices.csv")
    page_load_leaderboard = _At("reports/leaderboard-page-load.csv")
    page_load_slices = _At("reports/slices-page-load.csv")
    metrics = _At("reports/metrics.json")
    insights = _At("reports/insights.json")
    curves = _At("reports/curves.csv")
    registration = _At("reports/registration.json")
    report = _At("reports/report.html")

    # What outlives a run. Neither git nor DVC holds these.
    mlruns = _At("mlruns", "workspace")
    state = _At(".citydesk", "workspace")
    reader_log = _At(".citydesk/clicks.parquet", "workspace")
    reader_articles = _At(".citydesk/articles.parquet", "workspace")
    reader_summary = _At(".citydesk/ingest.json", "workspace")
    snapshot = _At(".citydesk/snapshot.npz", "workspace")
    sample = _At(".citydesk/sample.txt", "workspace")
    label_cache = _At(".citydesk/labels", "workspace")
    journals = _At(".citydesk/tuning", "workspace")
    editorial_copy = _At(".citydesk/editorial.yaml", "workspace")
    run_log = _At(".citydesk/retraining.log", "workspace")
    token = _At(".citydesk/token", "workspace")
    password = _At(".citydesk/password", "workspace")  # the editors'
    removals = _At(".citydesk/removals", "workspace")
    tracking_identity = _At(".citydesk/store", "workspace")
    id_file = _At(".citydesk/project-id", "workspace")
    automatic_files = _At(".citydesk/automatic-files.txt", "workspace")  # in DVC's cache

    @cached_property
    def params(self) -> Params:
        return load_params(self.params_file)

    @property
    def store(self) -> str | Path:
        """The URL of the service's store, or the project's own SQLite file."""
        url = os.environ.get("CITYDESK_STORE") or self.params.serving.store
        return url or self.state / "store.db"

    @property
    def has_store(self) -> bool:
        """Or once had: a lost store must not pass for none."""
        return isinstance(self.store, str) or exists(self.store) or exists(self.removals)

    def last_ingest(self) -> dict[str, Any]:
        """The summary of the log that `load` gives to a model. A run of 0.1.0 left none."""
        return json.loads(self.reader_summary.read_text()) if self.reader_summary.exists() else {}

    @property
    def has_run(self) -> bool:
        """Whether that log is a run's. One of the synthetic newspaper is none for a real site."""
        summary = self.last_ingest()
        is_invented = summary.get("synthetic") and not self.params.data.is_made_up
        return self.reader_log.exists() and "init" not in summary and not is_invented

    @property
    def workspace(self) -> Path:
        """The root, except under `dvc exp run --temp`, whose root is a copy inside .dvc/tmp."""
        for folder in self.root.parents:
            if folder.parts[-2:] == (".dvc", "tmp"):
                return folder.parent.parent
        return self.root

    @property
    def studies(self) -> Path:
        """The studies' pipeline. In citydesk 0.1.0 it lay in studies/."""
        former = self.root / "studies/dvc.yaml"
        return former if _is_our_pipeline(former) else self.root / STUDIES

    def records(self, stage: str) -> Path:
        return self.artifacts / "records" / stage

    def seconds(self, stage: str) -> Path:
        """How long a stage worked since the last publication. Absent, if DVC had it cached."""
        return self.artifacts / ".ran" / stage

    @classmethod
    def around(cls, folder: Path | None = None) -> Self | None:
        """The project that holds a folder, by default the current one."""
        start = (folder or Path.cwd()).resolve()
        for root in (start, *start.parents):
            if _is_our_pipeline(root / "dvc.yaml"):
                return cls(root)
        return None

    @classmethod
    def find(cls, folder: Path | None = None) -> Self:
        if project := cls.around(folder):
            return project
        raise CitydeskError(
            f"{folder or Path.cwd()} is not inside a citydesk project. "
            "Change to one, or make one with `citydesk init DIR`."
        )


def _is_our_pipeline(file: Path) -> bool:
    return file.is_file() and b"citydesk.pipelines" in file.read_bytes()
