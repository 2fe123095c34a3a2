"""MLflow's UI in a browser, and MLflow and DVC as remote stores."""

import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from urllib.parse import urlsplit

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright
from projects import CITYDESK, call, citydesk

from citydesk import load


def answers(port):
    with suppress(httpx.HTTPError):
        return httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success


@pytest.mark.skipif(not shutil.which("chromium"), reason="Install chromium.")
@pytest.mark.slow
def test_the_ui_shows_the_experts_the_fusions_and_the_champion(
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
    address = re.search(r"http://\S+", ui.stdout.readline())[0]
    until(lambda: answers(free_port))
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-gpu", "--disable-quic"]
        )
        page = browser.new_page(viewport={"width": 1500, "height": 2000})
        page.route(lambda url: urlsplit(url).hostname != "127.0.0.1", lambda route: route.abort())
        page.goto(address)
        for name in ("sasrec_global", "sknn_local", "gated", "sasrec_mlp"):
            expect(page.get_by_role("link", name=name, exact=True).first).to_be_visible(
                timeout=60_000
            )
        page.screenshot(path=own_project.root / "runs.png")
        page.goto(f"http://127.0.0.1:{free_port}/#/models/citydesk")
        expect(page.get_by_role("row").filter(has_text="champion").first).to_contain_text(
            "Version 1", timeout=60_000
        )
        browser.close()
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
