"""The stage and the command, on a real project and its registry."""

import html
import json
import re
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner
from projects import citydesk

from citydesk.cli import main
from citydesk.pipelines.fingerprint import report_inputs
from citydesk.project.folder import Project


def summary_of(page):
    return html.unescape(re.search(r'(?s)id="opening">(.*?)</div>', page)[1])


def gain_of(project, model):
    leaderboard = pd.read_csv(project.leaderboard).set_index(["window", "model"])
    ratio = leaderboard.loc[("test", model), "mrr_ratio"]
    return f"{abs(ratio - 1):.{int(abs(ratio - 1) < 0.01)}%} {'higher' if ratio > 1 else 'lower'}"


def test_a_run_ends_with_a_report_of_its_champion_that_names_no_reader(trained_project):
    project = Project(trained_project)
    page = project.report.read_text("utf-8")
    assert "The champion is the live blend, version 1:" in summary_of(page)
    assert f"it scores {gain_of(project, 'gated')}" in summary_of(page)
    assert "Reader A" in page and 'id="challenger"' not in page and 'id="studies"' not in page
    assert set(re.findall(r"[\w-]+", page)).isdisjoint(pd.read_parquet(project.clicks)["reader_id"])


def test_the_command_writes_the_stages_page_and_logs_it(own_project, registry, report, tmp_path):
    staged, client = own_project.report.read_text("utf-8"), registry.store.client
    run_id = json.loads(own_project.registration.read_text())["run_id"]
    logged = Path(client.download_artifacts(run_id, "report.html", str(tmp_path)))
    assert logged.read_text("utf-8") == staged
    own_project.report.unlink()
    assert report() == staged


def test_it_follows_a_promotion_and_a_rollback_by_hand(own_project, registry, report):
    news, paper = [report_inputs(own_project, registry)], registry.get("paper")
    registry.promote(paper.number, "Our editors <like> it.")
    news.append(report_inputs(own_project, registry))
    page = report()
    assert f"version {paper.number}." in summary_of(page)
    assert f"it scores {gain_of(own_project, paper.tags['fusion'])}" in summary_of(page)
    assert "Our editors &lt;like&gt; it." in page

    registry.roll_back("1")
    news.append(report_inputs(own_project, registry))
    (own_project.bundles / "best/retrained").touch()  # so version 1 is no longer this run's model
    page = report()
    assert "version 1, from another run, held in place by a rollback" in summary_of(page)
    assert f"it scored {gain_of(own_project, 'gated')}" in summary_of(page)
    assert "describe this run’s best model, not the champion" in page

    (own_project.reports / "study-fusion.csv").write_text("model\n")
    assert len({*news, report_inputs(own_project, registry)}) == 4


@pytest.mark.parametrize(
    ("accident", "text"),
    [
        (lambda project: project.leaderboard.unlink(), "no reports/leaderboard.csv"),
        (lambda project: project.clicks.write_bytes(b"newer"), "did not finish"),
        (lambda project: (project.mlruns / "mlflow.db").unlink(), "no champion"),
    ],
)
def test_without_a_whole_run_it_refuses_and_keeps_the_last_page(own_project, accident, text):
    before = own_project.report.read_bytes()
    accident(own_project)
    result = CliRunner().invoke(main, ["report"])
    assert (result.exit_code, text in result.output) == (1, True)
    assert "citydesk run" in result.output
    assert own_project.report.read_bytes() == before


@pytest.mark.slow
def test_the_stage_reruns_after_a_promotion_and_not_otherwise(own_project, registry):
    def stages():
        return re.findall(r"(?m)^== (\w+)", citydesk("run", cwd=own_project.root).stdout)

    stages()  # the copy is published again, from its new place
    assert stages() == []
    paper = registry.version_of("paper")
    registry.promote(paper, "By hand.")
    assert stages() == ["report"]
    assert f"version {paper}." in summary_of(own_project.report.read_text("utf-8"))
    assert stages() == []
