"""A finished chain: it labels articles as they arrive, and is stored without pickle."""

import json
import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from citydesk.data.tables import complete_articles
from citydesk.errors import CitydeskError
from citydesk.labels.answers import labels_of
from citydesk.labels.classifier import Classifier
from citydesk.labels.doubts import reasons
from citydesk.labels.editors import editors_labels
from citydesk.labels.llm import LLM
from citydesk.labels.quality import Labels, no_labels
from citydesk.labels.settings import LabelSettings, Step
from citydesk.labels.terms import Term, TermMatcher

FORMAT = 1
SERVING_LIMITS = {"timeout_seconds": 10, "retries": 0}  # an article must not wait for a slow server

logger = logging.getLogger(__name__)


class LabelAssignment:
    """Each article keeps the first answer that it gets."""

    def __init__(self, articles: pd.DataFrame) -> None:
        self.articles = complete_articles(articles)
        self.locality = no_labels(len(articles))
        self.source = no_labels(len(articles))
        texts = self.articles[["title", "subtitle", "body"]]
        self.has_text = np.any([texts[name].str.contains(r"\S") for name in texts], axis=0)

    def unlabelled(self) -> np.ndarray:
        """The rows that have no label yet, and text to find one in."""
        return np.flatnonzero((self.locality == "") & self.has_text)

    def assign(self, step: Step, labels: Labels, rows: np.ndarray | None = None) -> None:
        rows = np.arange(len(labels)) if rows is None else rows
        first = (self.locality[rows] == "") & (labels != "")
        self.locality[rows[first]], self.source[rows[first]] = labels[first], step

    def labelled(self) -> pd.DataFrame:
        return self.articles.assign(
            locality=pd.array(self.locality, dtype="str"),
            locality_source=pd.array(self.source, dtype="str"),
        )


@dataclass(frozen=True)
class Labeller:
    settings: LabelSettings
    corrections: dict[str, str]
    terms: TermMatcher
    prompt: str | None  # None: no LLM is asked
    classifier: Classifier | None

    def label(self, articles: pd.DataFrame) -> pd.DataFrame:
        """The articles, with `locality` and `locality_source`. Nothing is learned or stored."""
        answers, settings = LabelAssignment(articles), self.settings
        table = answers.articles
        if "editors" in settings.steps:
            answers.assign("editors", editors_labels(table, self.corrections, settings.editors))
        rows, fields = answers.unlabelled(), settings.keywords.fields
        answers.assign("keywords", self.terms.label_articles(table.iloc[rows], fields), rows)
        if self.prompt and len(rows := answers.unlabelled()):
            answers.assign("llm", self._ask(self.prompt, table.iloc[rows]), rows)
        if self.classifier and len(rows := answers.unlabelled()):
            probabilities = self.classifier.probabilities(table.iloc[rows])
            answers.assign("classifier", self.classifier.labels(probabilities), rows)
        return answers.labelled()

    def reasons(self, labelled: pd.DataFrame) -> pd.DataFrame:
        """For what `label` gave: each label, its step, and the doubt about it, if any."""
        if self.classifier:
            return reasons(labelled, self.classifier.probabilities(labelled))
        return reasons(labelled, np.full(len(labelled), np.nan))

    def _ask(self, prompt: str, articles: pd.DataFrame) -> Labels:
        llm = self.settings.llm.model_copy(update=SERVING_LIMITS)
        model = LLM(self.settings.model_copy(update={"llm": llm}), prompt, cache=None)
        try:
            return labels_of(model.answers(articles, progress=False))
        except CitydeskError as error:
            logger.warning("Labelling without the LLM. %s", error)
            return no_labels(len(articles))

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        if self.classifier:
            self.classifier.save(folder / "classifier.safetensors")
        manifest = {
            "format": FORMAT,
            "settings": self.settings.model_dump(mode="json"),
            "corrections": self.corrections,
            "terms": self.terms.terms,
            "prompt": self.prompt,
            "classifier": self.classifier is not None,
        }
        (folder / "chain.json").write_text(json.dumps(manifest))

    @classmethod
    def load(cls, folder: Path) -> Labeller:
        try:
            manifest = json.loads((folder / "chain.json").read_text())
        except OSError, ValueError:
            raise CitydeskError(f"{folder} holds no label chain. Use `citydesk run`.") from None
        if manifest.get("format") != FORMAT:
            raise CitydeskError(
                f"{folder} is from another version of citydesk. Use `citydesk run`."
            )
        settings, classifier = LabelSettings.model_validate(manifest["settings"]), None
        if manifest["classifier"]:
            classifier = Classifier.load(folder / "classifier.safetensors", settings.classifier)
        terms = TermMatcher(Term(*fields) for fields in manifest["terms"])
        return cls(settings, manifest["corrections"], terms, manifest["prompt"], classifier)
