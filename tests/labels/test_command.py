import json

import pandas as pd
import pytest
from click.testing import CliRunner
from labels.scripted import stories

from citydesk.cli import main
from citydesk.data.spreadsheet import write_csv
from citydesk.ingest.formats.delimited import read_csv
from citydesk.labels.labeller import Labeller
from citydesk.pipelines import label as stage
from citydesk.project.folder import Project
from citydesk.project.params import Params
from citydesk.tracking.records import read_records


@pytest.fixture
def label(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.csv").write_text("article_id,title\n007,Millbrook fair\n7,=1+1\n")
    return lambda line: CliRunner().invoke(main, ["label", "in.csv", *line.split()])


def test_a_doubtful_list_comes_back_as_corrections(label, tmp_path):
    (tmp_path / "terms.csv").write_text("Term;Locality\r\n ; \r\nmillbrook;Local\r\n")
    first = label("--out out.csv --keywords terms.csv --doubtful todo.csv")
    assert "1 local, 1 unlabelled" in first.output
    assert "'=1+1" in (tmp_path / "todo.csv").read_text()
    write_csv(read_csv(tmp_path / "todo.csv").assign(locality="non-local"), tmp_path / "done.csv")
    label("--out out.parquet --keywords terms.csv --corrections done.csv")
    table = pd.read_parquet(tmp_path / "out.parquet").set_index("article_id")
    assert table["locality"].to_dict() == {"007": "local", "7": "nonlocal"}
    assert table["locality_source"].to_dict() == {"007": "keywords", "7": "editors"}


def test_a_correction_finds_its_story_by_url_and_the_last_one_wins(label, tmp_path):
    urls = [f"https://x.no/news/story-{name}/" for name in "abc"]
    write_csv(pd.DataFrame({"article_id": [1, 2, 3], "url": urls}), tmp_path / "in.csv")
    (tmp_path / "one.csv").write_text(
        "article_id,locality\n1,local\n/news/story-a,local\n1,nonlocal\n"
        "2,nonlocal\nhttp://www.x.no/News/Story-B?utm_source=a,local\n"
    )
    (tmp_path / "two.csv").write_text(f"url,locality\n{urls[2]}2/,local\nx.no/gone,local\n")
    said = label("--out out.csv --corrections one.csv --corrections two.csv").output
    assert read_csv(tmp_path / "out.csv")["locality"].tolist() == ["nonlocal", "local", "local"]
    assert "no known article: 1, such as 'x.no/gone'" in said


def test_a_dry_run_sends_nothing(label, server):
    llm = f"--llm-url {server.url} --llm-model m --cache cache -S labels.keywords.gazetteer=false"
    assert "2 of 2 articles would be sent" in label(f"--dry-run --home Springfield {llm}").output
    assert not server.requests


@pytest.mark.parametrize(
    ("arguments", "content", "message"),
    [
        ("--keywords file", "term,locality\nRome,near\n", "term 'Rome': 'near' is no locality"),
        ("--keywords file", "term,locality\nRome,\n", "Use local, nonlocal or ignore"),
        ("--keywords file", "term,locality\n*ville,local\n", "only its end may be *"),
        ("--corrections file", "article_id,label\n7,local\n", "needs the columns"),
        ("--prompt file", "Is {title} local?", "must hold $article once"),
        ("--steps llm", "", "no server is named"),
        ("--steps guess", "", "labels.steps"),
        ("--llm-model m", "", "both the LLM's url and its model"),
        ("--places in.csv", "", "would be overwritten"),
        ("--doubtful todo.xlsx", "", "must end in .csv or .parquet"),
    ],
)
def test_bad_input_is_explained_and_nothing_is_written(
    label, tmp_path, arguments, content, message
):
    (tmp_path / "file").write_text(content)
    result = label(f"--out out.csv {arguments}")
    assert result.exit_code == 1
    assert message in result.output
    assert not (tmp_path / "out.csv").exists()


def test_the_stage_reruns_cheaply_and_repeats_its_bytes(server, tmp_path):
    project, params = (
        Project(tmp_path),
        Params(
            labels=server.settings(["editors", "keywords", "llm"]).model_dump()
            | {"keywords": {"gazetteer": False}}
        ),
    )
    project.clicks.parent.mkdir(parents=True)
    articles = pd.concat([stories(6), pd.DataFrame({"article_id": ["blank"]})])
    articles.to_parquet(project.raw_articles)
    pd.DataFrame({"article_id": ["blank", "s1", "blank"]}).to_parquet(project.clicks)
    folder = tmp_path / "labelling"
    folder.mkdir()
    (folder / "corrections.csv").write_text("article_id,locality\ns0,local\n")
    (folder / "corrections-may.csv").write_text("article_id,locality\ns0,nonlocal\n")
    (folder / "keywords.csv").write_text("term,locality\n")

    stage.run(project, params)
    labelled = project.articles.read_bytes()
    summary = json.loads((project.labels / "summary.json").read_text())
    assert summary["localities"] == {"local": 4, "nonlocal": 2, "unlabelled": 1}
    assert read_csv(project.reports / "doubtful.csv")["clicks"].tolist() == ["2"]
    [record] = read_records(project, "label")
    assert record.metrics["sources.llm"] == 5
    assert record.metrics["quality.llm.confusion.nonlocal.nonlocal"] == 1

    (folder / "keywords.csv").write_text("term,locality\nMillbrook,local\n")
    stage.run(project, params)
    assert project.articles.read_bytes() == labelled
    assert len(server.requests) == 6
    new = pd.DataFrame({"article_id": ["new"], "title": ["Millbrook"]})
    assert Labeller.load(project.labels / "chain").label(new)["locality_source"][0] == "keywords"
