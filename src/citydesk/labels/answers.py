"""An LLM's answers: read strictly, checked, and kept so that nothing is asked twice."""

import json
import re
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from citydesk.errors import CitydeskError
from citydesk.labels.quality import Agreement, Labels, minority_count
from citydesk.labels.settings import LABELS, LLMSettings

OUTCOMES = (*LABELS, "empty", "cut", "refused", "rambling")
MIN_ANSWERS = 20
MIN_PER_CLASS = 10  # editors' labels, before chance can be told from skill
REMEDY = "Use a larger model, or check labels.home and the prompt."
UNUSABLE_REMEDIES = {
    "cut": "Raise labels.llm.max_tokens, or set labels.llm.reasoning_effort to none.",
    "refused": "Check the model's name and labels.llm.context_tokens.",
}

_WRAPPING = re.compile(r"\A\s*<think>.*?</think>|```(?:json)?", re.DOTALL)
_LABEL = r"(non[- ]?local|local)"
_OBJECT = re.compile(rf'\{{\s*"locality"\s*:\s*"{_LABEL}"\s*\}}')
_BARE = re.compile(rf"""[*"'`‘“]*{_LABEL}[*"'`’”.]*""")


class LLMAnswer(NamedTuple):
    outcome: str
    excerpt: str = ""
    prompt_tokens: int = 0
    completion_tokens: int = 0

    @property
    def label(self) -> str:
        return self.outcome if self.outcome in LABELS else ""


def labels_of(answers: list[LLMAnswer]) -> Labels:
    return np.array([answer.label for answer in answers], dtype=object)


def outcome_of(content: str | None, finish_reason: str | None, refusal: str | None = None) -> str:
    """The whole answer must be the label: "not local" and "local, I think" are none."""
    if refusal or finish_reason == "content_filter":
        return "refused"
    text = _WRAPPING.sub("", (content or "").lower()).strip()
    cut = finish_reason == "length"
    # A closed object is complete even if the server then ran out of tokens on white space.
    if match := _OBJECT.fullmatch(text) or (not cut and _BARE.fullmatch(text)):
        return "local" if match[1] == "local" else "nonlocal"
    return "cut" if cut else "rambling" if text else "empty"


def check_answers(answers: list[LLMAnswer], editors: Labels, settings: LLMSettings) -> None:
    """Stop a model whose answers are worthless before they become labels."""
    labels = labels_of(answers)
    given = labels != ""
    mostly_unusable = len(answers) >= MIN_ANSWERS and given.mean() < 0.5
    if mostly_unusable or (len(answers) > 2 and not given.any()):
        outcome, count = Counter(a.outcome for a in answers if not a.label).most_common(1)[0]
        example = next(answer.excerpt for answer in answers if answer.outcome == outcome)
        raise CitydeskError(
            f"{settings.model} gave no label for {(~given).sum():,} of {len(answers):,} articles "
            f"({count:,} {outcome}, such as {example!r}). {UNUSABLE_REMEDIES.get(outcome, REMEDY)}"
        )
    if given.sum() >= MIN_ANSWERS:
        label, count = Counter(labels[given]).most_common(1)[0]
        if count / given.sum() > settings.max_same_share:
            raise CitydeskError(
                f"{settings.model} gave nearly every article the same label: {label!r} for "
                f"{count:,} of {given.sum():,}. {REMEDY} If it is right, set "
                "labels.llm.max_same_share to 1."
            )
    agreement = Agreement.between(editors[given], labels[given])
    if minority_count(editors[given]) >= MIN_PER_CLASS and not agreement.beats_chance:
        raise CitydeskError(
            f"{settings.model} agrees with the editors no better than chance: balanced accuracy "
            f"{agreement.balanced_accuracy:.2f} on {agreement.counts.sum():,} articles. {REMEDY}"
        )


class AnswerCache:
    """One line an answer, appended as it arrives. Without a folder, nothing is kept.

    An answer that gave no label holds only under the `options` that it was asked with, so
    raising max_tokens asks again about the cut ones alone.
    """

    def __init__(self, folder: Path | None, options: str) -> None:
        self._path = folder / "answers-v1.jsonl" if folder else None
        self._options = options
        self.answers: dict[str, LLMAnswer] = {}
        if self._path and self._path.exists():
            for line in self._path.read_bytes().splitlines():
                with suppress(ValueError):  # a blank line, or one torn by a crash
                    key, asked_with, *fields = json.loads(line)
                    if (answer := LLMAnswer(*fields)).label or asked_with == options:
                        self.answers[key] = answer

    def add(self, key: str, answer: LLMAnswer) -> None:
        if self._path:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            # One write, so threads do not interleave. The newline leads, to end a torn line.
            with self._path.open("ab", buffering=0) as file:
                file.write(b"\n" + json.dumps([key, self._options, *answer]).encode())
