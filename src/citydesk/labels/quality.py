"""How well answers agree with the editors."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from citydesk.labels.settings import LABELS

Labels = NDArray[np.object_]  # "local", "nonlocal" or "" for each article


def no_labels(count: int) -> Labels:
    return np.full(count, "", dtype=object)


def minority_count(labels: Labels) -> int:
    return min(int((labels == label).sum()) for label in LABELS)


@dataclass(frozen=True)
class Agreement:
    counts: NDArray[np.int64]  # rows: the editors' local, nonlocal. Columns: the same, and none

    @classmethod
    def between(cls, editors: Labels, answers: Labels) -> Agreement:
        rows = [answers[editors == label] for label in LABELS]
        return cls(np.array([[(row == said).sum() for said in (*LABELS, "")] for row in rows]))

    @property
    def balanced_accuracy(self) -> float | None:
        """The mean of the two recalls. No answer counts as half right, as a coin would be."""
        totals = self.counts.sum(axis=1)
        if not totals.all():
            return None
        return float(((self.counts.diagonal() + self.counts[:, 2] / 2) / totals).mean())

    @property
    def beats_chance(self) -> bool:
        """Agresti and Caffo's one-sided test at 5%, over the articles that got an answer."""
        answered = self.counts[:, :2].sum(axis=1) + 2
        recalls = (self.counts.diagonal() + 1) / answered
        error = np.sqrt((recalls * (1 - recalls) / answered).sum())
        return bool(recalls.sum() - 1 > 1.645 * error)

    def summary(self) -> dict[str, Any]:
        total, answered = int(self.counts.sum()), int(self.counts[:, :2].sum())
        return {
            "articles": total,
            "coverage": answered / total,
            "balanced_accuracy": self.balanced_accuracy,
            "accuracy_when_answered": int(self.counts.trace()) / answered if answered else None,
            "confusion": {
                label: dict(zip((*LABELS, "unlabelled"), row, strict=True))
                for label, row in zip(LABELS, self.counts.tolist(), strict=True)
            },
        }
