"""The 2025 paper's fusion: two layers over the experts' scores, trained as a classifier."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from citydesk import networks
from citydesk.data.arrays import Array
from citydesk.fusion.examples import TrainingExamples, mean_and_scale
from citydesk.fusion.features import Features
from citydesk.fusion.fusion import Fusion, Training
from citydesk.fusion.settings import MLPSettings

BATCH, FEWEST_STEPS = 128, 400
SAMPLE = 2000  # questions from which the scores' means and scales are taken
NO_OPINION = -3.0  # in standard deviations: far down that expert's scale


class MLPNetwork(nn.Module):
    mean: Tensor
    scale: Tensor

    def __init__(self, signals: int, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(signals))
        self.register_buffer("scale", torch.ones(signals))
        self.layers = nn.Sequential(nn.Linear(signals, width), nn.ReLU(), nn.Linear(width, 1))

    def forward(self, scores: Tensor) -> Tensor:
        """[..., signal] -> [...]"""
        return self.layers(((scores - self.mean) * self.scale).nan_to_num(NO_OPINION))[..., 0]


@dataclass(eq=False)
class MLP(Fusion):
    width: int

    def __post_init__(self) -> None:
        self.network = networks.ready_to_score(
            lambda: MLPNetwork(len(self.signals), self.width), self.weights
        )

    @torch.inference_mode()
    def score(self, features: Features) -> Array:
        scores = torch.from_numpy(features.columns(self.signals))
        return self.network(scores.permute(1, 2, 0)).numpy()

    @classmethod
    def fit(cls, examples: TrainingExamples, training: Training) -> Self:
        """Negatives are drawn from each question's candidates."""
        settings: MLPSettings = training.settings
        device, random = networks.pick_device(training.device), np.random.default_rng(training.seed)
        parts, positions = zip(*examples.retrieved(settings.questions), strict=True)
        features, targets = Features.concatenate(parts), np.concatenate(positions)
        scores = torch.from_numpy(features.columns(examples.signals)).permute(1, 2, 0)
        listed, count = features.candidates >= 0, len(features)
        listed_first, sizes = np.argsort(~listed, axis=1, kind="stable"), listed.sum(1)[:, None]
        with networks.seeded(training.seed):
            network = MLPNetwork(len(examples.signals), settings.width)
        some = slice(None, None, 1 + count // SAMPLE)  # an expert may be silent at first
        network.mean, network.scale = mean_and_scale(scores[some][torch.from_numpy(listed[some])])
        network.to(device)
        batches = max(-(-count // BATCH), min(FEWEST_STEPS // settings.epochs, count))
        step = networks.optimiser(network, settings.epochs * batches, settings.learning_rate, 0.01)
        for _ in range(settings.epochs):
            total = 0.0
            for rows in np.array_split(random.permutation(count), batches):
                drawn = random.integers(sizes[rows], size=(len(rows), settings.negatives))
                chosen = np.column_stack([targets[rows], listed_first[rows[:, None], drawn]])
                clicked = torch.from_numpy(chosen == chosen[:, :1]).to(device, torch.float32)
                logits = network(scores[rows[:, None], chosen].to(device))
                loss = F.binary_cross_entropy_with_logits(logits, clicked)
                step(loss)
                total += loss.item()
            training.on_epoch(total / batches)
        return cls(examples.signals, settings.width, weights=networks.weights_of(network))
