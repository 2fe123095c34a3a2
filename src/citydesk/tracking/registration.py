"""Register a run's bundles, and move the aliases as the rules of promotion say."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import pandas as pd

from citydesk.data.click_file import read_clicks
from citydesk.data.windows import Windows
from citydesk.errors import CitydeskError
from citydesk.evaluation.promotion import Comparison, beats_starter, compare, decide, is_newer
from citydesk.project.folder import Project
from citydesk.project.params import experiment_name
from citydesk.recommender.ranker import STARTER, TRENDING
from citydesk.recommender.storage import MANIFEST
from citydesk.tracking.loading import keep_readers, load_weights
from citydesk.tracking.registry import CHAMPION, HOLD_NOTE, PAPER, Registry
from citydesk.tracking.runs import automatic_tag

SHOWN = ("validation_mrr_at_10", "test_mrr_at_10", "validation_hr_at_10", "test_hr_at_10")
INHERITED = ("protocol", "data_hash", "code_version", "experiment", "key")
# What is registered while no trained model has earned its place: its reason, and its name.
FALLBACKS = {
    STARTER: ("No model has beaten the starter yet.", "the starter"),
    TRENDING: ("It beats the starter, and no trained model beats it.", "trending"),
}


@dataclass(frozen=True)
class Registration:
    project: Project
    registry: Registry
    run_id: str  # of the pipeline's parent run

    def register(self) -> str:
        """Return what happened, in a few sentences."""
        number, paper = self._add("best"), self._add("paper")
        aliases, is_experiment = self.registry.aliases(), experiment_name() is not None
        if not is_experiment or PAPER not in aliases:
            self.registry.set_alias(PAPER, paper)
        if paper != number and "reason" not in self.registry.get(paper).tags:
            self.registry.set_reason(paper, "The best of the paper's own fusions, on validation.")
        if not is_experiment or CHAMPION not in aliases or not self.project.reader_log.exists():
            keep_readers(self.project)
        name, champion = f"Version {number} ({self._insights['best']})", aliases.get(CHAMPION)
        if champion != number:
            return f"{name} {self._promote_if_better(number, champion, is_experiment)}"
        reason = self.registry.get(number).tags.get("reason", "")
        return f"{name} is still the champion. {reason}" + f"\n{HOLD_NOTE}" * self.registry.held()

    def _promote_if_better(self, number: str, champion: str | None, is_experiment: bool) -> str:
        tags = self.registry.get(champion).tags if champion else {}
        # A model of the synthetic newspaper has no claim on a real one.
        is_vacant = not champion or (tags.get("synthetic") == "true" and not self._synthetic)
        to_beat = None if is_vacant or tags.get("fusion") == STARTER else champion
        against = self._insights["against"]
        trending, starter = (Comparison.from_json(against[name]) for name in (TRENDING, STARTER))
        decision = decide(
            trending, starter, partial(self._compare, number, to_beat) if to_beat else None
        )
        # Someone may have promoted or rolled back during the replay, so ask again.
        current = self.registry.aliases().get(CHAMPION)
        obstacles = {
            "An experiment never replaces a champion.": is_experiment and current is not None,
            HOLD_NOTE: self.registry.held(),
            "The champion was changed during this run.": current != champion,
        }
        notes = [note for note, applies in obstacles.items() if applies]
        if decision.promote and not notes:
            if is_vacant and self.project.params.serving.retrain:  # for a rollback to go back to
                self.registry.promote(self._add(STARTER), "It served before the first model.")
            self.registry.promote(number, decision.reason)
            return f"is the new champion. {decision.reason}"
        reason = "\n".join([decision.reason, *notes])
        self.registry.set_reason(number, f"Not promoted. {reason}")
        fallback = TRENDING if beats_starter(starter) else STARTER
        if notes or to_beat or (fallback == STARTER and not is_vacant):
            return f"is not promoted. {reason}\nThe champion is still version {current}."
        why, said = FALLBACKS[fallback]
        self.registry.promote(version := self._add(fallback), why)
        return f"is not promoted. {reason}\nSo {said} is the champion, as version {version}."

    def _compare(self, number: str, to_beat: str) -> tuple[Comparison | None, bool]:
        challenger = load_weights(self.registry, number)
        try:
            champion = load_weights(self.registry, to_beat)
        except CitydeskError as error:
            raise CitydeskError(
                f"The champion, version {to_beat}, does not load. {error}\n"
                f"To replace it with this run's model, use `citydesk models promote {number}`."
            ) from None
        clicks, articles = read_clicks(self.project.clicks), pd.read_parquet(self.project.articles)
        span = Windows.model_validate_json(self.project.windows.read_text()).span("validation")
        questions, seed = self.project.params.evaluation.questions, self.project.params.seed
        result = compare(clicks, articles, span, challenger, champion, questions, seed)
        return result, is_newer(challenger.about, champion.about)

    @property
    def _synthetic(self) -> bool:
        return json.loads(self.project.ingest_summary.read_text())["synthetic"]

    @cached_property
    def _insights(self) -> dict[str, Any]:
        return json.loads(self.project.insights.read_text())

    def _add(self, bundle: str) -> str:
        """Register a bundle as the model of its fusion's child run."""
        fusion = self._insights[bundle]
        with self.registry.store.connect() as client:
            parent = client.get_run(self.run_id)
            children = client.search_runs(
                [parent.info.experiment_id],
                f"tags.mlflow.parentRunId = '{self.run_id}' AND run_name = '{fusion}'",
            )
        run = next((child for child in children if SHOWN[0] in child.data.metrics), parent)
        tags = {"fusion": fusion, "synthetic": str(self._synthetic).lower()}
        tags |= {key: value for key, value in run.data.tags.items() if key in INHERITED}
        tags |= {key: f"{value:.4f}" for key, value in run.data.metrics.items() if key in SHOWN}
        # By DVC's hash of it, the clean-up sees whether a dvc.lock names this bundle.
        manifest = (self.project.bundles / bundle / MANIFEST).read_bytes()
        tags["manifest_md5"] = hashlib.md5(manifest, usedforsecurity=False).hexdigest()
        tags |= automatic_tag()
        return self.registry.add(self.project.bundles / bundle, run.info.run_id, tags)
