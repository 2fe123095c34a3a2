"""One thread for each job."""

import os
import sys

from threadpoolctl import threadpool_limits


def use_one_thread() -> None:
    """A second thread gains little, and changes the order of floating-point sums."""
    os.environ["OMP_NUM_THREADS"] = "1"  # for the libraries that are yet to be imported
    threadpool_limits(1)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)
