"""Click counts that fade, kept so that only a click changes them."""

import numpy as np

from citydesk.compiled import inlined

COLD = -1e18  # the heat of an article that nobody has read


@inlined
def warmed(heat: float, time: int, half_life: float) -> float:
    """Heat after one more click. It is log2 of the decayed count, plus the time in half-lives.

    So it changes only with a click, and the clicks may come in any order.
    """
    click = time / half_life
    gap = abs(heat - click)
    return max(heat, click) + (np.log2(1 + np.exp2(-gap)) if gap < 40 else 0.0)
