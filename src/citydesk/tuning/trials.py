"""How trials are compared: each by its best step, whether it finished or was pruned."""

import math
from itertools import accumulate

from optuna.trial import FrozenTrial, TrialState


def is_complete(trial: FrozenTrial) -> bool:
    return trial.state == TrialState.COMPLETE


def best_by_step(trial: FrozenTrial) -> list[float]:
    """The best value so far. A trial's last step is never reported, and its result stands in."""
    values = [*trial.intermediate_values.values(), *(trial.values if is_complete(trial) else ())]
    return list(accumulate(filter(math.isfinite, values), max))


def score(trial: FrozenTrial) -> float:
    return max(best_by_step(trial), default=-math.inf)


def best_by_trial(trials: list[FrozenTrial]) -> list[float]:
    return list(accumulate(map(score, trials), max))
