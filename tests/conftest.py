import os
from pathlib import Path

import pytest
from filelock import FileLock
from projects import TINY, citydesk, copy_project, settings
from real_wordpress import WordPress, is_installed
from web_site import WebSite

from citydesk.environment import quieten
from citydesk.project.folder import Project

# The tests run side by side, and none may touch a developer's own servers.
os.environ.setdefault("OMP_NUM_THREADS", "1")
for variable in ("MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI", "CITYDESK_STORE"):
    os.environ.pop(variable, None)
quieten()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI provides all that a test needs, but for the real data, which only some machines have."""
    report = yield
    if report.skipped and os.environ.get("CI") and "CITYDESK_DATA" not in str(report.longrepr):
        report.outcome, report.longrepr = "failed", f"CI may skip no test: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("CITYDESK_DATA"):
        pytest.skip("Set CITYDESK_DATA to the folder with the real data.")
    return Path(os.environ["CITYDESK_DATA"])


@pytest.fixture(scope="session")
def trained_project(tmp_path_factory):
    """The folder of a tiny project after one run. It is shared: change only a `copy_project`.

    Beside it lie that run's stdout.txt and stderr.txt, and network.txt with what it tried to reach.
    """
    shared = tmp_path_factory.getbasetemp()
    folder = (shared.parent if "PYTEST_XDIST_WORKER" in os.environ else shared) / "trained"
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            folder.mkdir()
            (folder / "network.txt").touch()
            paths = [str(Path(__file__).with_name("offline")), os.environ.get("PYTHONPATH")]
            watched = {
                "PYTHONPATH": os.pathsep.join(filter(None, paths)),
                "NETWORK_LOG": str(folder / "network.txt"),
            }
            citydesk("init", "newsroom", *settings(*TINY), cwd=folder, **watched)
            result = citydesk("run", cwd=folder / "newsroom", **watched)
            (folder / "stderr.txt").write_text(result.stderr)
            (folder / "stdout.txt").write_text(result.stdout)
    assert (folder / "stdout.txt").exists(), "The shared run failed: see the first error."
    return folder / "newsroom"


@pytest.fixture
def own_project(trained_project, tmp_path, monkeypatch):
    """A copy of the trained project to change, as the current folder."""
    folder = copy_project(trained_project, tmp_path / "our newsroom ø")
    monkeypatch.chdir(folder)
    return Project(folder)


@pytest.fixture(scope="session")
def wordpress_server():
    if not is_installed():
        pytest.skip("WordPress is not installed. .ci/wordpress installs it.")
    with WordPress.started() as server:
        yield server


@pytest.fixture
def real_wordpress(wordpress_server):
    """A real WordPress on loopback, with no posts."""
    wordpress_server.reset()
    return wordpress_server


@pytest.fixture
def web_site():
    with WebSite() as site:
        yield site
