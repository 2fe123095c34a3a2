import pytest
from click.testing import CliRunner

from citydesk.cli import main
from citydesk.project.folder import Project
from citydesk.project.params import Params
from citydesk.report.data import ReportData
from citydesk.tracking.registry import Registry


@pytest.fixture(scope="session")
def data(trained_project):
    project = Project(trained_project)
    return ReportData.read(project, Registry.of(project, Params().tracking))


@pytest.fixture
def registry(own_project):
    return Registry.of(own_project, Params().tracking)


@pytest.fixture
def report(own_project):
    """Run `citydesk report` in the copy, and return the page."""

    def write():
        result = CliRunner().invoke(main, ["report"], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return own_project.report.read_text("utf-8")

    return write
