"""Fit the gated ranker, with a softmax over the very candidates that serving retrieves."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from citydesk import networks
from citydesk.data.arrays import Array
from citydesk.experts.popularity import SHARES
from citydesk.fusion.examples import require_enough, solvable, spread
from citydesk.fusion.features import Features
from citydesk.fusion.gated import LIMIT, UNLISTED, Gated, Network, network_inputs
from citydesk.fusion.settings import GatedSettings

STEP = LIMIT / 127  # inputs are held as bytes, a quarter of the memory at no cost in accuracy
FIRST_LOOK = 2000  # questions from which the inputs' means and scales are taken
FEWEST_STEPS = 300


@dataclass(frozen=True)
class Lessons:
    signals: tuple[str, ...]
    mean: Tensor
    scale: Tensor
    x: Tensor  # [question, place, input], in STEPs
    listed: Tensor
    moment: Tensor
    context: Tensor
    answer: Tensor


def gather_lessons(sheets: Iterable[tuple[Features, Array]], most: int) -> Lessons:
    """From sheets with their targets, which hold `most` questions or fewer."""
    usable = (solvable(features, targets) for features, targets in sheets)
    first: list[tuple[Features, Array]] = []
    for lesson in usable:
        first.append(lesson)
        if sum(len(places) for _, places in first) >= FIRST_LOOK:
            break
    require_enough(sum(len(places) for _, places in first))
    signals, places = first[0][0].signals, first[0][0].candidates.shape[1]
    seen = [
        network_inputs(s, signals, places)[:, torch.from_numpy(s.candidates >= 0)] for s, _ in first
    ]
    mean, scale = spread(torch.cat(seen, 1).T)
    scale = torch.where(scale > 0, scale.clamp(max=10), 1)
    x, rest, count = torch.empty(most, places, len(mean), dtype=torch.int8), [], 0
    for source in (first, usable):
        for features, answer in source:
            x[count : count + len(features)] = _in_steps(
                network_inputs(features, signals, places), mean, scale
            )
            rest.append((features.candidates >= 0, features.moment, features.context, answer))
            count += len(features)
    columns = [torch.from_numpy(np.concatenate(column)) for column in zip(*rest, strict=True)]
    return Lessons(signals, mean, scale, x[:count], *columns)


def _in_steps(raw: Tensor, mean: Tensor, scale: Tensor) -> Tensor:
    """[input, question, place] -> [question, place, input], standardised, as bytes."""
    steps = (raw - mean[:, None, None]).mul_(scale[:, None, None] / STEP)
    return steps.round_().clamp_(-127, 127).to(torch.int8).permute(1, 2, 0)


def fit_gated(
    lessons: Lessons,
    settings: GatedSettings,
    seed: int = 0,
    on_epoch: Callable[[float], None] = lambda loss: None,
    device: str = "cpu",
) -> Gated:
    hardware, random = networks.pick_device(device), np.random.default_rng(seed)
    questions, places, inputs = lessons.x.shape
    with networks.seeded(seed):
        network = Network(inputs, settings.width)
    network.mean, network.scale = lessons.mean, lessons.scale
    network.moment_mean, network.moment_scale = spread(lessons.moment)
    network.to(hardware)
    batch = max(1, min(settings.batch, questions * settings.epochs // FEWEST_STEPS))
    batches = questions // batch
    descent = networks.Descent(
        network, settings.epochs * batches, settings.learning_rate, settings.weight_decay
    )
    tensors = lessons.x, lessons.listed, lessons.moment, lessons.context, lessons.answer
    on_device = [tensor.to(hardware) for tensor in tensors]
    for _ in range(settings.epochs):
        total = torch.zeros((), device=hardware)
        order = random.permutation(questions)[: batches * batch].reshape(batches, batch)
        for rows in torch.as_tensor(order, device=hardware):
            x, listed, moment, context, answer = (t.index_select(0, rows) for t in on_device)
            with networks.mixed_precision(hardware):
                fast = torch.is_autocast_enabled(hardware.type)
                x = x.to(torch.bfloat16 if fast else torch.float32).mul_(STEP)
                scores = network(x, listed, moment, context, places)
            loss = F.cross_entropy(scores.float().masked_fill(~listed, UNLISTED), answer)
            descent.step(loss)
            total += loss.detach()
        on_epoch(float(total) / batches)
    most_read, weights = _most_read(lessons), networks.weights_of(network)
    return Gated(lessons.signals, places, most_read, settings.head_start, weights=weights)


def _most_read(lessons: Lessons) -> str | None:
    """Of the shares of clicks at each half-life, the one whose leader is clicked most often."""
    some = np.s_[:: 1 + len(lessons.x) // 20_000]

    def hits(signal: str) -> int:
        share = lessons.x[some, :, lessons.signals.index(signal)]
        leader = share.masked_fill(~lessons.listed[some], -128).argmax(1)
        return int((leader == lessons.answer[some]).sum())

    return max((signal for signal in lessons.signals if signal in SHARES), key=hits, default=None)
