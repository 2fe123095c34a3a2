"""`fit`, `save` and `evaluate`, on a log in which each story has one that follows it."""

import asyncio
import os
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import psutil
import pytest
import torch
from core.world import START, untrained
from projects import call, settings
from projects import citydesk as command

import citydesk
from citydesk import CitydeskError
from citydesk.experts.trending import Trending
from citydesk.notebook.settings import params_of
from citydesk.project.params import OVERRIDES, Params, override

STORIES = 30
QUICK = {
    "seed": 3,
    "tuning.trials": 0,
    "segments.categories": 0,
    "experts.sasrec.dimension": 16,
    "experts.sasrec.length": 5,
    "fusion.gated.epochs": 6,
    "fusion.mlp.epochs": 1,
}
ARTICLES = pd.DataFrame({"item_id": range(STORIES), "section": ["News", "Sport"] * (STORIES // 2)})


def follows(story):
    return (story + 7) % STORIES


def planted_log(days, first_day=0):
    """Each of 150 readers a day starts anywhere, and reads the three stories that follow."""
    random, rows = np.random.default_rng(first_day), []
    for reader in range(150 * first_day, 150 * (first_day + days)):
        story, time = random.integers(STORIES), START + pd.Timedelta(days=reader / 150)
        for step in range(4):
            rows.append((reader, story, time + pd.Timedelta(minutes=2 * step)))
            story = follows(story)
    clicks = pd.DataFrame(rows, columns=["user_id", "item_id", "datetime"])
    return clicks.assign(datetime=clicks["datetime"].dt.round("s")).sample(frac=1, random_state=0)


def test_settings_are_nested_or_dotted_and_mean_what_they_mean_on_the_command_line():
    expected = override(Params(), ["fusion.gated.epochs=5", "fusion.candidates=90"])
    for given in (
        {"fusion": {"gated": {"epochs": 5}, "candidates": 90}},
        {"fusion.gated.epochs": np.int64(5), "fusion": {"candidates": 90}},
        {"fusion": {"gated.epochs": 5, "candidates": 90}},
    ):
        assert params_of(given) == expected
    own = params_of({"labels.editors": {"tags": {"St. Olav": "local"}}, "data.columns.time": "a.b"})
    assert (own.labels.editors.tags, own.data.columns) == ({"St. Olav": "local"}, {"time": "a.b"})


@pytest.mark.parametrize(
    ("clicks", "given", "message"),
    [
        (ARTICLES, {"fusion": {"gated": {"epoch": 5}}}, "'fusion.gated.epoch' is not.*'epochs'"),
        (ARTICLES, {"fusoin.candidates": 5}, "'fusoin.candidates' is not a setting"),
        (ARTICLES, {"seed": -1}, "'seed' is -1"),
        (ARTICLES, {"data.clicks": "clicks.csv"}, "as arguments"),
        ("nowhere.csv", {}, "nowhere.csv does not exist"),
        (ARTICLES[:0], {}, "no clicks"),
        (7, {}, "no table"),
    ],
)
def test_bad_arguments_are_refused_before_any_work(clicks, given, message):
    with pytest.raises(CitydeskError, match=message):
        citydesk.fit(clicks, **given)


def test_a_model_that_was_not_fitted_has_no_leaderboard():
    with pytest.raises(CitydeskError, match=r"evaluate\(model, clicks\)"):
        citydesk.evaluate(untrained(Trending(60)))


def test_importing_citydesk_imports_no_library(tmp_path):
    code = "import sys, citydesk; assert 'fit' in dir(citydesk) and 'numpy' not in sys.modules"
    call([sys.executable, "-c", code], tmp_path)


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    """Fitted in a thread's running loop, with torch's threads in use, inside a broken project."""
    folder, scratch = tmp_path_factory.mktemp("project"), tmp_path_factory.mktemp("scratch")
    files = {"dvc.yaml": "citydesk.pipelines", "params.yaml": "seed: [", "own_experts.py": "exit()"}
    for name, text in files.items():
        (folder / name).write_text(text)
    clicks, threads = planted_log(5), torch.get_num_threads()

    def surroundings():
        process = os.getcwd(), dict(os.environ), signal.getsignal(signal.SIGINT)  # noqa: PTH109
        children = {child.pid for child in psutil.Process().children()}
        return process, children, sorted([*folder.iterdir(), *scratch.iterdir()])

    async def cell():
        torch.set_num_threads(2)
        torch.ones(2**20).exp().sum()
        model = citydesk.fit(clicks, ARTICLES, **QUICK)
        assert torch.get_num_threads() == 2
        return model

    with pytest.MonkeyPatch.context() as patch, ThreadPoolExecutor(1) as pool:
        patch.chdir(folder)
        patch.setenv(OVERRIDES, '["nothing=1"]')
        patch.setattr(tempfile, "tempdir", str(scratch))
        before = surroundings()
        model = pool.submit(asyncio.run, cell()).result()
        with pytest.raises(CitydeskError, match=r"^clicks has no column for time"):
            citydesk.fit(clicks.drop(columns="datetime"))
        assert surroundings() == before
    torch.set_num_threads(threads)
    pd.testing.assert_frame_equal(clicks, planted_log(5))
    return model


@pytest.mark.slow
def test_the_model_knows_its_readers_and_what_follows_what(fitted):
    last = planted_log(5).sort_values("datetime").groupby("user_id")["item_id"].last()[-20:]
    first = fitted.recommend_many(last.index.tolist(), k=1)["article_id"].astype(int)
    assert first.tolist() == follows(last).tolist()
    assert "3,000 clicks by 750 readers" in fitted.summary
    board = citydesk.evaluate(fitted).query("window == 'test'")
    assert board.loc[board["model"] == fitted.about.fusion, "mrr_ratio"].max() > 2


@pytest.mark.slow
def test_a_saved_model_gives_the_same_lists_once_it_has_seen_the_log(fitted, tmp_path):
    fitted.save(tmp_path / "model")
    loaded = citydesk.load(tmp_path / "model")
    assert loaded.reader_ids == []
    loaded.observe(planted_log(5))
    readers = fitted.reader_ids[::50]
    pd.testing.assert_frame_equal(loaded.recommend_many(readers), fitted.recommend_many(readers))


@pytest.mark.slow
def test_a_model_is_scored_on_the_clicks_after_its_log(fitted, tmp_path):
    fitted.save(tmp_path / "model")
    loaded, later = citydesk.load(tmp_path / "model"), planted_log(1, first_day=6)
    before = fitted.recommend(7)
    board = citydesk.evaluate(fitted, later, ARTICLES[:3])  # the model knows the others
    assert board["questions"].max() == 150 * 3
    assert board["model"][0] == fitted.about.fusion and board["mrr_ratio"][0] > 2
    pd.testing.assert_frame_equal(fitted.recommend(7), before)

    pd.concat([later, planted_log(5)]).to_csv(tmp_path / "all.csv")
    pd.testing.assert_frame_equal(citydesk.evaluate(loaded, tmp_path / "all.csv"), board)
    with pytest.raises(CitydeskError, match="No click is later"):
        citydesk.evaluate(fitted, planted_log(5))


@pytest.mark.slow
def test_a_run_on_the_same_files_gives_the_same_model(fitted, tmp_path):
    planted_log(5).to_csv(tmp_path / "clicks.csv", index=False)
    ARTICLES.to_csv(tmp_path / "articles.csv", index=False)
    chosen = settings(*(f"{key}={value}" for key, value in QUICK.items()))
    files = "--clicks", "clicks.csv", "--articles", "articles.csv"
    command("init", "project", *files, *chosen, cwd=tmp_path)
    command("run", cwd=(project := tmp_path / "project"))
    assert citydesk.load(project / "artifacts/bundles/best").checksum == fitted.checksum
    board = pd.read_csv(project / "reports/leaderboard.csv")
    pd.testing.assert_frame_equal(citydesk.evaluate(fitted), board)


@pytest.mark.slow
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_script_that_is_ended_leaves_no_copy_of_the_log(ending, tmp_path):
    planted_log(5).to_csv(tmp_path / "clicks.csv")
    (scratch := tmp_path / "scratch").mkdir()
    with psutil.Popen(
        [sys.executable, "-c", "import citydesk; citydesk.fit('click*.csv')"],
        cwd=tmp_path,
        env=os.environ | {"TMPDIR": str(scratch)},
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as script:
        assert any("label" in line for line in script.stderr)
        (stages,) = script.children()
        script.send_signal(ending)
        script.communicate()
    while stages.is_running() and list(scratch.glob("citydesk-*")):
        psutil.wait_procs([stages], timeout=0.1)
    assert not list(scratch.glob("citydesk-*"))
