"""Models, experts and figures in an editor's words."""

import re
from datetime import datetime

# Each model's name, and what it does.
MODELS = {
    "gated": ("live blend", "It mixes what is being read right now with each reader’s own habits."),
    "starter": (
        "starter blend",
        "It mixes much-read, new and related stories, and learns nothing.",
    ),
    "trending": ("trending now", "It lists what is being read most at the moment."),
    "most_read_today": ("most read today", "It lists what has been read most over about a day."),
    "sasrec_global": (
        "general reading-order model",
        "It is one model for all stories, and goes by which story tends to follow which.",
    ),
    "sasrec_mlp": (
        "weighted reading-order team",
        "It has a model for each kind of story, and has learned how far to trust each. "
        "They go by which story tends to follow which.",
    ),
    "sasrec_mean_rank": (
        "equal reading-order team",
        "It has a model for each kind of story, and gives each an equal say. "
        "They go by which story tends to follow which.",
    ),
    "sknn_global": (
        "general similar-readers model",
        "It is one model for all stories, and goes by what similar readers have read.",
    ),
    "sknn_mlp": (
        "weighted similar-readers team",
        "It has a model for each kind of story, and has learned how far to trust each. "
        "They go by what similar readers have read.",
    ),
    "sknn_mean_rank": (
        "equal similar-readers team",
        "It has a model for each kind of story, and gives each an equal say. "
        "They go by what similar readers have read.",
    ),
}
EXPERTS = {
    "popularity": "How much a story is being read",
    "vectors": "Who has been reading it",
    "transitions": "What its readers read next",
    "audiences": "What similar readers are reading",
    "timing": "Whether the reader has passed it by",
    "taste": "The reader’s usual subjects",
    "related": "Its likeness to the reader’s last stories",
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
# The registry's reasons are written for whoever runs citydesk. Their figures are of the validation
# window, and would disagree with the test's.
PLAIN_REASON = {
    r": (validation )?MRR@10 \d\.\d+ against \d\.\d+( on [\d,]+ validation clicks \(.*?\))?": "",
    r"The best of the paper's own fusions, on validation": "The best model from a research paper",
    r"validation clicks": "recent clicks",
    r"significantly": "clearly",
    r"holds the champion in place until .*": "held the model then in use in place.",
    r"\ba champion\b": "the model in use",
    r"\b([Tt]he) champion\b": r"\1 model then in use",
    r"\bthe starter\b": "the starter blend",
    r"95% interval": "likely range",
}


def model_name(model: str) -> str:
    return MODELS[model][0] if model in MODELS else model


def model_label(model: str) -> str:
    return model_name(model).capitalize() if model in MODELS else model


def reason(text: str) -> str:
    """Why a version was promoted or passed over. What a person wrote stays as it is."""
    if not text.startswith("Promoted by hand."):
        for pattern, plain in PLAIN_REASON.items():
            text = re.sub(pattern, plain, text)
    return text


def counted(number: float, one: str, many: str = "") -> str:
    return f"{number:,.0f} {one if number == 1 else many or one + 's'}"


def segment_label(category: str | None, locality: str | None) -> str:
    if category is None:
        return f"All {LOCALITIES[str(locality)].lower()} stories"
    return f"{category}, {LOCALITIES[locality].lower()}" if locality else category


def percent(share: float) -> str:
    """Nothing small passes for zero."""
    if 0 < share < 0.001:
        return "<0.1%"
    return f"{share:.1%}" if 0 < share < 0.01 else f"{share:.0%}"


def day(moment: datetime | str) -> str:
    date = datetime.fromisoformat(moment) if isinstance(moment, str) else moment
    return f"{date.day}\N{NO-BREAK SPACE}{date:%b}\N{NO-BREAK SPACE}{date.year}"


def change(ratio: float) -> str:
    """1.24 is +24%."""
    return ("−" if ratio < 1 else "+" if ratio > 1 else "") + percent(abs(ratio - 1))
