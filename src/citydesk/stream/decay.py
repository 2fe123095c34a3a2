"""Forward decay: click counts that fade, kept so that only a click changes them."""

import numpy as np

from citydesk.compiled import inlined

NO_CLICKS = -1e18  # the log count of an article that nobody has read


@inlined
def add_click(log_count: float, time: int, half_life: float) -> float:
    """A log count is log2 of the decayed clicks, plus the time in half-lives.

    So the clicks may come in any order.
    """
    click = time / half_life
    gap = abs(log_count - click)
    return max(log_count, click) + (np.log2(1 + np.exp2(-gap)) if gap < 40 else 0.0)
