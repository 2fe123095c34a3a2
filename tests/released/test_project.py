"""A project of citydesk 0.1.0, with the manual's own expert, keeps working."""

import json
import os
import re
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
from projects import call, citydesk
from released import ask
from released.archives import assert_same_lists, recorded, unpack_project

TRAINING = ["tune", "experts", "fusion", "evaluate"]


@pytest.fixture
def project(tmp_path):
    return unpack_project(tmp_path)


def answers(project, way):
    paths = [str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH")]
    asked = call(
        [sys.executable, ask.__file__, way],
        project,
        PYTHONPATH=os.pathsep.join(filter(None, paths)),
    )
    return json.loads(asked.stdout)


@pytest.mark.slow
@pytest.mark.parametrize("way", ["load", "pyfunc"])
def test_its_registered_versions_answer_as_they_did(project, way):
    # The release's `load` took only withdrawals and erasures from the store.
    with closing(sqlite3.connect(project / ".citydesk/store.db")) as store, store:
        store.executescript("DELETE FROM citydesk_clicks; DELETE FROM citydesk_articles")
    given = answers(project, way)
    for uri, expected in recorded("project")[way].items():
        assert_same_lists(given[uri], expected)


@pytest.mark.slow
def test_recommend_knows_what_was_posted_to_its_service(project):
    def listed(reader):
        return citydesk("recommend", reader, "-k", "500", cwd=project).stdout

    assert "Broen åpner igjen" in (for_a_stranger := listed("stranger"))
    assert "Mayor resigns" not in for_a_stranger
    assert "Broen åpner igjen" not in listed("læser")


@pytest.mark.slow
def test_plain_dvc_then_a_run_then_both_studies_work_in_it(project):
    (project / "night.csv").unlink()
    pipeline = (project / "dvc.yaml").read_text()
    said = call([sys.executable, "-m", "dvc", "repro"], project).stdout
    assert set(re.findall(r"Running stage '(\w+)'", said)) >= {*TRAINING, "register", "report"}
    assert (project / "dvc.yaml").read_text() == pipeline
    assert (project / "night.csv").read_text() == (project / "reports/leaderboard.csv").read_text()
    clicks = pd.read_parquet(project / "artifacts/data/clicks.parquet")
    assert "læser" in set(clicks["reader_id"]) and ask.ERASED not in set(clicks["reader_id"])
    assert "newcomers" in (project / "reports/insights.json").read_text()

    said = citydesk("run", cwd=project).stdout
    assert "Brought up to date, with your edits kept: " in said and "Leaderboard" in said
    # The upgrade gives these stages new inputs and outputs, and retrains no expert.
    assert re.findall(r"^== (\w+)", said, re.MULTILINE)[:3] == ["label", "fusion", "evaluate"]
    pipeline = (project / "dvc.yaml").read_text()
    assert "  # Ours: the night editor wants a copy.\n  night_copy:\n" in pipeline
    assert "title: Loss in training # ours\n" in pipeline
    assert "# Ours: monthly." in (project / "pipelines/dvc.yaml").read_text()

    for study in ("locality", "fusion"):
        table = project / f"reports/study-{study}.csv"
        table.unlink()
        assert f"== {study}" in citydesk("study", study, cwd=project).stdout
        assert len(pd.read_csv(table).dropna()) > 5

    # The aliases may have moved, but a version is what it was.
    first = ask.URIS[-1]
    assert_same_lists(answers(project, "pyfunc")[first], recorded("project")["pyfunc"][first])
