"""What one core can do, and how much of it SASRec's training uses.

python benchmarks/processor.py
"""

import time

import numpy as np
import torch
from measure import Row, show

from citydesk.data.log import Log
from citydesk.data.synthetic import newspaper
from citydesk.experts.sasrec.examples import LIVE_NEGATIVES, NextClicks
from citydesk.experts.sasrec.training import fit_sasrec
from citydesk.experts.settings import SASRecSettings
from citydesk.networks import one_thread

SIDE = 2048


def least_seconds(call, repeats):
    times = []
    for _ in range(repeats):
        started = time.process_time()
        call()
        times.append(time.process_time() - started)
    return min(times)


def product_row(kind):
    square = torch.randn(SIDE, SIDE, dtype=kind)
    rate = 2 * SIDE**3 / least_seconds(lambda: square @ square, 5)
    return Row(f"One core: matrix product, {kind}", f"{rate / 1e9:.0f} GFLOP/s")


def training_row(log, keyed_by):
    """Counts the matrix products alone: two operations a weight forwards, and four backwards."""
    settings = SASRecSettings(keyed_by=keyed_by, epochs=1)
    width, negatives = (
        settings.dimension,
        settings.negatives if keyed_by == "id" else LIVE_NEGATIVES,
    )
    weights = width * (settings.blocks * (5 * width + 2 * settings.length) + negatives)
    examples = NextClicks(log, settings.length)
    clicks = len(examples.newest(settings.length) if keyed_by == "id" else examples)
    rate = clicks / least_seconds(lambda: fit_sasrec(log, settings), 2)
    figure = f"{rate:,.0f} clicks a second: {6 * weights * rate / 1e9:.0f} GFLOP/s"
    return Row(f"One core: SASRec's training, keyed by {keyed_by}", figure)


def rows():
    log = Log.from_frames(*newspaper())
    log = log.select(log.first_reads())
    source, target = np.ones(2**25), np.ones(2**25)
    with one_thread():
        yield from map(product_row, (torch.float32, torch.bfloat16))
        rate = source.nbytes / least_seconds(lambda: np.copyto(target, source), 5)
        yield Row("One core: copying memory", f"{rate / 1e9:.0f} GB/s")
        yield from (training_row(log, keyed_by) for keyed_by in ("id", "content"))


if __name__ == "__main__":
    show(rows())
