"""The 2025 paper's fusion: two layers over the experts' scores, trained as a classifier."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from citydesk import networks
from citydesk.data.arrays import Array
from citydesk.fusion.examples import spread
from citydesk.fusion.features import Features
from citydesk.fusion.fusion import Fusion
from citydesk.fusion.settings import MLPSettings

BATCH, FEWEST_STEPS = 128, 400
SAMPLE = 2000  # questions from which the scores' means and scales are taken
NO_OPINION = -3.0  # in standard deviations: far down that expert's scale


class Network(nn.Module):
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
            lambda: Network(len(self.signals), self.width), self.weights
        )

    @torch.inference_mode()
    def score(self, features: Features) -> Array:
        return self.network(
            torch.from_numpy(features.columns(self.signals)).permute(1, 2, 0)
        ).numpy()


def fit_mlp(
    features: Features,
    places: Array,
    signals: tuple[str, ...],
    settings: MLPSettings,
    seed: int = 0,
    on_epoch: Callable[[float], None] = lambda loss: None,
    device: str = "cpu",
) -> MLP:
    """On what `lessons.joined` gives. Negatives are drawn from each question's candidates."""
    hardware, random = networks.pick_device(device), np.random.default_rng(seed)
    scores = torch.from_numpy(features.columns(signals)).permute(1, 2, 0)
    listed = features.candidates >= 0
    listed_first, rivals = np.argsort(~listed, axis=1, kind="stable"), listed.sum(1, keepdims=True)
    with networks.seeded(seed):
        network = Network(len(signals), settings.width)
    sample = slice(None, None, 1 + len(features) // SAMPLE)  # an expert may be silent at first
    network.mean, network.scale = spread(scores[sample][torch.from_numpy(listed[sample])])
    network.to(hardware)
    batches = max(-(-len(features) // BATCH), min(FEWEST_STEPS // settings.epochs, len(features)))
    descent = networks.Descent(network, settings.epochs * batches, settings.learning_rate, 0.01)
    for _ in range(settings.epochs):
        total = 0.0
        for rows in np.array_split(random.permutation(len(features)), batches):
            drawn = random.integers(rivals[rows], size=(len(rows), settings.negatives))
            chosen = np.column_stack([places[rows], listed_first[rows[:, None], drawn]])
            clicked = torch.from_numpy(chosen == chosen[:, :1]).to(hardware, torch.float32)
            logits = network(scores[rows[:, None], chosen].to(hardware))
            loss = F.binary_cross_entropy_with_logits(logits, clicked)
            descent.step(loss)
            total += loss.item()
        on_epoch(total / batches)
    return MLP(signals, settings.width, weights=networks.weights_of(network))
