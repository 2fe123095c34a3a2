"""The gated ranker's inputs: from features, and packed as bytes for training."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from citydesk.compiled import compiled
from citydesk.data.arrays import Array
from citydesk.fusion.features import Features

LIMIT = 6.0  # in standard deviations
STEP = LIMIT / 127  # inputs are held as bytes, a quarter of the memory at no cost in accuracy
UNLISTED = -1e4  # the log weight of padding
KEPT_SHARE = 0.7  # of the candidates in training, those that are simply the first


class PackedExamples(NamedTuple):
    x: Tensor  # [question, position, input], in STEPs
    log_weight: Tensor  # of how many candidates each stands for
    question: Tensor
    context: Tensor
    target: Tensor  # its position
    mean: Tensor  # by input: what it was standardised with
    scale: Tensor
    size: int  # the candidates that a question had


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


def sampled(
    size: int, targets: Array, most: int, random: np.random.Generator
) -> tuple[Array, Array]:
    """[question, at most so many] positions, and their log weights.

    The first candidates are kept, and a sample that holds the target stands for the rest. With
    those weights, a softmax over them learns what one over all candidates would.
    """
    if size <= most:
        return np.tile(np.arange(size), (len(targets), 1)), np.zeros(size, np.float32)
    first, keys = int(most * KEPT_SHARE), random.random((len(targets), size))
    keys[np.arange(len(targets)), targets] = keys[:, :first] = -1
    weight = np.log((size - first) / (most - first)) * (np.arange(most) >= first)
    return np.sort(keys.argsort(1)[:, :most]), weight.astype(np.float32)


def pack(
    batches: Iterable[tuple[Features, Array]], most: int, candidates: int, seed: int
) -> PackedExamples:
    """The batches are never all in memory as floats.

    The inputs' means and scales are known only at the end, and a log's first hours are unlike the
    rest. So each batch is held on a scale of its own until then.
    """
    x, rest, ranges, count = np.empty(0, np.int8), list[tuple[Array, ...]](), [], 0
    random = np.random.default_rng(seed)
    for features, targets in batches:
        size = features.candidates.shape[1]
        inputs = np.ascontiguousarray(network_inputs(features, features.signals, size).numpy())
        positions, weight = sampled(size, targets, candidates, random)
        listed = np.take_along_axis(features.candidates, positions, 1) >= 0
        if not rest:
            x, sums = (
                np.empty((most, len(weight), len(inputs)), np.int8),
                np.zeros((2, len(inputs))),
            )
        rows = slice(count, count := count + len(features))
        ranges.append((rows, _quantise(inputs, np.where(listed, positions, -1), x[rows], sums)))
        target = (positions == targets[:, None]).argmax(1)
        rest.append(
            (np.where(listed, weight, UNLISTED), features.question, features.context, target)
        )
    weight, *columns = [np.concatenate(column) for column in zip(*rest, strict=True)]
    mean, square = sums / np.count_nonzero(weight > UNLISTED)
    deviation = np.sqrt((square - mean**2).clip(0))
    scale = np.where(deviation > 1e-4, 1 / deviation.clip(0.1), 1)
    for rows, (middle, step) in ranges:
        shift, factor = (np.array([middle - mean, step]) * scale / STEP).astype(np.float32)
        _rescale(x[rows].reshape(-1, len(mean)), shift, factor)
    arrays = x[:count], weight, *columns, mean.astype(np.float32), scale.astype(np.float32)
    return PackedExamples(*map(torch.from_numpy, arrays), size)  # type: ignore[call-arg, arg-type]


@compiled
def _quantise(inputs: Array, positions: Array, out: Array, sums: Array) -> Array:
    """Add each input's values and squares to `sums`. Returns its bytes' zero point and step."""
    ranges = np.zeros((2, len(inputs)))
    for column, values in enumerate(inputs):
        low, high, total, squares = np.inf, -np.inf, 0.0, 0.0
        for question in range(len(positions)):
            for position in positions[question]:
                if position >= 0:
                    value = np.float64(values[question, position])
                    low, high = min(low, value), max(high, value)
                    total, squares = total + value, squares + value * value
        sums[0, column] += total
        sums[1, column] += squares
        ranges[:, column] = (
            ((low + high) / 2, max(high - low, 1e-6) / 254) if high >= low else (0.0, 1.0)
        )
    middle, per_step = ranges[0].astype(np.float32), (1 / ranges[1]).astype(np.float32)
    for question in range(len(positions)):
        for column in range(len(inputs)):
            for place, position in enumerate(positions[question]):
                steps = (inputs[column, question, position] - middle[column]) * per_step[column]
                out[question, place, column] = np.rint(steps) if position >= 0 else 0
    return ranges


@compiled
def _rescale(x: Array, shift: Array, factor: Array) -> None:
    for row in x:
        for column in range(len(row)):
            steps = np.rint(np.float32(row[column]) * factor[column] + shift[column])
            row[column] = min(max(steps, np.float32(-127)), np.float32(127))
