import sys

import pytest
from click.testing import CliRunner
from projects import call

from citydesk.cli import main
from citydesk.data.synthetic import newspaper
from citydesk.data.synthetic.settings import SyntheticSettings
from citydesk.project.params import load_params

HEAVY = {"pandas", "numpy", "torch", "mlflow", "dvc", "pydantic"}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    clicks, articles = newspaper(SyntheticSettings(scale=0.2, days=3))
    clicks.to_csv("clicks.csv", index=False)
    clicks.drop(columns="reader_id").to_csv("nobody.csv", index=False)
    clicks.head(0).to_csv("empty.csv", index=False)
    clicks.assign(time="teatime").to_csv("teatime.csv", index=False)
    articles.to_csv("articles.csv", index=False)
    return clicks


def invoke(*arguments):
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def test_help_imports_nothing_heavy(tmp_path):
    lines = call([sys.executable, "-X", "importtime", "-m", "citydesk.cli", "--help"], tmp_path)
    assert not HEAVY & {line.split("|")[-1].strip() for line in lines.stderr.splitlines()}


def test_init_says_what_it_read_and_commits_no_data(files, tmp_path):
    (tmp_path / ".gitignore").write_text("ours")
    result = invoke("init", ".", "--clicks", "clicks.csv", "--articles", "articles.csv")
    assert f"{len(files):,} clicks" in result.output
    assert result.output.endswith("Next:\n  citydesk run\n")
    assert load_params(tmp_path / "params.yaml").data.clicks == "clicks.csv"
    assert (tmp_path / ".gitignore").read_text().startswith("ours\n")
    tracked = call(["git", "ls-tree", "-r", "--name-only", "HEAD"], tmp_path).stdout.split()
    assert "dvc.yaml" in tracked and "clicks.csv" not in tracked
    assert "already has" in invoke("init", ".").output


def test_init_asks_for_the_home_town_only_if_nothing_is_labelled():
    assert "labels.home" in invoke("init", "a", "--clicks", "clicks.csv").output
    for folder, more in {"b": "--articles=articles.csv", "c": "-Slabels.home=Oslo, Norway"}.items():
        result = invoke("init", folder, "--clicks", "clicks.csv", more)
        assert (result.exit_code, "labels.home" in result.output) == (0, False)


def test_init_without_a_log_says_that_undated_articles_wait_for_a_click(files):
    files[["article_id"]].drop_duplicates().assign(title="Story").to_csv("undated.csv", index=False)
    for name, warns in (("undated", True), ("articles", False)):
        said = invoke("init", name, "--articles", f"{name}.csv").output
        assert ("first click" in said) == warns
        assert said.endswith(f"cd {name} && citydesk serve\n")


def test_a_file_outside_the_project_is_named_absolutely(tmp_path):
    invoke("init", "newsroom", "--clicks", "clicks.csv", "-S", "data.timezone=Europe/Oslo")
    data = load_params(tmp_path / "newsroom/params.yaml").data
    assert (data.clicks, data.timezone) == (str(tmp_path / "clicks.csv"), "Europe/Oslo")


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--clicks", "missing.csv"], "missing.csv"),
        (["--clicks", "nobody.csv"], "reader"),
        (["--clicks", "empty.csv"], "is empty"),
        (["--clicks", "teatime.csv"], "teatime"),
        (["-S", "serving.feed=feed.xml"], "data.articles"),
        (["-S", "serving.hosts=[localhost]"], "synthetic"),
        (["--ebnerd", "."], "EB-NeRD"),
        (["-S", "fusoin.candidates=60"], "Did you mean 'fusion'"),
    ],
)
def test_init_refuses_bad_input_and_writes_nothing(tmp_path, options, said):
    result = invoke("init", "newsroom", *options)
    assert (result.exit_code, said in result.output) == (1, True), result.output
    assert len(result.output.splitlines()) <= 2
    assert not (tmp_path / "newsroom").exists()


@pytest.mark.parametrize("command", ["run", "ui", "models", "tune"])
def test_outside_a_project_a_command_says_so(command):
    result = invoke(command)
    assert (result.exit_code, "not inside a citydesk project" in result.output) == (1, True)


@pytest.mark.parametrize("command", [["ui"], ["models"], ["models", "rollback"]])
def test_before_the_first_run_a_command_asks_for_one(tmp_path, command):
    invoke("init", ".")
    result = invoke(*command)
    assert (result.exit_code, "citydesk run" in result.output) == (1, True)


@pytest.mark.slow
def test_a_tracking_server_that_is_down_stops_the_run_before_any_training(free_port, tmp_path):
    invoke("init", ".", "-S", f"tracking.uri=http://127.0.0.1:{free_port}")
    result = invoke("run")
    assert (result.exit_code, "does not answer" in result.output) == (1, True)
    assert not (tmp_path / "artifacts").exists()
