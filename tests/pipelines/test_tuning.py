import json
import os
import signal
import sys
import time
from collections import Counter
from multiprocessing import get_context

import pytest
from matplotlib.figure import Figure
from optuna.trial import TrialState

from citydesk import CitydeskError
from citydesk.compute.settings import ComputeSettings
from citydesk.experts.settings import SASRecSettings
from citydesk.fusion.settings import GatedSettings
from citydesk.pipelines.tune import describe, with_changes
from citydesk.project.params import Params, override
from citydesk.project.settings import TuningSettings
from citydesk.tuning.plots import draw_history, draw_search
from citydesk.tuning.search import search

SPACE = {"dropout": {"low": 0.2, "high": 0.8}, "blocks": [1, 2]}
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="The objective is forked.")


def objective(diary, settings, report):
    """Best at dropout 0.5. Notes each start, and hangs at the start that `hang` names."""
    with diary.open("a") as file:
        print(json.dumps([settings.dropout, settings.blocks]), file=file)
    hang = diary.with_name("hang")
    if hang.exists() and json.loads(hang.read_text()) == [settings.dropout, settings.blocks]:
        time.sleep(600)
    value = 1 - abs(settings.dropout - 0.5)
    for step in range(3):
        report(step, value - 0.1)
    return value


def run(folder, space=SPACE, default=None, workers=2, key="data", trials=10, **options):
    folder.mkdir(exist_ok=True)
    return search(
        objective,
        folder / "diary",
        default or SASRecSettings(),
        name="test",
        key=key,
        tuning=TuningSettings(space=space, trials=trials),
        compute=ComputeSettings(workers=workers),
        seed=0,
        folder=folder,
        **options,
    )


def points(result):
    return [(trial.params["dropout"], trial.params["blocks"]) for trial in result.trials]


def starts(folder):
    lines = (folder / "diary").read_text().splitlines() if (folder / "diary").exists() else []
    return Counter(tuple(json.loads(line)) for line in lines)


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return run(tmp_path_factory.mktemp("search"))


def test_it_starts_from_the_default_prunes_and_finds_the_planted_best(whole):
    assert points(whole)[0] == (0.1, 2)  # which lies outside the space
    assert whole.best.dropout == pytest.approx(0.5, abs=0.08)
    assert whole.value > whole.value_of_default
    assert TrialState.PRUNED in {trial.state for trial in whole.trials}
    assert len(set(points(whole))) == len(whole.record("live").children) == 10


def test_the_number_of_cores_changes_nothing(whole, tmp_path):
    assert points(run(tmp_path, workers=1)) == points(whole)


def test_a_default_that_nothing_beats_is_kept(tmp_path):
    default = SASRecSettings(dropout=0.5)
    assert run(tmp_path, default=default, trials=4).best == default


def test_a_killed_search_repeats_no_trial_and_loses_none(whole, tmp_path, until):
    interrupted, partner = points(whole)[4:6]
    (tmp_path / "hang").write_text(json.dumps(interrupted))
    driver = get_context("fork").Process(target=run, args=(tmp_path,))
    driver.start()

    def finished():
        lines = [line for file in tmp_path.glob("*.jsonl") for line in file.read_text().split("\n")]
        return sum('"op_code":6' in line for line in lines)

    try:
        until(lambda: finished() == 5 and interrupted in starts(tmp_path))
    finally:
        os.kill(driver.pid, signal.SIGKILL)
        driver.join()
    (tmp_path / "hang").unlink()
    with next(tmp_path.glob("*.jsonl")).open("a") as journal:
        journal.write('{"op_code":6,"wor')  # as if the kill had torn a line

    resumed = run(tmp_path)
    assert points(resumed) == points(whole)
    assert starts(tmp_path) == Counter(points(whole)) + Counter([interrupted])
    assert starts(tmp_path)[partner] == 1


def test_a_longer_search_shares_the_study_and_leaves_the_shorter_one_as_it_was(tmp_path):
    short = run(tmp_path, trials=2)
    longer = run(tmp_path, more=6)
    assert (len(longer.trials), max(starts(tmp_path).values())) == (8, 1)
    assert longer.value > short.value
    assert run(tmp_path, trials=2).best == short.best
    assert run(tmp_path, trials=2, also_try=[longer.found]).best == longer.best
    assert run(tmp_path, trials=2, also_try=[longer.found], key="newer data").best == longer.best


def fades_after_its_second_epoch(_, settings, report):
    for epoch, value in enumerate((0.2, 0.5, 0.4), 1):
        report(epoch, value)
    return 0.5


def test_a_trial_that_was_better_earlier_is_kept_at_that_epoch(tmp_path):
    options = {"tuning": TuningSettings(space=SPACE, trials=1), "compute": ComputeSettings()}
    options |= {"name": "test", "key": "", "seed": 0, "folder": tmp_path}
    result = search(fades_after_its_second_epoch, None, SASRecSettings(epochs=4), **options)
    assert result.best == SASRecSettings(epochs=4, stop_after=2)
    for epochs, stop_after in ((4, 2), (6, None)):
        params = override(Params(), ["tuning.space={}", f"experts.sasrec.epochs={epochs}"])
        assert with_changes(params, result.found).stop_after == stop_after


def by_dropout(curves, settings, report):
    """Returns its last step, not its best."""
    *earlier, last = curves[settings.dropout]
    for epoch, value in enumerate(earlier, 1):
        report(epoch, value)
    return last


@pytest.fixture(scope="module")
def uneven(tmp_path_factory):
    """Two trials fade, one is pruned above where those end, and the winner peaks at its end."""
    curves = {0.1: (0.5, 0.6, 0.1), 0.2: (0.5, 0.7, 0.2), 0.3: (0.5, 0.4, 0.9), 0.4: (0.55, 0.8)}
    return search(
        by_dropout,
        curves,
        SASRecSettings(dropout=0.1),
        name="test",
        key="",
        tuning=TuningSettings(space={"dropout": list(curves)}, trials=4, jobs=1),
        compute=ComputeSettings(workers=1),
        seed=0,
        folder=tmp_path_factory.mktemp("uneven"),
        also_try=[{"dropout": dropout} for dropout in curves],
    )


def test_every_trial_is_scored_by_its_best_step_and_counted_from_one(uneven):
    record = uneven.record("live")
    assert [(t.name, t.tags["state"], t.metrics, t.curves) for t in record.children] == [
        ("trial 1", "complete", {"objective": 0.6}, {"best_objective": [0.5, 0.6, 0.6]}),
        ("trial 2", "complete", {"objective": 0.7}, {"best_objective": [0.5, 0.7, 0.7]}),
        ("trial 3", "pruned", {}, {"best_objective": [0.5, 0.5]}),
        ("trial 4", "complete", {"objective": 0.8}, {"best_objective": [0.55, 0.8]}),
    ]
    assert record.curves == {"best_objective": [0.6, 0.7, 0.7, 0.8]}
    assert "is trial 4, with NDCG@10 0.8000. Trial 1, the default, has 0.6000" in describe(uneven)


def test_the_picture_has_the_same_numbers_and_scores(uneven):
    draw_history(axes := Figure().subplots(), uneven.trials, "NDCG@10")
    assert {line.get_label(): line.get_xydata().tolist() for line in axes.lines} == {
        "best so far": [[1, 0.6], [2, 0.7], [3, 0.7], [4, 0.8]],
        "finished": [[1, 0.6], [2, 0.7], [4, 0.8]],
        "pruned": [[3, 0.5]],
    }


def test_the_space_is_split_by_model_however_it_is_written():
    params = override(Params(), ["tuning.space.gated.width=[8]", "tuning.space.blocks=[3]"])
    gated, sasrec = params.tuning.of_gated().space, params.tuning.of_sasrec(1).space
    assert (gated["width"], sasrec["blocks"]) == ([8], [3])
    assert set(gated) < set(GatedSettings.model_fields)
    assert set(sasrec) < set(SASRecSettings.model_fields)


def test_a_timeout_stops_after_the_round_under_way(tmp_path):
    assert len(run(tmp_path, more=1000, timeout=1e-6).trials) == 2


def test_a_small_space_is_tried_once_without_settings_that_do_not_go_together(tmp_path):
    result = run(tmp_path, space={"attention_heads": [1, 2, 3]})
    assert [trial.params["attention_heads"] for trial in result.trials] == [1, 2]


@pytest.mark.parametrize(
    ("space", "said"),
    [({"dropuot": [0.1]}, "'dropuot', which is no setting"), ({"dropout": [2]}, "allows 2")],
)
def test_a_wrong_space_is_refused_before_any_trial(tmp_path, space, said):
    with pytest.raises(CitydeskError, match=said):
        run(tmp_path, space=space)
    assert not starts(tmp_path)


@pytest.mark.parametrize("count", [1, 3, 10])
def test_a_search_of_any_length_has_its_pictures(whole, tmp_path, count):
    plots = draw_search(whole.trials[:count], "NDCG@10", tmp_path)
    assert [plot.read_bytes()[1:4] for plot in plots] == [b"PNG", b"PNG"]
