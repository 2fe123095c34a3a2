"""Stages that are forked from one process behave as those that start by themselves."""

import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from citydesk.pipelines.fork_client import ADDRESS
from citydesk.pipelines.fork_server import fork_server

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux forks.")
FINGERPRINT = [sys.executable, "-m", "citydesk.pipelines.fingerprint"]


def fingerprint(folder, variables):
    """Its exit status, its last words, and whether it imported the stage itself."""
    environment = os.environ | variables | {"PYTHONPROFILEIMPORTTIME": "1"}
    done = subprocess.run(FINGERPRINT, cwd=folder, env=environment, capture_output=True, text=True)
    errors = [line for line in done.stderr.splitlines() if not line.startswith("import time")]
    return done.returncode, errors, "citydesk.project.params" in done.stderr


def test_a_stage_fails_alike_with_a_server_and_once_that_has_gone(tmp_path):
    before = psutil.Process().children()
    with fork_server() as variables:
        status, errors, imported = fingerprint(tmp_path, variables)
        assert Path(variables[ADDRESS]).parent.stat().st_mode & 0o077 == 0
    assert (status, imported) == (1, False)
    assert errors[0].startswith(f"Error: {tmp_path} is not inside a citydesk project")
    assert set(psutil.Process().children()) <= set(before)
    assert fingerprint(tmp_path, variables) == (status, errors, True)


def test_a_temporary_folder_that_can_hold_no_socket_is_no_obstacle(tmp_path, monkeypatch):
    (long := tmp_path / ("long" * 30)).mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(long))
    with fork_server() as variables:
        assert variables == {ADDRESS: ""}
