"""The loss: how far each clicked article falls short of beating its negatives."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from citydesk.data.arrays import Array

EXCLUDED = -1e4


@dataclass(frozen=True)
class SampledLoss:
    """Each click's article against its negatives: [click, n] of its own, or [n] that all share."""

    targets: Array
    right: Tensor  # the targets' vectors
    negatives: Array
    wrong: Tensor  # the negatives' vectors
    correction: Array | None  # for the sampling of shared negatives
    loss: str

    def losses(self, queries: Tensor, segments: Array | None = None) -> Tensor:
        """With each article's segment, only negatives of the click's own segment count."""
        device, targets = queries.device, self.targets[:, None]
        excluded = self.negatives < 0 if self.correction is None else self.negatives == targets
        if segments is not None:
            own = np.where(segments[targets] >= 0, segments[targets], -2)
            excluded = excluded | (segments[self.negatives] != own)
        right, mask = (queries * self.right).sum(1), torch.as_tensor(excluded, device=device)
        if self.correction is not None:
            correction = torch.as_tensor(self.correction, device=device)
            return F.softplus(SharedLogSumExp.apply(queries, self.wrong, correction, mask) - right)
        wrong = (queries[:, None] * self.wrong).sum(2).float().masked_fill_(mask, EXCLUDED)
        if self.loss == "bce":
            return F.softplus(-right) + F.softplus(wrong[:, 0])
        return F.softplus(wrong.logsumexp(1) - right)


class SharedLogSumExp(torch.autograd.Function):
    """logsumexp(queries @ articles.T + bias) over the articles that are not excluded.

    Left to autograd, the passes over the [click, article] table cost more than the network does.
    """

    @staticmethod
    def forward(
        ctx: Any, queries: Tensor, articles: Tensor, bias: Tensor, excluded: Tensor
    ) -> Tensor:
        logits = F.linear(queries, articles, bias)
        kind = logits.dtype
        logits.add_(excluded.view(torch.uint8).to(kind), alpha=EXCLUDED)
        shares = logits.softmax(1, dtype=kind)
        ctx.save_for_backward(queries, articles.to(kind), shares)
        return logits.amax(1).float() - shares.amax(1).float().log()

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None, None]:
        (queries, articles, shares), gradient = ctx.saved_tensors, gradients[0][:, None]
        by_article = shares.T @ (gradient * queries).to(shares.dtype)
        return gradient * (shares @ articles), by_article, None, None
