"""The gated ranker, fitted with a softmax over the candidates that serving retrieves."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from citydesk import networks
from citydesk.data.arrays import Array
from citydesk.experts.popularity import SHARES
from citydesk.fusion.examples import TrainingExamples, mean_and_scale
from citydesk.fusion.features import Features
from citydesk.fusion.fusion import Fusion, Training
from citydesk.fusion.gated_inputs import STEP, UNLISTED, PackedExamples, network_inputs, pack
from citydesk.fusion.gated_network import GatedNetwork
from citydesk.fusion.settings import GatedSettings

FEWEST_STEPS = 300
# At full weight the network spends itself on undoing trending's noise, and ranks 1% worse.
BASE_WEIGHT = 0.3
USUAL_STEPS = 1500  # in an epoch. With fewer, the weights decay as far in fewer steps


@dataclass(eq=False)
class Gated(Fusion):
    size: int  # the candidates of a usual request
    most_read: str | None = None  # the signal whose leader gets the head start
    head_start: float = 0.0
    base: str | None = None  # the signal, a log share of clicks, that the network adds to
    ignores_further_candidates = True

    def __post_init__(self) -> None:
        width, inputs = self.weights["first.weight"].shape
        self.network = networks.ready_to_score(lambda: GatedNetwork(inputs, width), self.weights)

    @torch.inference_mode()
    def score(self, features: Features) -> Array:
        listed = features.candidates >= 0
        x = self.network.standardised(network_inputs(features, self.signals, self.size))
        base = (
            BASE_WEIGHT * features.columns((self.base,))[0]
            if self.base
            else np.zeros(1, np.float32)
        )
        rest = map(
            torch.from_numpy,
            (base, ~listed * np.float32(UNLISTED), features.question, features.context),
        )
        scores = self.network(x, *rest, self.size).numpy()
        if self.most_read and self.head_start:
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
        return cls.fit_packed(examples.signals, packed_examples(examples, training), training)

    @classmethod
    def fit_packed(
        cls, signals: tuple[str, ...], packed: PackedExamples, training: Training
    ) -> Self:
        with networks.seeded(training.seed):
            network = GatedNetwork(len(packed.mean), training.settings.width)
        network.mean, network.scale = packed.mean, packed.scale
        network.question_mean, network.question_scale = mean_and_scale(packed.question)
        if trending := _trending(signals, packed):
            network.start_at_zero()
        _train(
            network, packed, _unpacked(packed, signals, trending) if trending else None, training
        )
        fields = packed.size, trending, training.settings.head_start, trending
        return cls(signals, *fields, weights=networks.weights_of(network))


def packed_examples(examples: TrainingExamples, training: Training) -> PackedExamples:
    settings: GatedSettings = training.settings
    batches, most = examples.retrieved(settings.questions), settings.questions
    return pack(batches, min(most, examples.questions), settings.candidates, training.seed)


def _train(
    network: GatedNetwork, packed: PackedExamples, trending: Tensor | None, training: Training
) -> None:
    device, random = networks.pick_device(training.device), np.random.default_rng(training.seed)
    settings, (questions, size, _) = training.settings, packed.x.shape
    batch = max(1, min(settings.batch, questions * settings.epochs // FEWEST_STEPS))
    base = torch.zeros_like(packed.log_weight) if trending is None else BASE_WEIGHT * trending
    columns = packed.x, base, packed.log_weight, packed.question, packed.context, packed.target
    batches, tensors = questions // batch, [tensor.to(device) for tensor in columns]
    # Decay leads back to trending, so the fewer the clicks, the nearer to that it stays.
    decay = settings.weight_decay * (1 if trending is None else max(USUAL_STEPS / batches, 1))
    decay = min(decay, max(settings.weight_decay, 0.1 / settings.learning_rate))
    step = networks.optimiser(
        network.to(device), settings.epochs * batches, settings.learning_rate, decay
    )
    for _ in range(settings.epochs):
        total = torch.zeros((), device=device)
        order = random.permutation(questions)[: batches * batch].reshape(batches, batch)
        for rows in torch.as_tensor(order, device=device):
            x, own, weight, question, context, target = (t.index_select(0, rows) for t in tensors)
            with networks.mixed_precision(device):
                fast = torch.is_autocast_enabled(device.type)
                x = x.to(torch.bfloat16 if fast else torch.float32)
                scores = network(x, own, weight, question, context, size, STEP)
            loss = F.cross_entropy(scores.float() + weight, target)
            step(loss)
            total += loss.detach()
        training.on_epoch(float(total) / batches)


def _unpacked(packed: PackedExamples, signals: tuple[str, ...], signal: str) -> Tensor:
    """[question, position]: a signal in its own units, less its mean."""
    column = signals.index(signal)
    return packed.x[:, :, column] * (STEP / packed.scale[column])


def _trending(signals: tuple[str, ...], packed: PackedExamples) -> str | None:
    """Of the shares of clicks at each half-life, the one that foresees the clicks best."""
    rows = np.s_[:: 1 + len(packed.x) // 5000]
    some = packed._replace(x=packed.x[rows])

    def loss(signal: str) -> float:
        scores = _unpacked(some, signals, signal) + packed.log_weight[rows]
        return float(F.cross_entropy(scores, packed.target[rows]))

    return min((signal for signal in signals if signal in SHARES), key=loss, default=None)
