"""Read an LLM's answer strictly, and keep it so that nothing is asked twice."""

import hashlib
import json
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from citydesk.labels.quality import Labels
from citydesk.labels.settings import LABELS

OUTCOMES = (*LABELS, "empty", "cut", "refused", "rambling")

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


def answer_key(model: str, prompt: str) -> str:
    return hashlib.sha256(f"{model}\0{prompt}".encode()).hexdigest()[:32]


class AnswerCache:
    """One line an answer, appended as it arrives. Without a folder, it is kept in memory.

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
        self.answers[key] = answer
        if self._path:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            # One write, so threads do not interleave. The newline leads, to end a torn line.
            with self._path.open("ab", buffering=0) as file:
                file.write(b"\n" + json.dumps([key, self._options, *answer]).encode())
