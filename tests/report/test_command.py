"""The stage and the command, on a real project and its registry."""

import json
import re
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner
from projects import citydesk
from released.archives import unpack_project
from report.reading import text_of

from citydesk import load
from citydesk.cli import main
from citydesk.pipelines.fingerprint import report_inputs
from citydesk.project.folder import Project
from citydesk.report.refresh import refresh_report


def models(*arguments):
    result = CliRunner().invoke(main, ["models", *arguments], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def gain_of(project, model):
    leaderboard = pd.read_csv(project.leaderboard).set_index(["window", "model"])
    ratio = leaderboard.loc[("test", model), "most_read_ratio"]
    size = f"{abs(ratio - 1):.{int(abs(ratio - 1) < 0.01)}%}"
    return f"{size} {'higher' if ratio > 1 else 'lower'} than “most read today”"


def example_titles(page):
    lists = re.findall(r"(?s)<h4>The model in use.*?</ol>", page)
    return [[text_of(title) for title in re.findall(r"<li>\s*<bdi>(.*?)</bdi>", s)] for s in lists]


def test_a_run_ends_with_a_report_of_its_champion_that_names_no_reader(trained_project):
    project = Project(trained_project)
    page = project.report.read_text("utf-8")
    assert "the live blend, version 1." in text_of(page, "champion")
    assert f"in use scores {gain_of(project, 'gated')}" in text_of(page, "opening")
    assert "Reader A" in page and 'id="challenger"' not in page and 'id="studies"' not in page
    assert set(re.findall(r"[\w-]+", page)).isdisjoint(pd.read_parquet(project.clicks)["reader_id"])


def test_the_command_writes_the_stages_page_and_logs_it(own_project, registry, report, tmp_path):
    staged, client = own_project.report.read_text("utf-8"), registry.store.client
    run_id = json.loads(own_project.registration.read_text())["run_id"]
    logged = Path(client.download_artifacts(run_id, "report.html", str(tmp_path)))
    assert logged.read_text("utf-8") == staged
    own_project.report.unlink()
    assert report() == staged


@pytest.mark.slow
def test_a_promotion_and_a_rollback_redraw_it_with_the_champions_lists(own_project, registry):
    first = own_project.report.read_text("utf-8")
    news, paper = [report_inputs(own_project, registry)], registry.get("paper")
    models("promote", paper.number, "--reason", "Our editors <like> it.")
    news.append(report_inputs(own_project, registry))
    page = own_project.report.read_text("utf-8")
    assert f"version {paper.number}." in text_of(page, "champion")
    assert f"scores {gain_of(own_project, paper.tags['fusion'])}" in text_of(page, "opening")
    assert "Our editors &lt;like&gt; it." in page
    titles = pd.read_parquet(own_project.articles).set_index("article_id")["title"]
    served = load().recommend_many(k=5).groupby("reader_id")["article_id"]
    served = [titles[ids].tolist() for _, ids in served]
    assert len(example_titles(page)) == 3 and example_titles(page) != example_titles(first)
    assert all(shown in served for shown in example_titles(page))

    (own_project.bundles / "best/retrained").touch()  # so version 1 is no longer this run's model
    models("rollback")
    news.append(report_inputs(own_project, registry))
    page = own_project.report.read_text("utf-8")
    assert "1, built at another time, held in place by a rollback" in text_of(page, "champion")
    assert "not the one in use" in text_of(page, "challenger")
    assert example_titles(page) == example_titles(first)
    # MLflow has the figures that the run's tables had.
    figures = re.compile(r"\S*\d\S*%|\d+ clicks")
    assert figures.findall(text_of(page, "opening")) == figures.findall(text_of(first, "opening"))

    (own_project.reports / "study-fusion.csv").write_text("model\n")
    assert len({*news, report_inputs(own_project, registry)}) == 4


@pytest.mark.parametrize("content", [None, "{"], ids=["missing", "damaged"])
def test_a_report_that_cannot_be_drawn_stops_no_promotion(own_project, registry, content):
    before = own_project.report.read_bytes()
    own_project.insights.unlink()
    if content:
        own_project.insights.write_text(content)
    assert "may still describe the former champion" in models("promote", "paper")
    assert registry.version_of("champion") == registry.version_of("paper")
    assert own_project.report.read_bytes() == before


def test_a_project_without_a_report_gets_none(own_project, capsys):
    own_project.report.unlink()
    refresh_report(own_project)
    assert not own_project.report.exists() and not capsys.readouterr().err


@pytest.mark.slow
def test_it_is_drawn_from_a_run_of_the_last_release(tmp_path, monkeypatch):
    project = Project(unpack_project(tmp_path))
    monkeypatch.chdir(project.root)
    assert "former champion" not in models("promote", "2")
    page = project.report.read_text("utf-8")
    assert "version 2" in text_of(page, "champion") and len(example_titles(page)) == 3
    assert re.search("than “trending now”.* not measured against", text_of(page, "opening"))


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
    assert f"version {paper}." in text_of(own_project.report.read_text("utf-8"), "champion")
    assert stages() == []
