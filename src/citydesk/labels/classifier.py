"""A logistic regression that learns from the labels found so far."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from safetensors.numpy import load_file, save
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from citydesk.data.compression import compressed, decompressed
from citydesk.labels.features import TokenizedArticle, feature_matrix, tokenize
from citydesk.labels.quality import Labels
from citydesk.labels.settings import ClassifierSettings

CHUNK = 20_000
FOLDS = 5

Probabilities = NDArray[np.float64]  # of being local, were both classes equally common


@dataclass(frozen=True)
class Classifier:
    settings: ClassifierSettings
    idf: NDArray[np.float32]
    weights: NDArray[np.float32]  # the last is the bias

    def probabilities(self, articles: pd.DataFrame) -> Probabilities:
        scores = np.zeros(len(articles))
        for start in range(0, len(articles), CHUNK):
            texts = tokenize(articles.iloc[start : start + CHUNK])
            matrix, _ = feature_matrix(texts, self.idf, self.settings.sentence_model)
            scores[start : start + CHUNK] = matrix @ self.weights[:-1] + self.weights[-1]
        return expit(scores)

    def labels(self, probabilities: Probabilities) -> Labels:
        labels = np.where(probabilities >= 0.5, "local", "nonlocal").astype(object)
        confidence = np.maximum(probabilities, 1 - probabilities)
        return np.where(confidence >= self.settings.min_confidence, labels, "")

    def save(self, path: Path) -> None:
        path.write_bytes(save(compressed({"rarity": self.idf, "weights": self.weights})))

    @classmethod
    def load(cls, path: Path, settings: ClassifierSettings) -> Classifier:
        arrays = decompressed(load_file(path))
        return cls(settings, idf=arrays["rarity"], weights=arrays["weights"])


def fit(
    texts: list[TokenizedArticle],
    labels: Labels,
    typical: NDArray[np.bool_],
    settings: ClassifierSettings,
) -> tuple[Classifier, Probabilities]:
    """The classifier, and what a fold that never saw each example made of it.

    The threshold is set on the `typical` examples: those most like the articles still to label.
    """
    local = labels == "local"
    matrix, idf = feature_matrix(texts, None, settings.sentence_model)
    weights = np.zeros(matrix.shape[1] + 1, np.float32)
    # The solver's time grows with the columns, empty or not. It needs at least one.
    used = np.union1d(matrix.indices, [0])
    matrix = matrix[:, used].astype(np.float64)
    model = LogisticRegression(alpha=2, class_weight="balanced")
    folds = StratifiedKFold(FOLDS, shuffle=True, random_state=0)
    held_out = cross_val_predict(model, matrix, local, cv=folds, method="decision_function")
    # Scores on unseen text lean to the larger class, whatever the class weights. Platt's scaling
    # puts the threshold back where both classes are served alike.
    scale = LogisticRegression(alpha=0.01, class_weight="balanced")
    scale.fit(held_out[typical, None], local[typical])
    slope, shift = max(scale.coef_[0, 0], 0), scale.intercept_[0]
    model.fit(matrix, local)
    weights[used], weights[-1] = slope * model.coef_[0], slope * model.intercept_[0] + shift
    return Classifier(settings, idf, weights), expit(slope * held_out + shift)
