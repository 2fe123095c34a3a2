"""Register a run's bundles, and move the aliases as the rules of promotion say."""

import json
from dataclasses import dataclass
from functools import partial

import pandas as pd

from citydesk.data.windows import Windows
from citydesk.errors import CitydeskError
from citydesk.evaluation.promotion import Duel, duel, is_newer, judge
from citydesk.project.folder import Project
from citydesk.project.params import Params, experiment_name
from citydesk.tracking.loading import keep_readers, load_weights
from citydesk.tracking.registry import CHAMPION, HOLD_NOTE, PAPER, Registry

SHOWN = ("validation_mrr_at_10", "test_mrr_at_10", "validation_hr_at_10", "test_hr_at_10")
INHERITED = ("protocol", "data_hash", "code_version", "experiment")


@dataclass(frozen=True)
class Registration:
    project: Project
    params: Params
    registry: Registry
    run_id: str  # of the pipeline's parent run

    def settle(self) -> str:
        """Return what happened, in a few sentences."""
        number, paper = self._add("best"), self._add("paper")
        aliases, trying = self.registry.aliases(), experiment_name() is not None
        if not trying or PAPER not in aliases:
            self.registry.point(PAPER, paper)
        if paper != number and "reason" not in self.registry.get(paper).tags:
            self.registry.explain(paper, "The best of the paper's own fusions, on validation.")
        if not trying or CHAMPION not in aliases or not self.project.reader_log.exists():
            keep_readers(self.project)
        name, reigning = f"Version {number} ({self._fusion('best')})", aliases.get(CHAMPION)
        if reigning != number:
            return f"{name} {self._contest(number, reigning, trying)}"
        reason = self.registry.get(number).tags.get("reason", "")
        return f"{name} is still the champion. {reason}" + f"\n{HOLD_NOTE}" * self.registry.held()

    def _contest(self, number: str, reigning: str | None, trying: bool) -> str:
        # A model of the synthetic newspaper has no claim on a real one.
        outgrown = reigning and not self._synthetic and self._tag(reigning, "synthetic") == "true"
        rival = None if outgrown else reigning
        figures = json.loads(self.project.metrics.read_text())["live"]
        verdict = judge(
            figures["best"]["validation_mrr_at_10"],
            figures["trending"]["validation_mrr_at_10"],
            partial(self._duel, number, rival) if rival else None,
        )
        # Someone may have promoted or rolled back during the replay, so ask again.
        current = self.registry.aliases().get(CHAMPION)
        obstacles = {
            "An experiment never replaces a champion.": trying and current is not None,
            HOLD_NOTE: self.registry.held(),
            "The champion was changed during this run.": current != reigning,
        }
        notes = [note for note, applies in obstacles.items() if applies]
        if verdict.promote and not notes:
            self.registry.promote(number, verdict.reason)
            return f"is the new champion. {verdict.reason}"
        reason = "\n".join([verdict.reason, *notes])
        self.registry.explain(number, f"Not promoted. {reason}")
        if rival or notes:
            return f"is not promoted. {reason}\nThe champion is still version {current}."
        trending = self._add("trending")
        self.registry.promote(trending, "There was no champion, and nothing beat trending.")
        return f"is not promoted. {reason}\nSo trending is the champion, as version {trending}."

    def _duel(self, number: str, reigning: str) -> tuple[Duel | None, bool]:
        challenger = load_weights(self.registry, number)
        try:
            champion = load_weights(self.registry, reigning)
        except CitydeskError as error:
            raise CitydeskError(
                f"The champion, version {reigning}, does not load. {error}\n"
                f"To replace it with this run's model, use `citydesk models promote {number}`."
            ) from None
        result = duel(
            pd.read_parquet(self.project.clicks),
            pd.read_parquet(self.project.articles),
            Windows.model_validate_json(self.project.windows.read_text()).span("validation"),
            challenger,
            champion,
            self.params.evaluation.questions,
            self.params.seed,
        )
        return result, is_newer(challenger.about, champion.about)

    @property
    def _synthetic(self) -> bool:
        return json.loads(self.project.ingest_summary.read_text())["synthetic"]

    def _tag(self, number: str, key: str) -> str | None:
        return self.registry.get(number).tags.get(key)

    def _fusion(self, bundle: str) -> str:
        return json.loads(self.project.insights.read_text())[bundle]

    def _add(self, bundle: str) -> str:
        """Register a bundle as the model of its fusion's child run."""
        fusion, store = self._fusion(bundle), self.registry.store
        with store.explaining():
            parent = store.client.get_run(self.run_id)
            children = store.client.search_runs(
                [parent.info.experiment_id],
                f"tags.mlflow.parentRunId = '{self.run_id}' AND run_name = '{fusion}'",
            )
        run = next((child for child in children if SHOWN[0] in child.data.metrics), parent)
        tags = {"fusion": fusion, "synthetic": str(self._synthetic).lower()}
        tags |= {key: value for key, value in run.data.tags.items() if key in INHERITED}
        tags |= {key: f"{value:.4f}" for key, value in run.data.metrics.items() if key in SHOWN}
        return self.registry.add(self.project.bundles / bundle, run.info.run_id, tags)
