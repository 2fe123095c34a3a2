"""The gated ranker, fitted with a softmax over the very candidates that serving retrieves."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch.nn import functional as F

from citydesk import networks
from citydesk.data.arrays import Array
from citydesk.experts.popularity import SHARES
from citydesk.fusion.examples import TrainingExamples, mean_and_scale
from citydesk.fusion.features import Features
from citydesk.fusion.fusion import Fusion, Training
from citydesk.fusion.gated_inputs import STEP, PackedExamples, network_inputs, pack
from citydesk.fusion.gated_network import UNLISTED, GatedNetwork
from citydesk.fusion.settings import GatedSettings

FEWEST_STEPS = 300


@dataclass(eq=False)
class Gated(Fusion):
    size: int  # the candidates of a usual request
    most_read: str | None = None  # the signal that tells which story is trending most
    head_start: float = 0.0
    ignores_further_candidates = True

    def __post_init__(self) -> None:
        width, inputs = self.weights["first.weight"].shape
        self.network = networks.ready_to_score(lambda: GatedNetwork(inputs, width), self.weights)

    @torch.inference_mode()
    def score(self, features: Features) -> Array:
        listed = features.candidates >= 0
        x = self.network.standardised(network_inputs(features, self.signals, self.size))
        rest = map(torch.from_numpy, (listed, features.question, features.context))
        scores = self.network(x, *rest, self.size).numpy()
        if self.most_read:
            # Otherwise a story that everyone wants loses first place to every narrow favourite.
            share = np.where(
                listed, features.scores[features.signals.index(self.most_read)], -np.inf
            )
            scores[np.arange(len(scores)), share[:, : self.size].argmax(1)] += self.head_start
        return scores

    @torch.inference_mode()
    def trust(self, features: Features) -> dict[str, Array]:
        known = map(torch.from_numpy, (features.question, features.context))
        named = zip(self.signals, self.network.situation(*known)[1].numpy().T, strict=False)
        return {signal: weight for signal, weight in named if signal in features.nullable}

    @classmethod
    def fit(cls, examples: TrainingExamples, training: Training) -> Self:
        settings: GatedSettings = training.settings
        packed, mean, scale = pack(
            examples.retrieved(settings.questions), min(settings.questions, examples.questions)
        )
        with networks.seeded(training.seed):
            network = GatedNetwork(len(mean), settings.width)
        network.mean, network.scale = mean, scale
        network.question_mean, network.question_scale = mean_and_scale(packed.question)
        _train(network, packed, training)
        fields = packed.x.shape[1], _most_read(examples.signals, packed), settings.head_start
        return cls(examples.signals, *fields, weights=networks.weights_of(network))


def _train(network: GatedNetwork, packed: PackedExamples, training: Training) -> None:
    device, random = networks.pick_device(training.device), np.random.default_rng(training.seed)
    settings, (questions, size, _) = training.settings, packed.x.shape
    batch = max(1, min(settings.batch, questions * settings.epochs // FEWEST_STEPS))
    batches, tensors = questions // batch, [tensor.to(device) for tensor in packed]
    step = networks.optimiser(
        network.to(device), settings.epochs * batches, settings.learning_rate, settings.weight_decay
    )
    for _ in range(settings.epochs):
        total = torch.zeros((), device=device)
        order = random.permutation(questions)[: batches * batch].reshape(batches, batch)
        for rows in torch.as_tensor(order, device=device):
            x, listed, question, context, target = (t.index_select(0, rows) for t in tensors)
            with networks.mixed_precision(device):
                fast = torch.is_autocast_enabled(device.type)
                x = x.to(torch.bfloat16 if fast else torch.float32).mul_(STEP)
                scores = network(x, listed, question, context, size)
            loss = F.cross_entropy(scores.float().masked_fill(~listed, UNLISTED), target)
            step(loss)
            total += loss.detach()
        training.on_epoch(float(total) / batches)


def _most_read(signals: tuple[str, ...], packed: PackedExamples) -> str | None:
    """Of the shares of clicks at each half-life, the one whose leader is clicked most often."""
    some = np.s_[:: 1 + len(packed.x) // 20_000]

    def hits(signal: str) -> int:
        share = packed.x[some, :, signals.index(signal)]
        leader = share.masked_fill(~packed.listed[some], -128).argmax(1)
        return int((leader == packed.target[some]).sum())

    return max((signal for signal in signals if signal in SHARES), key=hits, default=None)
