"""Label a whole catalogue: run the steps in order, and measure each against the editors."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from citydesk.errors import CitydeskError
from citydesk.labels.answers import check_answers, labels_of
from citydesk.labels.classifier import Classifier, fit
from citydesk.labels.editors import by_id, editors_labels
from citydesk.labels.features import tokenize
from citydesk.labels.files import LabelFiles
from citydesk.labels.gazetteer import place_terms
from citydesk.labels.labeller import LabelAssignment, Labeller
from citydesk.labels.llm import LLM
from citydesk.labels.quality import Agreement, Labels, minority_count, no_labels
from citydesk.labels.result import LabelResult
from citydesk.labels.settings import LABELS, LabelSettings, Step
from citydesk.labels.terms import Term, TermMatcher

MAX_MEASURED = 10_000  # articles with an editor's label that a step answers as a check
MAX_EXAMPLES = 10_000
QUICK_EXAMPLES = 2_000  # when only articles yet to come will need the classifier
FIRST_CHECK = 200  # answers from an LLM before they are first checked
WORD_SAMPLE = 5_000


def label_articles(
    articles: pd.DataFrame,
    settings: LabelSettings | None = None,
    files: LabelFiles | None = None,
    cache: Path | None = None,
) -> LabelResult:
    """`cache` is the folder that keeps an LLM's answers."""
    chain = _Chain(articles, settings or LabelSettings(), files or LabelFiles(), cache)
    llm = chain.ask_llm()
    classifier = chain.train_classifier()
    prompt = chain.files.prompt if chain.llm else None
    return LabelResult(
        articles=chain.labelled(),
        labeller=Labeller(chain.settings, chain.files.corrections, chain.terms, prompt, classifier),
        probabilities=chain.probabilities,
        quality=chain.quality,
        llm=llm,
        notes=chain.notes,
    )


def label_by_rules(
    articles: pd.DataFrame, settings: LabelSettings, files: LabelFiles
) -> LabelResult:
    """With only the steps that cost nothing, for the time before a first run."""
    steps = tuple(step for step in settings.steps if step in ("editors", "keywords"))
    return label_articles(articles, settings.model_copy(update={"steps": steps}), files)


def count_llm_requests(
    articles: pd.DataFrame, settings: LabelSettings, files: LabelFiles, cache: Path | None
) -> int:
    """How many articles `label_articles` would send to the LLM. None is sent."""
    chain = _Chain(articles, settings, files, cache)
    return chain.llm.count_uncached(chain.articles.iloc[chain.llm_rows()]) if chain.llm else 0


class _Chain(LabelAssignment):
    """Starts with the two steps that cost nothing, the editors and the keywords."""

    def __init__(
        self, articles: pd.DataFrame, settings: LabelSettings, files: LabelFiles, cache: Path | None
    ) -> None:
        super().__init__(articles)
        self.settings = settings
        self.files = replace(files, corrections=by_id(files.corrections, self.articles))
        self.quality: dict[Step, Agreement] = {}
        self.notes: list[str] = []
        self.probabilities = np.full(len(articles), np.nan)
        self.by_keywords = no_labels(len(articles))
        # Sampling by a hash of the id picks the same articles tomorrow, so none is asked anew.
        ids = self.articles["article_id"].to_numpy(object)
        self.shuffled = np.argsort(pd.util.hash_array(ids, categorize=False), kind="stable")
        self.llm = self._connect(cache)
        self.editors = self._ask_editors()
        self.terms = TermMatcher(self._terms() if "keywords" in settings.steps else ())
        if self.terms.terms:
            self._match_keywords()

    def _sample(self, wanted: np.ndarray, limit: int | None = None) -> np.ndarray:
        return self.shuffled[(wanted & self.has_text)[self.shuffled]][:limit]

    def _sample_balanced(self, labels: Labels, limit: int) -> np.ndarray:
        """Up to half of each class. What the keywords labelled teaches least, and comes last."""
        classes = [self._sample(labels == label) for label in LABELS]
        by_keyword = self.source == "keywords"
        classes = [rows[np.argsort(by_keyword[rows], kind="stable")] for rows in classes]
        return np.concatenate([rows[: limit // 2] for rows in classes])

    def _measure_and_assign(self, step: Step, labels: Labels, rows: np.ndarray) -> None:
        if (self.editors[rows] != "").any():
            self.quality[step] = Agreement.between(self.editors[rows], labels)
        self.assign(step, labels, rows)

    def _ask_editors(self) -> Labels:
        """Their labels measure the other steps even when `steps` leaves them out."""
        labels = editors_labels(self.articles, self.files.corrections, self.settings.editors)
        if "editors" in self.settings.steps:
            self.assign("editors", labels)
        if unknown := sorted(self.files.corrections.keys() - set(self.articles["article_id"])):
            self.notes.append(
                f"Corrections that name no known article: {len(unknown):,}, such as {unknown[0]!r}."
            )
        return labels

    def _terms(self) -> list[Term]:
        home, keywords = self.settings.home, self.settings.keywords
        if not (home and keywords.gazetteer and self.has_text.any()):
            if not self.files.terms and len(self.unlabelled()):
                self.notes.append(
                    "There are no keywords: name the home town in labels.home (or --home), "
                    "or list terms in labelling/keywords.csv."
                )
            return self.files.terms
        sample = self.articles.iloc[self._sample(self.has_text, WORD_SAMPLE)]
        texts = sample["title"] + " " + sample["subtitle"] + " " + sample["body"].str[:1000]
        places = place_terms(home, self.settings.scope, keywords.radius_km, texts)
        own = {term.key for term in self.files.terms}
        return [*self.files.terms, *(place for place in places if place.key not in own)]

    def _match_keywords(self) -> None:
        rows = np.union1d(self.unlabelled(), self._sample(self.editors != "", MAX_MEASURED))
        found = self.terms.label_articles(self.articles.iloc[rows], self.settings.keywords.fields)
        self.by_keywords[rows] = found
        self._measure_and_assign("keywords", found, rows)

    def _connect(self, cache: Path | None) -> LLM | None:
        if "llm" in self.settings.steps and self.settings.llm.url:
            return LLM(self.settings, self.files.prompt, cache)
        if set(self.settings.steps) == {"llm"}:
            raise CitydeskError("The only step is llm, and no server is named. Set its url.")
        return None

    def llm_rows(self) -> np.ndarray:
        """The audit first, so that a bad model is found before the rest is paid for."""
        audit = self._sample_balanced(self.editors, self.settings.llm.audit)
        return pd.unique(np.append(audit, self._sample(self.locality == "")))

    def ask_llm(self) -> dict[str, Any] | None:
        if not self.llm:
            return None
        every = self.llm_rows()
        first_check = max(FIRST_CHECK, self.settings.llm.audit)
        for rows in [every[:first_check], every] if len(every) > first_check else [every]:
            answers = self.llm.answers(self.articles.iloc[rows])
            check_answers(answers, self.editors[rows], self.settings.llm)
        self._measure_and_assign("llm", labels_of(answers), every)
        return self.llm.summary(answers)

    def train_classifier(self) -> Classifier | None:
        settings = self.settings.classifier
        if "classifier" not in self.settings.steps or not self.has_text.any():
            return None
        alone = set(self.settings.steps) == {"classifier"}
        known = self.editors if alone else self.locality
        unlabelled = self.unlabelled()
        rows = self._sample_balanced(known, MAX_EXAMPLES if len(unlabelled) else QUICK_EXAMPLES)
        if (fewest := minority_count(known[rows])) < settings.min_examples:
            self.notes.append(
                f"The classifier was not used: it needs {settings.min_examples} labels of each "
                f"kind, and one kind has {fewest}."
            )
            return None
        classifier = self._fit(rows, known[rows])
        if classifier:
            measured = self._sample(self.editors != "", len(rows))
            unseen = np.setdiff1d(np.union1d(unlabelled, measured), rows)
            self.probabilities[unseen] = classifier.probabilities(self.articles.iloc[unseen])
            scored = np.flatnonzero(~np.isnan(self.probabilities))
            found = classifier.labels(self.probabilities[scored])
            self._measure_and_assign("classifier", found, scored)
        return classifier

    def _fit(self, rows: np.ndarray, labels: Labels) -> Classifier | None:
        settings = self.settings.classifier
        # It will be asked where the keywords are silent, so learning them back must earn nothing.
        typical = self.by_keywords[rows] == ""
        hidden = self.source[rows] == "keywords"
        if minority_count(labels[typical]) < settings.min_examples:
            typical, hidden = np.ones_like(typical), ~typical
        texts = [
            text.masked(self.terms) if hide else text
            for text, hide in zip(tokenize(self.articles.iloc[rows]), hidden, strict=True)
        ]
        classifier, held_out = fit(texts, labels, typical, settings)
        guesses = np.where(held_out >= 0.5, *LABELS)
        agreement = Agreement.between(labels[typical], guesses[typical])
        accuracy = agreement.balanced_accuracy or 0
        used = agreement.beats_chance and accuracy >= settings.min_balanced_accuracy
        self.notes.append(
            f"The classifier reached a balanced accuracy of {accuracy:.2f} on {typical.sum():,} "
            f"held-out labels{'' if used else ', which proves too little: it was not used'}."
        )
        if not used:
            return None
        self.probabilities[rows] = held_out
        return classifier
