"""An Optuna search that can be killed, resumed and extended, over any objective."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import optuna
from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend
from optuna.trial import FrozenTrial, TrialState

from citydesk.compute.parallel import run_jobs
from citydesk.compute.settings import ComputeSettings
from citydesk.hashing import digest
from citydesk.project.settings import TuningSettings
from citydesk.settings import Settings
from citydesk.tracking.records import Record
from citydesk.tuning.space import Point, Space
from citydesk.tuning.trials import best_by_step, best_by_trial, is_complete, score

# objective(shared, settings, report) -> a value to maximise. It calls report(step, value) after
# each step but the last, which raises to prune. A trial's score is the best of all these.
Objective = Callable[[Any, Any, Callable[[int, float], None]], float]
Trials = list[FrozenTrial]
FINISHED = (TrialState.COMPLETE, TrialState.PRUNED)
RANDOM_TRIALS = 2  # before the sampler learns from the results, so that a short search does too
STOP = "stop_after"  # the setting that ends a training at a step that was better than its last

optuna.logging.set_verbosity(optuna.logging.ERROR)


@dataclass(frozen=True)
class Search[Config: Settings]:
    name: str
    key: str
    best: Config
    trials: Trials  # the finished ones, the default's first

    @property
    def value(self) -> float:
        return max(map(score, self.trials))

    @property
    def value_of_default(self) -> float:
        return score(self.trials[0])

    @property
    def winner(self) -> int:
        """The best trial's number. Optuna counts from 0, and all that people read from 1."""
        return best_by_trial(self.trials).index(self.value) + 1

    @property
    def found(self) -> dict[str, Any]:
        """The searched settings of the best trial."""
        schedule = ["epochs", STOP] if getattr(self.best, STOP, None) else []
        return {name: getattr(self.best, name) for name in [*self.trials[0].params, *schedule]}

    def record(self, protocol: str) -> Record:
        return Record(
            f"search {self.name}",
            "search",
            params=self.found,
            metrics={"objective": self.value, "objective_of_default": self.value_of_default},
            curves={"best_objective": best_by_trial(self.trials)},
            tags={"protocol": protocol},
            children=[self._trial_record(number) for number in range(1, len(self.trials) + 1)],
        )

    def _trial_record(self, number: int) -> Record:
        trial = self.trials[number - 1]
        curve = [round(value, 5) for value in best_by_step(trial)]  # to fit a column
        return Record(
            f"trial {number}",
            "trial",
            params=trial.params,
            metrics={"objective": curve[-1]} if is_complete(trial) else {},
            curves={"best_objective": curve},
            tags={"state": trial.state.name.lower(), "search": self.name},
        )


def search[Config: Settings](
    objective: Objective,
    shared: Any,
    default: Config,
    *,
    name: str,
    key: str,
    tuning: TuningSettings,
    compute: ComputeSettings,
    seed: int,
    folder: Path,
    more: int = 0,
    timeout: float | None = None,
    also_try: Sequence[dict[str, Any]] = (),
) -> Search[Config]:
    """Go on until the study holds `tuning.trials` finished ones, or `more` than it held before.

    `key` names the data and the code. Trials run in rounds, each drawn from the results of the
    rounds before it, so the outcome depends on neither the cores nor the order of finishing.
    """
    space = Space.of(tuning.space, default)
    key = digest(name, key, str(seed), default.model_dump_json(), repr(space.distributions))
    storage = _open(folder / f"{key}.jsonl")
    study = optuna.create_study(
        storage=storage, study_name="search", direction="maximize", load_if_exists=True
    )
    initial = [space.point({}), *map(space.point, also_try)]
    goal = len(_finished(study)) + more if more else max(tuning.trials or 0, len(initial))
    deadline = time.monotonic() + (timeout or math.inf)
    while (done := len(_finished(study))) < goal:
        if done and time.monotonic() > deadline:
            break
        count = min(goal - done, tuning.jobs)
        round_ = _running(study) or _add_trials(study, space, initial, count, seed)
        if not round_:
            break  # every choice has been tried
        title = f"Tuning {name}, {done + len(round_)} of {goal}"
        earlier = [trial for trial in _finished(study) if trial.number < round_[0].number]
        jobs = [(objective, space.settings(each.params), earlier) for each in round_]
        save = partial(_save, storage, study, round_)
        run_jobs(_run_trial, shared, jobs, compute, title=title, on_result=save)
    # A longer search of the same study must not change what a shorter one returns.
    counted = [each for each in _finished(study) if each.number < goal or each.params in initial]
    best = max(counted, key=score)
    settings = space.settings(best.params)
    steps = [step for step, value in best.intermediate_values.items() if value == score(best)]
    if steps and hasattr(settings, STOP):
        settings = settings.model_copy(update={STOP: steps[0]})
    return Search(name, key, settings, counted)


def _open(journal: Path) -> JournalStorage:
    journal.parent.mkdir(parents=True, exist_ok=True)
    if journal.exists():  # a kill may have torn the last line
        with journal.open("r+b") as file:
            file.truncate(file.read().rfind(b"\n") + 1)
    # Only this process writes, under the project's lock. Optuna's own lock would outlive a kill.
    lock: Any = SimpleNamespace(acquire=lambda: True, release=lambda: None)
    return JournalStorage(JournalFileBackend(str(journal), lock))


def _finished(study: optuna.Study) -> Trials:
    return study.get_trials(deepcopy=False, states=FINISHED)


def _running(study: optuna.Study) -> Trials:
    """After a kill, these are taken up again with the settings that they had drawn."""
    return study.get_trials(deepcopy=False, states=[TrialState.RUNNING])


def _add_trials(
    study: optuna.Study, space: Space, initial: list[Point], count: int, seed: int
) -> Trials:
    """Add trials that nothing has tried yet. Each is one line of the journal, whole or absent."""
    for _ in range(count):
        tried = [trial.params for trial in study.trials]
        proposals = chain(initial, _proposals(study, space, seed))
        point = next((each for each in proposals if each not in tried and space.allows(each)), None)
        if point is None:
            break
        ranges = space.distributions_for(point)
        trial = optuna.create_trial(state=TrialState.RUNNING, params=point, distributions=ranges)
        study.add_trial(trial)
    return _running(study)


def _proposals(study: optuna.Study, space: Space, seed: int) -> Iterator[Point]:
    # The sampler's seed follows the trial's number: with one seed, a resumed search repeats itself.
    own_seed = int(digest(str(seed), str(len(study.trials))), 16) % 2**32
    tpe = optuna.samplers.TPESampler(n_startup_trials=RANDOM_TRIALS, seed=own_seed)
    for sampler, tries in ((tpe, 5), (optuna.samplers.RandomSampler(own_seed), 200)):
        scratch = optuna.create_study(direction="maximize", sampler=sampler)
        scratch.add_trials(t for t in _finished(study) if t.distributions == space.distributions)
        yield from (scratch.ask(space.distributions).params for _ in range(tries))


def _save(
    storage: JournalStorage, study: optuna.Study, round_: Trials, job: int, result: FrozenTrial
) -> None:
    number, study_id = round_[job].number, storage.get_study_id_from_name(study.study_name)
    trial_id = storage.get_trial_id_from_study_id_trial_number(study_id, number)
    for step, value in result.intermediate_values.items():
        storage.set_trial_intermediate_value(trial_id, step, value)
    if result.state != TrialState.PRUNED and math.isfinite(score(result)):
        study.tell(number, score(result))
    else:  # it was pruned, or its training diverged from the first step
        study.tell(number, state=TrialState.PRUNED)


def _run_trial(shared: Any, job: tuple[Objective, Settings, Trials]) -> FrozenTrial:
    """One trial. A worker cannot see the journal, so it prunes against a copy of the study."""
    objective, settings, earlier = job
    pruner = optuna.pruners.MedianPruner(n_startup_trials=2)
    study = optuna.create_study(direction="maximize", pruner=pruner)
    study.add_trials(earlier)

    def report(trial: optuna.Trial, step: int, value: float) -> None:
        trial.report(value, int(step))
        if earlier and trial.should_prune():
            raise optuna.TrialPruned

    study.optimize(lambda trial: objective(shared, settings, partial(report, trial)), n_trials=1)
    return study.trials[-1]
