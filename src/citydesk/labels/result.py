"""The result of labelling a catalogue, and what people are shown of it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from citydesk.labels.doubts import reasons, support
from citydesk.labels.labeller import Labeller
from citydesk.labels.quality import Agreement
from citydesk.labels.settings import LABELS, STEPS, Step

FORMAT = 1


@dataclass(frozen=True)
class LabelResult:
    articles: pd.DataFrame  # with locality and locality_source
    labeller: Labeller
    probabilities: np.ndarray  # the classifier's probability of local, or NaN
    quality: dict[Step, Agreement]
    llm: dict[str, Any] | None
    notes: list[str]

    def places(self) -> pd.DataFrame:
        """The gazetteer's names, in the form of a keyword file."""
        rows = [(term.text, term.locality) for term in self.labeller.terms.terms if term.place]
        return pd.DataFrame(rows, columns=["term", "locality"])

    def reasons(self) -> pd.DataFrame:
        return reasons(self.articles, self.probabilities)

    def doubtful(self, clicks: pd.Series | None = None) -> pd.DataFrame:
        """The most read articles whose label is missing or shaky. `clicks` counts them by id."""
        table = self.articles
        listed = table[["article_id", "title", "url"]].assign(
            clicks=0 if clicks is None else table["article_id"].map(clicks).fillna(0).astype(int),
            guess=table["locality"],
            doubt=self.reasons()["doubt"],
            locality="",
            support=np.nan_to_num(support(table, self.probabilities)),
        )
        listed = listed[listed["doubt"] != ""]
        listed = listed.sort_values(["clicks", "support"], ascending=[False, True])
        return listed.drop(columns="support").head(self.labeller.settings.doubtful)

    def _counts(self, column: str, names: tuple[str, ...]) -> dict[str, int]:
        counts = self.articles[column].value_counts()
        return {name or "unlabelled": int(counts.get(name, 0)) for name in (*names, "")}

    def summary(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "articles": len(self.articles),
            "localities": self._counts("locality", LABELS),
            "sources": self._counts("locality_source", STEPS),
            "quality": {step: agreement.summary() for step, agreement in self.quality.items()},
            "llm": self.llm,
            "notes": self.notes,
            "doubtful": len(self.doubtful()),
        }

    def __str__(self) -> str:
        localities = self._counts("locality", LABELS)
        sources = self._counts("locality_source", STEPS)
        lines = [f"Articles: {_listed(localities)}."]
        del sources["unlabelled"]
        if any(sources.values()):
            lines.append(f"Labelled by: {_listed(sources)}.")
        if llm := self.llm:
            lines.append(
                f"LLM: {llm['asked']:,} asked, {llm['cached']:,} known already, "
                f"{llm['prompt_tokens'] + llm['completion_tokens']:,} tokens. "
                f"Answers: {_listed(llm['answers'])}."
            )
        if self.quality:
            lines.append("Against the editors  articles  coverage  balanced accuracy")
        for step, agreement in self.quality.items():
            row, accuracy = agreement.summary(), agreement.balanced_accuracy
            shown = "-" if accuracy is None else f"{accuracy:.3f}"
            lines.append(f"  {step:<17} {row['articles']:>9,} {row['coverage']:>9.0%} {shown:>18}")
        return "\n".join([*lines, *self.notes])


def _listed(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count) or "none"
