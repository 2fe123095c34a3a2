"""Starting vectors from counts: a spectral embedding of which articles are read together.

Counting finds in a moment what gradient steps from random vectors take several epochs to.
"""

import numpy as np
from scipy import linalg, sparse

from citydesk.data.arrays import Array
from citydesk.experts.sasrec.examples import NextClicks

COUNTED = 40  # of each reader's newest clicks
WINDOW = 5  # a reader's clicks count as read together up to this far apart
POWER_STEPS = 4


def spectral_vectors(
    examples: NextClicks, articles: Array, width: int, random: np.random.Generator
) -> Array:
    """[article, width], alike for articles read together, and zeros for one that is read alone.

    The other rows have a mean square of 1. There must be at least `width` articles.
    """
    counts = _read_together(examples, articles)
    degree = counts.sum(1)[:, None]
    # Adding the mean degree keeps a few rare articles from taking a direction for themselves.
    scale = 1 / np.sqrt(degree + max(degree.mean(), 1))
    basis = random.standard_normal((len(articles), width), np.float32)
    for _ in range(POWER_STEPS):
        basis, _ = linalg.qr(scale * (counts @ (scale * basis)), mode="economic")
    vectors = basis * (degree > 0)
    return vectors * width**0.5 / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)


def _read_together(examples: NextClicks, articles: Array) -> sparse.csr_array:
    log, later = examples.log, examples.newest(COUNTED).next_click
    position = np.full(len(log.catalogue), -1, np.int32)
    position[articles] = np.arange(len(articles))
    read, earlier = np.append(position[log.article], -1), later  # the row -1 is no click
    counts = sparse.csr_array((len(articles), len(articles)), dtype=np.float32)
    for gap in range(1, WINDOW + 1):
        earlier = np.where(earlier >= 0, examples.previous[earlier], -1)
        pairs = np.stack([read[earlier], read[later]])
        first, second = pairs[:, (pairs >= 0).all(0)]
        weights = np.full(len(first), gap**-0.5, np.float32)
        counts += sparse.csr_array((weights, (first, second)), counts.shape)
    return counts + counts.T
