"""Everything that the report shows, as the pipeline and the registry left it."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pandas as pd

from citydesk.errors import CitydeskError
from citydesk.evaluation.leaderboard import BASELINE
from citydesk.hashing import digest
from citydesk.ingest.formats.delimited import read_csv
from citydesk.project.folder import Project
from citydesk.report.champions import ChampionHistory
from citydesk.report.examples import Example, champions_examples
from citydesk.report.gains import Gains, gains_of
from citydesk.report.live import ChartedResult, live_results
from citydesk.tracking.registry import Registry

Row = dict[str, Any]
UNTRAINED = (BASELINE, "starter")
# A category may be called 2024 or NA, so nothing guesses which columns are numbers.
TEXT = {
    "model", "kind", "protocol", "window", "dimension", "slice",
    "question", "against", "category", "subcategory", "verdict",
}  # fmt: skip


@dataclass(frozen=True)
class ReportData:
    leaderboard: dict[str, Row]  # by model, best first. This and the slices are of the test window
    slices: list[Row]
    at_page_load: dict[str, Row]  # the same two, under that protocol
    page_load_slices: list[Row]
    insights: dict[str, Any]
    validation: dict[str, Any]
    labels: dict[str, Any]
    synthetic: bool
    fusion_study: list[Row]
    locality_study: list[Row]
    champions: ChampionHistory
    examples: list[Example] | None  # the champion's. None if it does not load
    live: list[ChartedResult] | None  # None if the store cannot be read

    @classmethod
    def read(cls, project: Project, registry: Registry) -> Self:
        labels = project.labels / "summary.json"
        inputs = project.ingest_summary, labels, project.windows, project.validation
        results = project.leaderboard, project.slices, project.insights, project.bundles
        for path in (*inputs, *results, project.clicks):  # an erasure removes the last
            if not path.exists():
                missing = path.relative_to(project.root) if project.has_run else "run"
                raise CitydeskError(
                    f"There is no {missing} to report on. "
                    "Use `citydesk run`, which ends with the report."
                )
        _require_finished(project)
        leaderboard = sorted(_test_rows(project.leaderboard), key=lambda row: -row["mrr_at_10"])
        insights = json.loads(project.insights.read_bytes())
        champions = ChampionHistory.read(project, registry)
        return cls(
            leaderboard={row["model"]: row for row in leaderboard},
            slices=_test_rows(project.slices),
            at_page_load={row["model"]: row for row in _test_rows(project.page_load_leaderboard)},
            page_load_slices=_test_rows(project.page_load_slices),
            insights=insights,
            validation=json.loads(project.validation.read_bytes()),
            labels=json.loads(labels.read_bytes()),
            synthetic=json.loads(project.ingest_summary.read_bytes())["synthetic"],
            fusion_study=_rows(project.reports / "study-fusion-ablation.csv"),
            locality_study=_rows(project.reports / "study-locality-verdicts.csv"),
            champions=champions,
            examples=champions_examples(project, registry, champions, insights),
            live=live_results(project),
        )

    @property
    def about_champion(self) -> bool:
        """Whether the page describes the champion. Otherwise it describes this run's best model."""
        return self.champions.from_this_run and self.champions.current.model not in UNTRAINED

    @property
    def model(self) -> str:
        return self.champions.current.model if self.about_champion else self.insights["best"]

    def sliced(self, dimension: str, model: str | None = None) -> dict[str, Row]:
        wanted = dimension, model or self.model
        return {
            row["slice"]: row for row in self.slices if (row["dimension"], row["model"]) == wanted
        }

    @property
    def champion_gains(self) -> dict[str, Gains]:
        """For returning and for new readers, in the test of the run that trained it."""
        champion = self.champions.current
        if not self.champions.from_this_run:
            return champion.gains
        rows = {
            "returning": self.leaderboard.get(champion.model),
            "new": self.sliced("history_length", champion.model).get("new reader"),
        }
        return gains_of(champion.model, rows)

    @property
    def gains(self) -> dict[str, Gains]:
        """Those of the model that the charts describe, wherever they were measured."""
        wanted = self.model, "story", "first story"
        first = (
            r for r in self.page_load_slices if (r["model"], r["dimension"], r["slice"]) == wanted
        )
        rows = {
            "returning": self.leaderboard[self.model],
            "page_load": self.at_page_load.get(self.model),
            "first_story": next(first, None),
            "local": self.sliced("locality").get("local"),
        }
        return gains_of(self.model, rows)

    @property
    def read_local_share(self) -> float | None:
        """Of the test's clicks on labelled stories."""
        clicks = {name: row["questions"] for name, row in self.sliced("locality").items()}
        labelled = clicks.get("local", 0) + clicks.get("nonlocal", 0)
        return clicks.get("local", 0) / labelled if labelled else None


def _require_finished(project: Project) -> None:
    """A run that stopped halfway leaves new data beside old results."""
    about = json.loads((project.bundles / "best/manifest.json").read_bytes())["about"]
    if about["data_hash"] != digest(project.clicks, project.articles):
        raise CitydeskError(
            "The last run did not finish, so its results are of older data. Use `citydesk run`."
        )


def _test_rows(path: Path) -> list[Row]:
    return [row for row in _rows(path) if row["window"] == "test"]


def _rows(path: Path) -> list[Row]:
    """A row lacks the figures that were not measured."""
    table = read_csv(path) if path.exists() else pd.DataFrame()
    return [
        {
            str(key): cell if key in TEXT else float(cell)
            for key, cell in row.items()
            if cell or key in TEXT
        }
        for row in table.to_dict("records")
    ]
