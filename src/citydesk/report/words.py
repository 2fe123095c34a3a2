"""Models, experts and figures in an editor's words."""

import math
from collections.abc import Mapping
from datetime import datetime
from typing import Any, Literal, NamedTuple, Self

Significance = Literal["better", "worse", "unclear"]
MIN_CLICKS = 30  # below this, a bootstrap's interval is too narrow to be believed

MODELS = {
    "gated": "live blend",
    "trending": "trending now",
    "starter": "starter blend",
    "most_read_today": "most read today",
    "sasrec_global": "reading-order model",
    "sasrec_mlp": "reading-order blend",
    "sasrec_mean_rank": "reading-order average",
    "sknn_global": "similar-readers model",
    "sknn_mlp": "similar-readers blend",
    "sknn_mean_rank": "similar-readers average",
    "markov": "what others read next",
    "ar": "what others read that day",
    "sr_linear": "read soon after (linear)",
    "sr_inverse": "read soon after (inverse)",
}
EXPERTS = {
    "popularity": "How much a story is being read",
    "vectors": "Who has been reading it",
    "transitions": "What its readers read next",
    "audiences": "What similar readers are reading",
    "timing": "Whether the reader has passed it by",
    "taste": "The reader’s usual subjects",
    "related": "Its likeness to what the reader has just read",
    "sasrec:global": "Reading order, all stories",
    "sasrec:local": "Reading order, local stories",
    "sasrec:nonlocal": "Reading order, non-local stories",
    "sasrec:category": "Reading order, by category",
}
LOCALITIES = {"local": "Local", "nonlocal": "Non-local", "unlabelled": "No label"}
LABELLERS = {
    "editors": "Editors",
    "keywords": "Place names and keywords",
    "llm": "Language model",
    "classifier": "Classifier",
    "unlabelled": "No label",
}


def model_name(model: str) -> str:
    return MODELS.get(model, model)


def model_label(model: str) -> str:
    return MODELS[model].capitalize() if model in MODELS else model


def segment_label(category: str | None, locality: str | None) -> str:
    if category is None:
        return f"All {LOCALITIES[str(locality)].lower()} stories"
    return f"{category}, {LOCALITIES[locality].lower()}" if locality else category


def percent(share: float) -> str:
    """Nothing small passes for zero."""
    if 0 < share < 0.001:
        return "<0.1%"
    return f"{share:.1%}" if 0 < share < 0.01 else f"{share:.0%}"


def signed(difference: float, form: str = ".3f") -> str:
    size = format(abs(difference), form)
    return ("−" if difference < 0 else "+") + size if float(size) else size


def day(moment: datetime | str) -> str:
    date = datetime.fromisoformat(moment) if isinstance(moment, str) else moment
    return f"{date.day}\N{NO-BREAK SPACE}{date:%b}\N{NO-BREAK SPACE}{date.year}"


def change(ratio: float) -> str:
    """1.24 is +24%."""
    return ("−" if ratio < 1 else "+" if ratio > 1 else "") + percent(abs(ratio - 1))


class Gain(NamedTuple):
    """A model's score over trending's, with its 95% interval. Infinite where trending scores 0."""

    ratio: float
    low: float
    high: float
    clicks: int

    @classmethod
    def of(cls, row: Mapping[str, Any], prefix: str = "") -> Self:
        """MLflow keeps no infinite metric, so one that is missing was infinite."""
        names = ("mrr_ratio", "ratio_low", "ratio_high")
        ratio, low, high = (row.get(prefix + name, math.inf) for name in names)
        return cls(ratio, low, high, int(row[f"{prefix}questions"]))

    @property
    def verdict(self) -> Significance:
        if self.clicks < MIN_CLICKS or self.low <= 1 <= self.high:
            return "unclear"
        return "better" if self.low > 1 else "worse"

    @property
    def short(self) -> str:
        return change(self.ratio) if math.isfinite(self.ratio) else "∞"

    @property
    def size(self) -> str:
        """Follows "scores"."""
        if math.isinf(self.ratio):
            return "above zero where “trending now” scores nothing"
        if self.ratio == 1:
            return "the same as “trending now”"
        direction = "higher" if self.ratio > 1 else "lower"
        return f"{percent(abs(self.ratio - 1))} {direction} than “trending now”"

    @property
    def certainty(self) -> str:
        if self.clicks < MIN_CLICKS:
            return f"but that rests on only {self.clicks} click{'s' * (self.clicks != 1)}"
        text = {
            "better": "a clear lead",
            "worse": "a clear loss",
            "unclear": "but the difference could be chance" if self.ratio != 1 else "a tie",
        }[self.verdict]
        if math.isinf(self.high):
            return text
        return f"{text} (95% interval: {change(self.low)} to {change(self.high)})"
