"""The questions that a fusion learns from, replayed by the code that will score its answers."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from citydesk.data.arrays import Array
from citydesk.data.log import Log
from citydesk.data.tables import NEVER
from citydesk.evaluation.replay import at_both_moments, features_at, pick_questions
from citydesk.experts.sasrec.expert import SASRec
from citydesk.fusion.examples import TrainingExamples
from citydesk.fusion.features import FeatureExtractor, Features


def training_examples(
    log: Log,
    span: tuple[int, int],
    extractor: FeatureExtractor,
    seed: int = 0,
    *,
    earlier_too: bool = False,
    from_box_too: bool = True,
) -> TrainingExamples:
    """The span's clicks, at both moments. The experts were fitted on the clicks before it.

    With `earlier_too`, those make up what the span is short of, and SASRec has no opinion on them.
    """
    spans = [span]
    experts = [replace(e, since=span[0]) if isinstance(e, SASRec) else e for e in extractor.experts]
    # A user's own expert that has weights may know the earlier clicks too.
    if earlier_too and not any(e.weights and not isinstance(e, SASRec) for e in experts):
        spans.append((-NEVER, span[0]))
    extractor = FeatureExtractor(extractor.retriever, experts, extractor.context)

    def sample(most: int) -> Iterator[tuple[Features, Array]]:
        picked, random = np.empty((2, 0), np.int64), np.random.default_rng(seed)
        for one in spans:
            if wanted := most - picked.shape[1]:
                rows = pick_questions(log, one, wanted, seed, from_box_too=from_box_too)
                both = np.array(at_both_moments(log, rows, one[0]))
                picked = np.hstack([picked, random.permutation(both, axis=1)[:, :wanted]])
        return features_at(log, picked[0], extractor, picked[1])

    clicks = sum(len(log.select(log.rows(one)).counted()) for one in spans)
    return TrainingExamples(extractor.signals, 2 * clicks, sample)
