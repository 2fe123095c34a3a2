"""The gated ranker's inputs: from features, and packed as bytes for training."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from citydesk.data.arrays import Array
from citydesk.fusion.examples import mean_and_scale
from citydesk.fusion.features import Features

LIMIT = 6.0  # in standard deviations
STEP = LIMIT / 127  # inputs are held as bytes, a quarter of the memory at no cost in accuracy
SAMPLE = 2000  # questions from which the inputs' means and scales are taken


class PackedExamples(NamedTuple):
    x: Tensor  # [question, position, input], in STEPs
    listed: Tensor
    question: Tensor
    context: Tensor
    target: Tensor  # its position


def network_inputs(features: Features, signals: tuple[str, ...], usual: int) -> Tensor:
    """[input, question, position]. A nullable signal becomes its lead over the mean, and a mask."""
    scores = features.columns(signals)
    nullable = [row for row, signal in enumerate(signals) if signal in features.nullable]
    if not nullable:
        return torch.from_numpy(scores)
    raw = scores[nullable]
    known = (raw == raw) & (features.candidates >= 0)
    damped = np.arcsinh(np.where(known, raw, 0) / 2)
    first = np.s_[:, :, :usual]
    mean = damped[first].sum(2, keepdims=True) / known[first].sum(2, keepdims=True).clip(1)
    both = np.concatenate([scores, known], dtype=np.float32)
    both[nullable] = (damped - mean) * known
    return torch.from_numpy(both)


def pack(
    batches: Iterator[tuple[Features, Array]], most: int
) -> tuple[PackedExamples, Tensor, Tensor]:
    """With the inputs' means and scales. The batches are never all in memory as floats."""
    first: list[tuple[Features, Array]] = []
    for batch in batches:
        first.append(batch)
        if sum(len(targets) for _, targets in first) >= SAMPLE:
            break
    signals, size = first[0][0].signals, first[0][0].candidates.shape[1]
    seen = [
        network_inputs(f, signals, size)[:, torch.from_numpy(f.candidates >= 0)] for f, _ in first
    ]
    mean, scale = mean_and_scale(torch.cat(seen, 1).T)
    scale = torch.where(scale > 0, scale.clamp(max=10), 1)
    x, rest, count = torch.empty(most, size, len(mean), dtype=torch.int8), [], 0
    for features, targets in chain(first, batches):
        steps = network_inputs(features, signals, size) - mean[:, None, None]
        steps.mul_(scale[:, None, None] / STEP).round_().clamp_(-127, 127)
        x[count : count + len(features)] = steps.to(torch.int8).permute(1, 2, 0)
        rest.append((features.candidates >= 0, features.question, features.context, targets))
        count += len(features)
    columns = [torch.from_numpy(np.concatenate(column)) for column in zip(*rest, strict=True)]
    return PackedExamples(x[:count], *columns), mean, scale
