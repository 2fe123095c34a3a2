"""MLflow's UI in a browser, and MLflow and DVC as remote stores."""

import json
import os
import re
import signal
import subprocess
import sys
from contextlib import suppress

import httpx
import pytest
from browser.browsers import CHROMIUM_OPTIONS, program
from playwright.sync_api import expect, sync_playwright
from projects import CITYDESK, call, citydesk

from citydesk import load


def answers(port):
    with suppress(httpx.HTTPError):
        return httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success


def expect_in_sight(page, columns):
    for name in columns:
        header = page.get_by_role("columnheader").filter(has=page.get_by_text(name, exact=True))
        expect(header.first).to_be_in_viewport(ratio=1, timeout=60_000)


def open_and_come_back(page, run):
    page.get_by_role("link", name=run, exact=True).click()
    expect(page.get_by_role("tab", name="Artifacts")).to_be_visible(timeout=60_000)
    page.go_back()


@pytest.mark.slow
def test_the_ui_keeps_the_scores_in_sight_and_shows_the_trials_and_the_champion(
    own_project, free_port, start, until, gone
):
    ui = start(
        [*CITYDESK, "ui", "--port", free_port],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    leaderboard, trials = (re.search(r"http://\S+", ui.stdout.readline())[0] for _ in range(2))
    until(lambda: answers(free_port))
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=program("chromium"), args=CHROMIUM_OPTIONS
        )
        page = browser.new_page(viewport={"width": 1280, "height": 800})
        page.goto(leaderboard)
        scores = "validation_mrr_at_10", "test_mrr_at_10", "test_mrr_ratio", "test_hr_at_10"
        expect_in_sight(page, scores)
        for name in ("gated", "sasrec_global", "sasrec_mlp", "trending"):
            expect(page.get_by_role("link", name=name, exact=True).first).to_be_visible()
        expect(page.get_by_role("link", name="pipeline")).to_have_count(0)
        open_and_come_back(page, "trending")
        expect_in_sight(page, scores)

        page.get_by_role("button", name="Views").click()
        page.get_by_text("Trials", exact=True).click()
        expect_in_sight(page, ["objective", "state"])
        open_and_come_back(page, "trial 1")
        expect_in_sight(page, ["objective", "state"])
        page.goto(trials)
        expect_in_sight(page, ["objective", "learning_rate"])

        page.goto(f"http://127.0.0.1:{free_port}/#/models/citydesk")
        expect(page.get_by_role("row").filter(has_text="champion").first).to_contain_text(
            "Version 1", timeout=60_000
        )
        browser.close()
    with httpx.Client(base_url=f"http://127.0.0.1:{free_port}", trust_env=False) as server:
        run_id = json.loads(own_project.registration.read_text())["run_id"]
        file = server.get("/get-artifact", params={"run_id": run_id, "path": "leaderboard.csv"})
        assert file.content == own_project.leaderboard.read_bytes()
        assert server.get("/leaderboard", headers={"Host": "news.example"}).status_code == 403
    assert (
        "Use --port"
        in citydesk("ui", "--port", free_port, cwd=own_project.root, check=False).stderr
    )
    family = [ui, *ui.children(recursive=True)]
    os.killpg(ui.pid, signal.SIGINT)
    assert "Traceback" not in ui.communicate(timeout=60)[0]
    until(lambda: gone(family), seconds=60)


@pytest.mark.slow
def test_a_server_holds_the_runs_and_anyone_can_load_and_roll_back(
    own_project, tmp_path, free_port, start, until, monkeypatch
):
    uri, elsewhere = f"http://127.0.0.1:{free_port}", tmp_path / "elsewhere"
    elsewhere.mkdir()
    (tmp_path / "server").mkdir()
    monkeypatch.setenv("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")
    options = ["--host", "127.0.0.1", "--port", free_port, "--workers", "1"]
    start([sys.executable, "-m", "mlflow", "server", *options], cwd=tmp_path / "server")
    until(lambda: answers(free_port))
    expected = load(own_project.bundles / "best").recommend(among=["a170", "a171"])

    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    said = citydesk("run", cwd=own_project.root).stdout
    assert "is the new champion" in said and "== experts" not in said
    monkeypatch.chdir(elsewhere)
    assert load().recommend(among=["a170", "a171"]).equals(expected)
    citydesk("models", "promote", "paper", cwd=elsewhere)
    assert load().about.fusion != "gated"
    assert "Version 1 is the champion again" in citydesk("models", "rollback", cwd=elsewhere).stdout
    assert "A rollback holds" in citydesk("run", cwd=own_project.root).stdout
    assert list(elsewhere.iterdir()) == []


@pytest.mark.slow
def test_a_clone_pulls_from_a_dvc_remote_and_trains_nothing(own_project, tmp_path):
    dvc, author = (
        [sys.executable, "-m", "dvc"],
        ["-c", "user.name=T", "-c", "user.email=t@localhost"],
    )
    call([*dvc, "remote", "add", "--default", "shelf", tmp_path / "remote"], own_project.root)
    call([*dvc, "push"], own_project.root)
    call(["git", "add", "."], own_project.root)
    call(["git", *author, "commit", "-m", "Keep the first run"], own_project.root)
    call(["git", "clone", own_project.root, "clone"], tmp_path)
    call([*dvc, "pull", "dvc.yaml"], tmp_path / "clone")
    said = citydesk("run", cwd=tmp_path / "clone").stdout
    assert "is the new champion" in said and "== experts" not in said
