"""The softmax's hand-written gradient agrees with autograd's on the plain formula."""

import numpy as np
import pytest
import torch

from citydesk.experts.sasrec.loss import SampledLoss

CLICKS, ARTICLES, WIDTH = 40, 12, 8


def plain_losses(queries, right, wrong, correction, counted):
    logits = (queries @ wrong.T + torch.as_tensor(correction)).masked_fill(~counted, -torch.inf)
    return -torch.cat([(queries * right).sum(1, True), logits], 1).log_softmax(1)[:, 0]


@pytest.mark.parametrize(("bfloat16", "tolerance"), [(False, 1e-4), (True, 0.1)])
@pytest.mark.parametrize("by_segment", [False, True])
def test_losses_and_gradients_equal_the_plain_ones(by_segment, bfloat16, tolerance):
    random = np.random.default_rng(0)
    targets, negatives = random.integers(ARTICLES, size=CLICKS), np.arange(1, ARTICLES)
    correction = random.random(len(negatives), np.float32)
    segments = np.arange(ARTICLES) % 3 - 1  # -1 is no segment, so such a click has no negatives
    counted, own = negatives != targets[:, None], segments[targets, None]
    if by_segment:
        counted &= (segments[negatives] == own) & (own >= 0)
    vectors = queries, right, wrong = [
        torch.tensor(random.normal(0, 0.7, (rows, WIDTH)), dtype=torch.float32, requires_grad=True)
        for rows in (CLICKS, CLICKS, len(negatives))
    ]
    expected = plain_losses(*vectors, correction, torch.as_tensor(counted))
    with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
        sampled = SampledLoss(targets, right, negatives, wrong, correction, "softmax")
        losses = sampled.losses(queries, segments if by_segment else None)
    weights = torch.linspace(0.5, 1.5, CLICKS)
    got, wanted = ((x, *torch.autograd.grad(x, vectors, weights)) for x in (losses, expected))
    torch.testing.assert_close(got, wanted, atol=tolerance, rtol=0)
