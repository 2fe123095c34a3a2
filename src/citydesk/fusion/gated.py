"""The gated ranker. Q is the questions, C their candidates, S the signals, W the width."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from citydesk import networks
from citydesk.data.arrays import Array
from citydesk.experts.taste import MOMENT
from citydesk.fusion.features import Features
from citydesk.fusion.fusion import Fusion

CONTEXT_VALUES = 509  # context values share this many vectors
LIMIT = 6.0  # in standard deviations
UNLISTED = -1e4


def network_inputs(features: Features, signals: tuple[str, ...], places: int) -> Tensor:
    """[S + opinions, Q, C]. An opinion becomes its lead over the list's mean, and a mask."""
    scores = features.columns(signals)
    opinions = [row for row, signal in enumerate(signals) if signal in features.opinions]
    if not opinions:
        return torch.from_numpy(scores)
    raw = scores[opinions]
    known = (raw == raw) & (features.candidates >= 0)
    tamed = np.arcsinh(np.where(known, raw, 0) / 2)
    usual = np.s_[:, :, :places]
    mean = tamed[usual].sum(2, keepdims=True) / known[usual].sum(2, keepdims=True).clip(1)
    both = np.concatenate([scores, known], dtype=np.float32)
    both[opinions] = (tamed - mean) * known
    return torch.from_numpy(both)


class Network(nn.Module):
    mean: Tensor
    scale: Tensor
    moment_mean: Tensor
    moment_scale: Tensor

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        for name, size in (("", inputs), ("moment_", len(MOMENT))):
            self.register_buffer(f"{name}mean", torch.zeros(size))
            self.register_buffer(f"{name}scale", torch.ones(size))
        self.context = nn.Parameter(torch.zeros(CONTEXT_VALUES, width))
        self.moment = nn.Linear(len(MOMENT), width)
        self.gate = nn.Linear(width, inputs)
        self.first = nn.Linear(inputs, width, bias=False)
        self.first_moment = nn.Linear(width, width)
        self.attention = nn.Linear(width, 1, bias=False)
        self.second = nn.Linear(width, width, bias=False)
        self.summary = nn.Linear(3 * width, width)
        self.last = nn.Linear(width, width)
        nn.init.zeros_(self.gate.weight)
        nn.init.zeros_(self.gate.bias)

    def standardised(self, raw: Tensor) -> Tensor:
        """[inputs, Q, C] -> [Q, C, inputs]"""
        x = (raw - self.mean[:, None, None]).mul_(self.scale[:, None, None]).clamp_(-LIMIT, LIMIT)
        return x.permute(1, 2, 0)

    def situation(self, moment: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
        """The reader and the moment as [Q, W], and how far to trust each input, from 0 to 2."""
        moment = ((moment - self.moment_mean) * self.moment_scale).clamp_(-LIMIT, LIMIT)
        where = F.embedding(context % CONTEXT_VALUES, self.context).sum(1)
        situation = (self.moment(moment) + where).relu_()
        return situation, 2 * self.gate(situation).sigmoid()

    def forward(
        self, x: Tensor, listed: Tensor, moment: Tensor, context: Tensor, places: int
    ) -> Tensor:
        """[Q, C, inputs] -> [Q, C]. Candidates past the usual `places` sway no other's score."""
        situation, trust = self.situation(moment, context)
        hidden = self.first(x * trust[:, None]).add_(self.first_moment(situation)[:, None]).relu_()
        # Each candidate is judged beside the list's average and its front runners.
        direct = self.attention(hidden)[..., 0]
        padding = (~listed[:, :places]) * UNLISTED
        views = torch.stack([padding, padding + direct[:, :places]], 1).softmax(2)  # [Q, 2, C]
        summary = torch.cat([(views @ hidden[:, :places]).flatten(1), situation], 1)
        hidden = self.second(hidden).add_(self.summary(summary)[:, None]).relu_()
        return direct + (hidden @ self.last(situation)[:, :, None])[..., 0]


@dataclass(eq=False)
class Gated(Fusion):
    places: int  # the candidates of a usual request
    most_read: str | None = None  # the signal that tells which story is trending most
    head_start: float = 0.0

    def __post_init__(self) -> None:
        width, inputs = self.weights["first.weight"].shape
        self.network = networks.ready_to_score(lambda: Network(inputs, width), self.weights)

    @torch.inference_mode()
    def score(self, features: Features) -> Array:
        x = self.network.standardised(network_inputs(features, self.signals, self.places))
        rest = map(torch.from_numpy, (features.candidates >= 0, features.moment, features.context))
        scores = self.network(x, *rest, self.places).numpy()
        if self.most_read:
            # Otherwise a story that everyone wants loses first place to every narrow favourite.
            usual = np.s_[:, : self.places]
            share = features.scores[features.signals.index(self.most_read)][usual]
            share = np.where(features.candidates[usual] >= 0, share, -np.inf)
            scores[np.arange(len(scores)), share.argmax(1)] += self.head_start
        return scores

    @torch.inference_mode()
    def trust(self, features: Features) -> dict[str, Array]:
        _, trust = self.network.situation(
            *map(torch.from_numpy, (features.moment, features.context))
        )
        named = zip(self.signals, trust.numpy().T, strict=False)
        return {signal: weight for signal, weight in named if signal in features.opinions}
