"""Two pictures of a search: how it went, and which settings mattered."""

from pathlib import Path

import optuna
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from optuna.trial import FrozenTrial, TrialState

FEWEST_FOR_IMPORTANCE = 2


def draw_search(trials: list[FrozenTrial], objective: str, folder: Path) -> list[Path]:
    complete = [trial for trial in trials if trial.state == TrialState.COMPLETE]
    history, importance = (Figure(figsize=(7, 4), layout="constrained") for _ in range(2))
    _history(history.subplots(), trials, complete, objective)
    _importance(importance.subplots(), complete)
    folder.mkdir(parents=True, exist_ok=True)
    history.savefig(folder / "history.png")
    importance.savefig(folder / "importance.png")
    return [folder / "history.png", folder / "importance.png"]


def _history(axes: Axes, trials: list[FrozenTrial], complete: list[FrozenTrial], name: str) -> None:
    numbers, values = [trial.number for trial in complete], [t.values[0] for t in complete]
    best = [max(values[: place + 1]) for place in range(len(values))]
    axes.step(numbers, best, where="post", label="best so far")
    axes.plot(numbers, values, "o", label="finished")
    pruned = [t for t in trials if t.state == TrialState.PRUNED and t.intermediate_values]
    if pruned:
        reached = [list(trial.intermediate_values.values())[-1] for trial in pruned]
        axes.plot([trial.number for trial in pruned], reached, "x", label="pruned")
    axes.set(xlabel="trial (0 is the default)", ylabel=name)
    axes.locator_params(axis="x", integer=True)
    axes.legend()


def _importance(axes: Axes, complete: list[FrozenTrial]) -> None:
    # The default has distributions of its own where it lies outside the space.
    alike = [trial for trial in complete if trial.distributions == complete[-1].distributions]
    if len(alike) < FEWEST_FOR_IMPORTANCE:
        axes.set(title="Too few finished trials to tell which settings matter")
        return
    study = optuna.create_study(direction="maximize")
    study.add_trials(alike)
    importances = optuna.importance.get_param_importances(study)
    axes.barh(list(importances)[::-1], list(importances.values())[::-1])
    axes.set(xlabel="importance", title=f"Estimated from {len(alike)} trials")
