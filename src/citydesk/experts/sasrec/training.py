"""Fit a SASRec."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from citydesk import networks
from citydesk.data.arrays import Array
from citydesk.data.errors import TooFewClicksError
from citydesk.data.log import Log
from citydesk.data.segments import GLOBAL, Segment
from citydesk.experts.sasrec.examples import NextClicks, Sampler, Sequences
from citydesk.experts.sasrec.expert import SASRec, heads_of
from citydesk.experts.sasrec.loss import SampledLoss
from citydesk.experts.sasrec.network import SASRecNetwork
from citydesk.experts.sasrec.spectral import spectral_vectors
from citydesk.experts.sasrec.tokens import ArticleTokens, sentence_width, worth_learning
from citydesk.experts.settings import SASRecSettings

ID_DROPOUT = 0.5  # beside content, so that it copes with articles that have no id vector
HEAD_WEIGHT = 0.5
STARTING_SCALE = 0.1  # of an entry in the vectors that come from counts
ARTICLES_PER_DIMENSION = 2  # with fewer, counts pool nothing, and random vectors learn sooner
FEWEST_CHECKED = 50  # held-out clicks that a category's head needs, to show that it helps

# Called after each epoch with its number, its mean loss, and a way to get the model so far.
OnEpoch = Callable[[int, float, Callable[[], SASRec]], None]


def fit_sasrec(
    train: Log,
    settings: SASRecSettings,
    seed: int = 0,
    *,
    segment: Segment = GLOBAL,
    heads: tuple[Segment, ...] = (),
    start_from: SASRec | None = None,
    on_epoch: OnEpoch | None = None,
    device: str = "cpu",
) -> SASRec:
    """On the segment's clicks alone; `start_from` fine-tunes a model of the same shape."""
    examples = _examples(train, segment, settings, np.s_[-settings.most_clicks :])
    if len(examples) < 2:
        raise TooFewClicksError(
            f"No reader has two training clicks in the segment {segment.name}, so there is no "
            "order to learn. Use a longer log, with ids that stay the same for a reader."
        )
    counts = _examples_per_reader(settings)
    widest, known = examples.newest(counts[0]), start_from and start_from.tokens
    tokens = known or tuple(worth_learning(train.catalogue, widest.clicked, settings))
    popularity = examples.half_life if settings.keyed_by == "content" else None
    hardware, random = networks.pick_device(device), np.random.default_rng(seed)

    def snapshot() -> SASRec:
        weights = networks.weights_of(network)
        return SASRec(settings, tokens, segment, heads, popularity, weights=weights)

    with networks.seeded(seed, hardware):
        network = SASRecNetwork(settings, len(tokens), len(heads), sentence_width(settings))
        if start_from:
            network.load_state_dict(start_from.network.state_dict())
        elif (
            settings.keyed_by == "id" and len(tokens) > ARTICLES_PER_DIMENSION * settings.dimension
        ):
            articles = np.unique(widest.clicked)  # in the order of their tokens
            vectors = spectral_vectors(examples, articles, settings.dimension, random)
            network.tokens.data += STARTING_SCALE * torch.from_numpy(vectors)
        losses = Losses(network.to(hardware), widest, tokens, settings, heads, random)
        steps = sum(widest.newest(count).steps(settings.batch) for count in counts)
        step = networks.optimiser(network, steps, settings.learning_rate, settings.weight_decay)
        for epoch, count in enumerate(counts[: settings.stop_after], 1):
            newest, total = widest.newest(count), torch.zeros((), device=hardware)
            if settings.keyed_by == "id":  # negatives follow the targets
                losses.sampler = Sampler(newest.clicked, settings.negatives, random)
            for batch in newest.batches(settings.batch, random):
                with networks.mixed_precision(hardware):
                    trunk, by_head = losses.of(batch)
                step(trunk + HEAD_WEIGHT * by_head)
                total += trunk.detach()
            if on_epoch:
                on_epoch(epoch, float(total) / newest.steps(settings.batch), snapshot)
    return snapshot()


def keep_helpful_heads(model: SASRec, held_out: Log) -> SASRec:
    """Drop each category head that does not clearly beat its parent on these clicks."""
    examples = _examples(held_out, GLOBAL, model.settings, np.s_[:50_000])
    random = np.random.default_rng(0)
    losses = Losses(model.network, examples, model.tokens, model.settings, model.heads, random)
    checked = (
        [losses.head_gains(batch) for batch in examples.batches(64, random)] if examples else []
    )
    heads, gains = np.concatenate([np.empty((2, 0)), *checked], axis=1)

    def helps(head: int) -> bool:
        own = gains[heads == head]
        return len(own) >= FEWEST_CHECKED and own.mean() > 2 * own.std() / np.sqrt(len(own))

    kept = [head for head, segment in enumerate(model.heads) if not segment.category or helps(head)]
    weights = model.weights | {"segments": model.weights["segments"][kept]}
    return replace(model, heads=tuple(model.heads[head] for head in kept), weights=weights)


def _examples(log: Log, segment: Segment, settings: SASRecSettings, rows: slice) -> NextClicks:
    own = log.select(segment.mask(log.catalogue)[log.article]).select(rows)
    return NextClicks(own.select(own.first_reads()), settings.length)


def _examples_per_reader(settings: SASRecSettings) -> list[int]:
    """For each epoch, how many of a reader's newest clicks it takes as targets.

    Keyed by content, any click teaches taste. Keyed by id, old clicks teach about old articles,
    so each epoch reaches less far back: from `length * epochs` down to `length / epochs`.
    """
    if settings.keyed_by == "content":
        return [settings.most_clicks] * settings.epochs
    epochs = settings.epochs
    return [math.ceil(settings.length * left**2 / epochs) for left in range(epochs, 0, -1)]


class Losses:
    """Next-click losses: the trunk's against all negatives, a head's against its segment's."""

    def __init__(
        self,
        network: SASRecNetwork,
        examples: NextClicks,
        tokens: tuple[str, ...],
        settings: SASRecSettings,
        heads: tuple[Segment, ...],
        random: np.random.Generator,
    ) -> None:
        self.network, self.examples = network, examples
        self.settings, self.random = settings, random
        self.catalogue, self.has_heads = examples.log.catalogue, bool(heads)
        self.describe = ArticleTokens(tokens, settings, len(network.sentence))
        self.heads = heads_of(heads, self.catalogue, np.arange(len(self.catalogue)))
        self.sampler = Sampler(examples.clicked, settings.negatives, random)
        self.describe(self.catalogue, self.sampler.articles)  # one look-up is quicker than many

    def of(self, batch: Sequences) -> tuple[Tensor, Tensor]:
        readers, sampled = self._encode(batch)
        trunk = sampled.losses(readers).mean()
        if not self.has_heads:
            return trunk, torch.zeros_like(trunk)
        level = int(self.random.integers(2))  # one level a step costs half as much as both
        queries = self._queries(readers, sampled.targets)[level]
        return trunk, sampled.losses(queries, self.heads[:, level]).mean()

    @torch.inference_mode()
    def head_gains(self, batch: Sequences) -> Array:
        """[2, click]: its category head, and how far that head's loss is below its parent's."""
        readers, sampled = self._encode(batch)
        parent, own = (
            sampled.losses(queries, self.heads[:, 1])
            for queries in self._queries(readers, sampled.targets)
        )
        return np.stack([self.heads[sampled.targets, 1], (parent - own).numpy()])

    def _queries(self, readers: Tensor, targets: Array) -> list[Tensor]:
        steps, queries = self.network.by_head(readers), [readers]
        for head in torch.as_tensor(self.heads[targets].T, device=readers.device):
            index = head.clamp(0)[:, None, None].expand(-1, 1, readers.shape[1])
            queries.append(queries[-1] + steps.gather(1, index)[:, 0] * (head >= 0)[:, None])
        return queries[1:]

    def _encode(self, batch: Sequences) -> tuple[Tensor, SampledLoss]:
        clicked, device = self.examples.log.article, self.network.tokens.device
        read, targets = clicked[batch.click], clicked[batch.next_click.ravel()]
        negatives, correction = self._negatives(batch)
        wanted = np.concatenate([read.ravel(), targets, negatives.ravel().clip(0)])
        articles, where = np.unique(wanted, return_inverse=True)
        tokens, shares, sentences = (
            part.to(device) for part in self.describe(self.catalogue, articles)
        )
        if self.settings.keyed_by == "content" and self.network.training:
            shares[:, 0] *= torch.rand(len(shares), device=device) > ID_DROPOUT
        vectors = self.network.articles(tokens, shares, sentences)
        rows = torch.as_tensor(where, device=device).split([read.size, read.size, negatives.size])
        history, right, wrong = (vectors.index_select(0, part) for part in rows)
        position = torch.as_tensor(batch.position, device=device)
        column = torch.arange(position.shape[1], device=device)
        behind = column[:, None] - column
        visible = (behind >= 0) & (behind <= position[:, :, None])
        readers = self.network(history.view(*read.shape, -1), position, visible[:, None])
        wrong = wrong.view(*negatives.shape, -1)
        sampled = SampledLoss(targets, right, negatives, wrong, correction, self.settings.loss)
        return readers.flatten(0, 1), sampled

    def _negatives(self, batch: Sequences) -> tuple[Array, Array | None]:
        one_each = self.settings.loss == "bce"
        if self.settings.keyed_by == "content":
            live = self.examples.live_negatives(batch.next_click.ravel(), self.random)
            return live[:, :1] if one_each else live, None
        if one_each:
            return self.random.choice(self.sampler.articles, (batch.click.size, 1)), None
        return self.sampler.draw()
