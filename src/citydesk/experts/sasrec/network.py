"""The network. B is the batch, L the length, D the dimension."""

from collections.abc import Iterable
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from citydesk.experts.settings import SASRecSettings


class Dropout(nn.Module):
    """Cuts its masks from noise that is drawn once: drawing anew costs a CPU a third of a step."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate, self.noise = rate, torch.empty(0)

    def forward(self, x: Tensor) -> Tensor:
        size = x.numel()
        if len(self.noise) < 4 * size:
            self.noise = F.dropout(torch.ones(8 * size, device=x.device), self.rate)
        start = int(torch.randint(len(self.noise) - size, ()))
        return x * self.noise[start : start + size].view_as(x)


class AttentionBlock(nn.Module):
    def __init__(self, dimension: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.before_attention = nn.LayerNorm(dimension)
        self.query_key_value = nn.Linear(dimension, 3 * dimension, bias=False)
        self.before_feed = nn.LayerNorm(dimension)
        self.feed_in = nn.Linear(dimension, dimension)
        self.feed_out = nn.Linear(dimension, dimension)

    def attend(self, x: Tensor, visible: Tensor | None, last: Tensor | None = None) -> Tensor:
        """From every position, or only from each row's `last`."""
        parts = self.query_key_value(self.before_attention(x))  # [B, L, 3D]
        if x.shape[1] == 1:  # a lone click can only attend to itself, so this is its value
            return parts[..., -x.shape[2] :]
        # On a CPU, attention's gradient takes four times as long in bfloat16.
        if parts.dtype == torch.bfloat16 and parts.is_cpu:
            with torch.autocast("cpu", enabled=False):
                return self._attend(parts.float(), visible, last)
        return self._attend(parts, visible, last)

    def _attend(self, parts: Tensor, visible: Tensor | None, last: Tensor | None) -> Tensor:
        rows, length, _ = parts.shape
        by_head = parts.view(rows, length, 3, self.heads, -1).permute(2, 0, 3, 1, 4)
        query, key, value = by_head.unbind()
        if last is not None:
            query = query[torch.arange(rows), :, last, None]
            visible = torch.arange(length) <= last.view(-1, 1, 1, 1)
        mixed = F.scaled_dot_product_attention(
            query, key, value, visible, is_causal=visible is None
        )
        return mixed.transpose(1, 2).flatten(2)

    def feed(self, x: Tensor) -> Tensor:
        return self.feed_out(self.feed_in(self.before_feed(x)).relu_())


class SASRecNetwork(nn.Module):
    def __init__(self, settings: SASRecSettings, tokens: int, heads: int, sentence: int) -> None:
        super().__init__()
        width = settings.dimension
        self.tokens = nn.Parameter(torch.randn(tokens, width) * 0.02)
        self.positions = nn.Parameter(torch.randn(settings.length, width) * 0.02)
        self.sentence = nn.Parameter(torch.randn(sentence, width) * 0.02)
        self.blocks = nn.ModuleList(
            AttentionBlock(width, settings.attention_heads) for _ in range(settings.blocks)
        )
        self.norm = nn.LayerNorm(width)
        self.segments = nn.Parameter(torch.zeros(heads, width, width))  # each starts as its parent
        self.dropout = Dropout(settings.dropout)

    def articles(self, tokens: Tensor, shares: Tensor, sentences: Tensor) -> Tensor:
        """[articles, T] tokens with their shares, and sentence vectors -> [articles, D]."""
        if tokens.shape[1] == 1:
            return self.tokens.index_select(0, tokens[:, 0]) * shares
        vectors = F.embedding_bag(tokens, self.tokens, per_sample_weights=shares, mode="sum")
        return vectors + sentences @ self.sentence if len(self.sentence) else vectors

    def forward(self, read: Tensor, positions: Tensor, visible: Tensor) -> Tensor:
        """[B, L, D] articles, oldest first -> [B, L, D] readers after each."""
        drop = self.dropout if self.training and self.dropout.rate else _unchanged
        x = drop(_with_positions(read, F.embedding(positions, self.positions)))
        for block in self.blocks:
            x = x + drop(block.attend(x, visible))  # type: ignore[operator]
            x = x + drop(block.feed(x))  # type: ignore[operator]
        return self.norm(x)

    def readers(self, read: Tensor, last: Tensor | None) -> Tensor:
        """[B, L, D] histories, padded after `last` if at all -> [B, D], the readers after them."""
        x = _with_positions(read, self.positions[: read.shape[1]])
        *lower, top = cast(Iterable[AttentionBlock], self.blocks)
        for block in lower:
            x = x + block.attend(x, None)  # causality hides the padding
            x = x + block.feed(x)
        if last is None:  # for one history, picking out a query costs more than it saves
            x = (x + top.attend(x, None))[:, -1]
        else:
            x = x[torch.arange(len(x)), last] + top.attend(x, None, last)[:, 0]
        return self.norm(x + top.feed(x))

    def by_head(self, readers: Tensor) -> Tensor:
        """[N, D] -> [N, heads, D]: what each segment's head adds to its parent's query."""
        return F.linear(readers, self.segments.flatten(0, 1)).view(
            len(readers), -1, readers.shape[1]
        )


def _with_positions(read: Tensor, positions: Tensor) -> Tensor:
    return torch.add(positions, read, alpha=read.shape[2] ** 0.5)


def _unchanged(x: Tensor) -> Tensor:
    return x
