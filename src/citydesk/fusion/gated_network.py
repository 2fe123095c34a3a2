"""The gated ranker's network. Q is the questions, C their candidates, W the width."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from citydesk.fusion.gated_inputs import LIMIT
from citydesk.fusion.question_features import QuestionFeature

CONTEXT_VALUES = 509  # context values share this many vectors


class GatedNetwork(nn.Module):
    mean: Tensor
    scale: Tensor
    question_mean: Tensor
    question_scale: Tensor

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        for name, size in (("", inputs), ("question_", len(QuestionFeature))):
            self.register_buffer(f"{name}mean", torch.zeros(size))
            self.register_buffer(f"{name}scale", torch.ones(size))
        self.context = nn.Parameter(torch.zeros(CONTEXT_VALUES, width))
        self.question = nn.Linear(len(QuestionFeature), width)
        self.gate = nn.Linear(width, inputs)
        self.first = nn.Linear(inputs, width, bias=False)
        self.first_question = nn.Linear(width, width)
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

    def situation(self, question: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
        """The reader and the visit as [Q, W], and how far to trust each input, from 0 to 2."""
        question = ((question - self.question_mean) * self.question_scale).clamp_(-LIMIT, LIMIT)
        where = F.embedding(context % CONTEXT_VALUES, self.context).sum(1)
        situation = (self.question(question) + where).relu_()
        return situation, 2 * self.gate(situation).sigmoid()

    def start_at_zero(self) -> None:
        """So that it scores as its base does, until the clicks teach it better."""
        for weight in (self.attention.weight, self.last.weight, self.last.bias):
            nn.init.zeros_(weight)

    def forward(
        self, x: Tensor, base: Tensor, log_weight: Tensor, question: Tensor, context: Tensor,
        usual: int, unit: float = 1.0,
    ) -> Tensor:  # fmt: skip
        """[Q, C, inputs], in units of so many standard deviations -> [Q, C], added to `base`.

        Candidates past the usual number sway no other's score.
        """
        situation, trust = self.situation(question, context)
        # The gate scales the weights and not the inputs, which are many more.
        first = (trust * unit)[:, :, None] * self.first.weight.T  # [Q, inputs, W]
        hidden = torch.baddbmm(self.first_question(situation)[:, None], x, first).relu_()
        # Each candidate is judged beside the list's average and its front runners.
        direct = self.attention(hidden)[..., 0] + base
        weight = log_weight[:, :usual]
        views = torch.stack([weight, weight + direct[:, :usual]], 1).softmax(2)  # [Q, 2, C]
        summary = torch.cat([(views @ hidden[:, :usual]).flatten(1), situation], 1)
        hidden = self.second(hidden).add_(self.summary(summary)[:, None]).relu_()
        return direct + (hidden @ self.last(situation)[:, :, None])[..., 0]
