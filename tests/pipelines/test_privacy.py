"""Only the project's owner can read who read what."""

import errno
import os
import stat
import sys

import pytest
from click.testing import CliRunner
from projects import call, citydesk
from released.archives import unpack_project

from citydesk.cli import main
from citydesk.project.dvc_cache import DvcCache
from citydesk.project.folder import Project
from citydesk.project.privacy import restrict_access


def open_files(root):
    """Those that another user can reach and read."""

    def allows(path, permissions):
        return path.stat().st_mode & permissions

    return [
        file
        for file in root.rglob("*")
        if file.is_file()
        and allows(file, stat.S_IRGRP | stat.S_IROTH)
        and all(
            allows(root / up, stat.S_IXGRP | stat.S_IXOTH) for up in file.relative_to(root).parents
        )
    ]


def names_a_reader(file):
    content = file.read_bytes()
    return b"reader-" in content or (content.startswith(b"PAR1") and b"reader_id" in content)


def test_a_run_leaves_no_reader_id_in_the_open_or_in_what_it_prints(trained_project):
    assert names_a_reader(Project(trained_project).clicks)
    assert not list(filter(names_a_reader, open_files(trained_project.parent)))
    assert not names_a_reader(Project(trained_project).sample)


def test_another_user_is_not_told_that_nothing_is_held(tmp_path, monkeypatch):
    def closed(path, **options):  # real permissions would not stop root
        if f"{os.sep}.citydesk{os.sep}" in str(path):
            raise PermissionError(errno.EACCES, "Permission denied", str(path))
        return usual(path, **options)

    usual = os.stat
    CliRunner().invoke(main, ["init", str(tmp_path)])
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "stat", closed)
    result = CliRunner().invoke(main, ["readers", "show", "r7"])
    assert result.exit_code == 1 and "Run this as the user who owns it" in result.output


@pytest.mark.slow
def test_plain_dvc_closes_the_files_of_a_released_project(tmp_path):
    root = unpack_project(tmp_path)
    (root / "run.log").write_text("Reader reader-7 last read:")
    assert len(list(filter(names_a_reader, open_files(root)))) >= 4
    call([sys.executable, "-m", "dvc", "repro", "fingerprint"], root)
    assert list(filter(names_a_reader, open_files(root))) == [root / "exports/clicks.csv"]


@pytest.mark.parametrize(("setting", "mode"), [("", 0o700), ("shared = group", 0o770)])
def test_a_cache_elsewhere_is_closed_but_to_a_group_that_it_is_meant_for(tmp_path, setting, mode):
    (tmp_path / "project/.dvc").mkdir(parents=True)
    (tmp_path / "project/.dvc/config").write_text(f"[cache]\ndir = ../../cache\n{setting}")
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache").chmod(0o775)
    project = Project(tmp_path / "project")
    restrict_access(project, DvcCache.of(project))
    assert stat.S_IMODE((tmp_path / "cache").stat().st_mode) == mode


@pytest.mark.slow
@pytest.mark.parametrize(
    "row", ["secret,,2026-03-04T09:30:00Z", '"secret\n",x\n"secret\nb",a1,2026-03-04T09:30:00Z']
)
def test_a_run_that_refuses_the_log_quotes_no_reader(tmp_path, row):
    citydesk("init", ".", cwd=tmp_path)
    (tmp_path / "clicks.csv").write_text(f"reader_id,article_id,time\n{row}\n")
    refused = citydesk("run", "-S", "data.clicks=clicks.csv", cwd=tmp_path, check=False)
    assert "citydesk inspect" in refused.stderr and "secret" not in refused.stdout + refused.stderr
