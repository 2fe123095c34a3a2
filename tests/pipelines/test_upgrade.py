"""A project's generated files follow the template, and keep the user's edits."""

import shutil
import sys
from pathlib import Path

import pytest
import yaml
from projects import call
from released.archives import unpack_project

from citydesk import CitydeskError
from citydesk.project import scaffold
from citydesk.project.folder import Project
from citydesk.project.params import Params
from citydesk.project.upgrade import upgrade

SEED = "      - artifacts/inputs/params/seed\n"
FINDINGS = "      - artifacts/inputs/findings # what `citydesk tune` found\n"
NEW_STAGE = "  notify:\n    cmd: python notify.py\n    deps:\n      - reports/report.html\n\n"


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new, 1))


def stages(file):
    return yaml.safe_load(file.read_text())["stages"]


def contents(folder):
    files = (file for file in folder.rglob("*") if file.is_file())
    return {file.relative_to(folder): file.read_bytes() for file in files}


@pytest.fixture
def project(tmp_path):
    """A new project with no git."""
    root = tmp_path / "newsroom"
    for name, text in scaffold.project_files(Params()).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return Project(root)


@pytest.fixture
def pipeline(project):
    return project.root / "dvc.yaml"


@pytest.fixture
def later(project, tmp_path, monkeypatch):
    """The template of a later citydesk."""
    template = shutil.copytree(scaffold.TEMPLATE, tmp_path / "template")
    monkeypatch.setattr(scaffold, "TEMPLATE", template)
    file = template / "pipeline.yaml"
    edit(file, "  report:\n", NEW_STAGE + "  report:\n")
    edit(file, SEED, SEED + "      - artifacts/inputs/shown\n")
    edit(file, FINDINGS, "")
    edit(file, "- reports/curves.csv\n", "- reports/curves.csv:\n          cache: false\n")
    edit(file, "title: Training loss", "title: Loss by step")
    edit(file, "x: step", "x: epoch")
    edit(template / "gitignore", "/run.log\n", "/run.log\n/snapshots/\n")
    edit(template / "curves.json", "{", '{"description": "Loss",')
    return template


@pytest.fixture
def released(tmp_path):
    return Project(unpack_project(tmp_path))


def test_a_current_project_is_left_alone(project, pipeline):
    edit(pipeline, "  label:\n", "  label:   # oddly spaced\n")
    before = contents(project.root)
    assert upgrade(project) == []
    assert contents(project.root) == before


def test_files_without_edits_become_those_of_a_new_project(project, later):
    assert upgrade(project) == [".dvc/plots/curves.json", ".gitignore", "dvc.yaml"]
    for name, text in scaffold.project_files(Params()).items():
        assert (project.root / name).read_text() == text
    assert upgrade(project) == []


def test_the_templates_changes_and_the_users_both_apply(project, pipeline, later):
    expected = later / "pipeline.yaml"
    own_stage = "  # Ours.\n  mail:\n    cmd: 'mail desk' # nightly\n\n  label:\n"
    edit(pipeline, "  label:\n", own_stage)
    edit(pipeline, "      - labelling\n", "      - our-terms.csv\n")
    upgrade(project)
    merged, wanted = stages(pipeline), stages(expected)
    assert own_stage in pipeline.read_text()
    wanted["label"]["deps"][wanted["label"]["deps"].index("labelling")] = "our-terms.csv"
    assert merged == wanted | {"mail": {"cmd": "mail desk"}}


def test_where_both_changed_the_users_change_stands(project, pipeline, later):
    edit(pipeline, "title: Training loss", "title: Ours")
    edit(pipeline, "  report:\n", "  notify:\n    cmd: ours\n  report:\n")
    edit(project.root / ".dvc/plots/curves.json", "{", '{"title": "Ours",')
    assert ".dvc/plots/curves.json" not in upgrade(project)
    loss = yaml.safe_load(pipeline.read_text())["plots"][1]["Loss"]
    assert (loss["title"], loss["x"]) == ("Ours", "epoch")
    assert stages(pipeline)["notify"] == {"cmd": "ours"}


def test_what_the_user_removed_stays_away(project, pipeline, later):
    text = pipeline.read_text()
    edit(pipeline, text[text.index("  ingest:") : text.index("  label:")], "")
    (project.root / ".dvc/plots/curves.json").unlink()
    (project.root / ".gitignore").write_bytes(b"/mlruns/\n# Ours\nbl\xe5.csv")
    upgrade(project)
    assert "ingest" not in stages(pipeline)
    assert not (project.root / ".dvc/plots/curves.json").exists()
    ignored = (project.root / ".gitignore").read_bytes()
    assert sorted(ignored.splitlines()) == [b"# Ours", b"/mlruns/", b"/snapshots/", b"bl\xe5.csv"]

    edit(pipeline, "  notify:", "  renamed:")  # after the upgrade that brought it
    edit(later / "pipeline.yaml", "x: epoch", "x: batch")
    assert upgrade(project) == ["dvc.yaml"]
    assert "notify" not in stages(pipeline)


def test_a_comment_outlives_the_entry_that_it_followed(project, pipeline, later):
    edit(pipeline, FINDINGS, FINDINGS + "      # Ask Kari before changing these.\n")
    upgrade(project)
    assert "artifacts/inputs/findings" not in stages(pipeline)["tune"]["deps"]
    assert pipeline.read_text().count("# Ask Kari before changing these.\n") == 1


def test_a_file_that_dvc_has_rewritten_is_merged(project, pipeline, later):
    call(["git", "init"], project.root)
    call([sys.executable, "-m", "dvc", "freeze", "label"], project.root)
    upgrade(project)
    wanted = stages(later / "pipeline.yaml")
    wanted["label"] |= {"frozen": True, "deps": sorted(wanted["label"]["deps"])}
    assert stages(pipeline) == wanted


@pytest.mark.parametrize("name", ["dvc.yaml", ".citydesk-template.json"])
def test_a_broken_file_is_named_and_the_upgrade_waits(project, later, name):
    whole = (project.root / name).read_text()
    (project.root / name).write_text(whole + "}{ [")
    with pytest.raises(CitydeskError, match=name) as refusal:
        upgrade(project)
    assert "\n" not in str(refusal.value)
    (project.root / name).write_text(whole)
    assert "dvc.yaml" in upgrade(project)


def test_a_released_project_keeps_its_edits_and_its_studies_results(released):
    lock, params = (
        (released.root / "studies/dvc.lock").read_text(),
        released.params_file.read_text(),
    )
    assert {"dvc.yaml", "pipelines/dvc.yaml"} <= set(upgrade(released))
    pipeline = (released.root / "dvc.yaml").read_text()
    assert "  # Ours: the night editor wants a copy.\n  night_copy:\n" in pipeline
    assert "title: Loss in training # ours\n" in pipeline
    current = stages(scaffold.TEMPLATE / "pipeline.yaml")
    assert current.items() < stages(released.root / "dvc.yaml").items()
    assert "live replay" not in pipeline
    assert "  # Ours: monthly.\n  locality:\n" in (released.root / "pipelines/dvc.yaml").read_text()
    assert (released.root / "pipelines/dvc.lock").read_text() == lock
    assert not (released.root / "studies").exists()
    assert released.params_file.read_text() == params
    assert upgrade(released) == []


def test_an_upgrade_that_git_has_half_undone_is_made_again(released):
    author = ["-c", "user.name=citydesk", "-c", "user.email=citydesk@localhost"]
    call(["git", *author, "commit", "--allow-empty", "-am", "Keep the edits"], released.root)
    (released.root / "dvc.yaml").chmod(0o664)
    upgrade(released)
    assert (released.root / "dvc.yaml").stat().st_mode & 0o777 == 0o664
    upgraded = (released.root / "dvc.yaml").read_text()
    call(["git", "checkout", "."], released.root)
    assert (released.root / "dvc.yaml").read_text() != upgraded
    upgrade(released)
    assert (released.root / "dvc.yaml").read_text() == upgraded
    assert not (released.root / "studies").exists()

    edit(released.root / "pipelines/dvc.yaml", "monthly", "weekly")
    call(["git", "checkout", "."], released.root)
    with pytest.raises(CitydeskError, match="hold the studies"):
        upgrade(released)


@pytest.mark.parametrize("own_file", ["studies/plot.py", "pipelines/dvc.yaml"])
def test_the_studies_stay_where_a_move_could_break_the_users_work(released, own_file):
    (released.root / own_file).parent.mkdir(exist_ok=True)
    (released.root / own_file).write_text("# Ours\n")
    upgrade(released)
    assert released.studies == released.root / "studies/dvc.yaml"
    assert released.studies.with_suffix(".lock").exists()
    assert (released.root / own_file).read_text() == "# Ours\n"


def test_an_upgrade_that_is_stopped_at_any_step_is_finished_by_the_next(
    released, later, tmp_path, monkeypatch
):
    shutil.rmtree(released.root / ".dvc/cache")
    whole = Project(shutil.copytree(released.root, tmp_path / "whole"))
    upgrade(whole)
    replace, moved = Path.replace, []

    def replace_and_stop(source, target):
        moved.append(replace(source, target).name)
        raise KeyboardInterrupt

    monkeypatch.setattr(Path, "replace", replace_and_stop)
    while released.template_record.name not in moved:
        with pytest.raises(KeyboardInterrupt):
            upgrade(released)
    assert upgrade(released) == []
    assert contents(released.root) == contents(whole.root)
