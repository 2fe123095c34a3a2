"""Automatic runs and the registry."""

import json
import shutil
import sys
from contextlib import suppress
from datetime import datetime
from itertools import pairwise

import httpx
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from projects import citydesk

from citydesk import CitydeskError
from citydesk.cleanup import versions as cleanup
from citydesk.cleanup.references import checked_out, with_members
from citydesk.cleanup.versions import (
    FORMER_CHAMPIONS,
    needed_versions,
    project_id,
    remove_old_versions,
)
from citydesk.cli import main
from citydesk.hashing import digest
from citydesk.project.dvc_cache import DvcCache
from citydesk.project.params import Params
from citydesk.tracking.registry import Registry, Version


@settings(derandomize=True, max_examples=50)
@given(st.lists(st.integers(1, 40), min_size=1, max_size=20, unique=True))
def test_the_champion_and_the_way_back_stay_in_whatever_order_they_were_promoted(promoted):
    tags = {n: {"champion_since": ""} for n in promoted}
    for former, number in pairwise(promoted):
        tags[number]["replaced"] = str(former)
    versions = [
        Version(
            str(n), datetime(2026, 1, 1), ["champion"] * (n == promoted[-1]), tags.get(n, {}), ""
        )
        for n in range(1, 41)
    ]
    needed = needed_versions(versions)
    assert needed >= set(map(str, promoted[-FORMER_CHAMPIONS - 1 :]))
    assert len(needed) <= 2 * (FORMER_CHAMPIONS + 1) + cleanup.NEWEST_VERSIONS


@pytest.fixture
def short_memory(monkeypatch):
    monkeypatch.setattr(cleanup, "NEWEST_VERSIONS", 1)
    monkeypatch.setattr(cleanup, "FORMER_CHAMPIONS", 1)


@pytest.fixture(params=["mlruns", "server"])
def registry(request, own_project, tmp_path, free_port, start, until, monkeypatch):
    def answers():
        with suppress(httpx.HTTPError):
            return httpx.get(f"{uri}/health", trust_env=False).is_success

    shutil.rmtree(own_project.mlruns)
    monkeypatch.setattr("mlflow.tracking._tracking_service.utils._tracking_uri", None)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "")
    if request.param == "server":
        uri = f"http://127.0.0.1:{free_port}"
        monkeypatch.setenv("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")
        options = ["--host", "127.0.0.1", "--port", free_port, "--workers", "1"]
        start([sys.executable, "-m", "mlflow", "server", *options], cwd=tmp_path)
        until(answers)
        monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    return Registry.of(own_project, Params().tracking)


@pytest.mark.slow
def test_old_automatic_versions_lose_their_files_and_keep_their_figures(
    own_project, registry, tmp_path, short_memory
):
    def add(name, owner):
        (bundle := tmp_path / name).mkdir()
        (bundle / "name").write_text(name)
        run = client.create_run(parent.info.experiment_id).info.run_id
        return registry.add(
            bundle, run, {"fusion": "gated"} | ({"automatic": owner} if owner else {})
        )

    def files():
        return {file.path for file in client.list_artifacts(parent.info.run_id)}

    citydesk("run", "--automatic", cwd=own_project.root)
    client, ours = registry.store.client, project_id(own_project)
    parent = client.get_run(json.loads(own_project.registration.read_text())["run_id"])
    assert parent.data.tags["automatic"] == ours and "report.html" in files()
    manual, foreign, aliased, copied = add("a", ""), add("b", "x"), add("c", ours), add("d", ours)
    registry.set_alias("paper", aliased)
    client.copy_model_version(f"models:/citydesk/{copied}", "production")
    for name in ("former", "champion"):
        registry.promote(add(name, ours), "")

    named = with_members(DvcCache.of(own_project), checked_out(own_project))
    assert remove_old_versions(registry, ours, named) == []
    assert remove_old_versions(registry, ours, set(), in_use={"1", "2"}) == []
    before = len(list(tmp_path.rglob("MLmodel")))
    assert remove_old_versions(registry, ours, set()) == ["1", "2"]
    assert len(list(tmp_path.rglob("MLmodel"))) == before - 2
    assert files() == {f"{n}{p}.csv" for n in ("leaderboard", "slices") for p in ("", "-page-load")}
    assert client.get_run(parent.info.run_id).data.metrics == parent.data.metrics != {}
    for number in (manual, foreign, aliased, copied, registry.predecessor()):
        with registry.bundle(number) as folder:
            assert (folder / "name").exists()

    registry.roll_back(registry.predecessor())
    for command in (["rollback"], ["promote", "2"]):
        result = CliRunner().invoke(main, ["models", *command])
        assert (result.exit_code, "were removed" in result.output) == (1, True)
    assert "(files removed)" in CliRunner().invoke(main, ["models"]).output
    with pytest.raises(CitydeskError, match="files of version 1 were removed"):
        registry.set_alias("old", "1")
    again = registry.add(own_project.bundles / "best", parent.info.run_id, {"fusion": "gated"})
    with registry.bundle(again) as folder:
        assert digest(folder) == digest(own_project.bundles / "best")

    # MLflow has an expert's leading figures, and the leaderboard has them all.
    (expert,) = client.search_runs([parent.info.experiment_id], "run_name = 'sknn_global'")
    board = pd.read_csv(own_project.leaderboard).set_index(["window", "model"])
    assert "test_hr_at_50" not in expert.data.metrics
    assert expert.data.metrics["test_hr_at_10"] == board["hr_at_10"]["test", "sknn_global"]
