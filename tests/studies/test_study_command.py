import sqlite3
from contextlib import closing

import pandas as pd
import pytest
from projects import citydesk, copy_project, settings


def runs(project):
    with closing(sqlite3.connect(project / "mlruns/mlflow.db")) as store:
        return [name for (name,) in store.execute("select name from runs")]


@pytest.mark.slow
def test_the_locality_study_is_cached_and_tracked(trained_project, tmp_path):
    project = copy_project(trained_project, tmp_path / "newsroom")
    assert not (project / "reports/study-locality.csv").exists()

    first = citydesk("study", "locality", cwd=project).stdout
    published = runs(project)
    again = citydesk("study", "locality", cwd=project).stdout

    assert "== locality" in first and "== locality" not in again
    assert "Table 3" in again
    assert "News/local against global" in published
    assert runs(project) == published
    for name in ("study-locality.csv", "study-locality-verdicts.csv"):
        assert pd.read_csv(project / "reports" / name).notna().all(axis=None)


@pytest.mark.slow
def test_the_fusion_study_tunes_and_does_not_depend_on_the_cores(trained_project, tmp_path):
    changes = ("trials=2", "sasrec.epochs=2", "ablation=false", "protocols=[last_click]")
    small = settings(*(f"studies.fusion.{change}" for change in changes))
    tables = []
    for workers in (1, 2):
        project = copy_project(trained_project, tmp_path / str(workers))
        citydesk("study", "fusion", *small, *settings(f"compute.workers={workers}"), cwd=project)
        tables.append(pd.read_csv(project / "reports/study-fusion.csv"))
    pd.testing.assert_frame_equal(*tables)
    assert tables[0].notna().all(axis=None)
    assert {"search sasrec_global under last_click", "gated under last_click"} <= set(runs(project))
