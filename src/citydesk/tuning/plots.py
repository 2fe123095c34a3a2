"""Two pictures of a search: how it went, and which settings mattered."""

from pathlib import Path

import optuna
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from optuna.trial import FrozenTrial

from citydesk.tuning.trials import best_by_trial, is_complete, score

FEWEST_FOR_IMPORTANCE = 2


def draw_search(trials: list[FrozenTrial], objective: str, folder: Path) -> list[Path]:
    history, importance = (Figure(figsize=(7, 4), layout="constrained") for _ in range(2))
    draw_history(history.subplots(), trials, objective)
    _importance(importance.subplots(), list(filter(is_complete, trials)))
    folder.mkdir(parents=True, exist_ok=True)
    history.savefig(folder / "history.png")
    importance.savefig(folder / "importance.png")
    return [folder / "history.png", folder / "importance.png"]


def draw_history(axes: Axes, trials: list[FrozenTrial], objective: str) -> None:
    numbered = dict(enumerate(trials, start=1))
    axes.step(list(numbered), best_by_trial(trials), where="post", label="best so far")
    for label, marker, complete in (("finished", "o", True), ("pruned", "x", False)):
        if own := {n: score(t) for n, t in numbered.items() if is_complete(t) == complete}:
            axes.plot(list(own), list(own.values()), marker, label=label)
    axes.set(xlabel="trial (1 is the default)", ylabel=objective)
    axes.locator_params(axis="x", integer=True, min_n_ticks=1)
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
