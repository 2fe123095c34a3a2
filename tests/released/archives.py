"""What citydesk 0.1.0 stored, and what it answered. make.py wrote both."""

import json
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

HERE = Path(__file__).parent
MADE_IN = "file:///srv/newsroom"
PATH_COLUMNS = {
    "experiments": "artifact_location",
    "runs": "artifact_uri",
    "logged_models": "artifact_location",
    "model_versions": "storage_location",
}


def unpack(name, folder):
    with tarfile.open(HERE / f"{name}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder / name


def unpack_project(folder):
    """As if it had been made there: MLflow alone cannot open a project that was moved."""
    project = unpack("project", folder)
    with closing(sqlite3.connect(project / "mlruns/mlflow.db")) as database, database:
        for table, column in PATH_COLUMNS.items():
            update = f"UPDATE {table} SET {column} = replace({column}, ?, ?)"
            database.execute(update, (MADE_IN, project.as_uri()))
    return project


def recorded(name):
    return json.loads((HERE / f"{name}.json").read_text())


def assert_same_lists(answers, expected):
    assert answers.keys() == expected.keys()
    for name, answer in answers.items():
        scores = pd.Series(expected[name]["score"])
        assert answer["score"] == pytest.approx(scores.tolist(), rel=1e-4, abs=1e-4), name
        # Another processor may round ties another way.
        for rank in scores.index[~scores.duplicated(keep=False)]:
            assert answer["article_id"][rank] == expected[name]["article_id"][rank], name
