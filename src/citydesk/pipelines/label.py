"""Stage: give every article a locality, and list the doubtful ones for an editor."""

import json

import pandas as pd

from citydesk.data.click_file import read_counted
from citydesk.data.spreadsheet import write_csv
from citydesk.data.synthetic.words import HOME
from citydesk.files import write_atomically
from citydesk.labels.chain import label_articles
from citydesk.labels.files import LabelFiles
from citydesk.pipelines.stage import stage
from citydesk.project.folder import Project
from citydesk.project.params import Params
from citydesk.tracking.records import Record, flatten, write_records


@stage
def run(project: Project, params: Params) -> None:
    articles = pd.read_parquet(project.raw_articles)
    settings = params.labels
    if params.data.synthetic and params.synthetic.hide_labels and not settings.home:
        settings = settings.model_copy(update={"home": HOME})
    result = label_articles(articles, settings, LabelFiles.read(project.root), project.label_cache)
    clicks = read_counted(project.clicks, ["article_id"])["article_id"].value_counts()
    summary = result.summary()
    summary_file, doubtful_file = project.labels / "summary.json", project.reports / "doubtful.csv"

    result.labeller.save(project.labels / "chain")
    result.articles.to_parquet(project.articles, index=False)
    write_csv(result.places(), project.labels / "places.csv")
    write_csv(result.doubtful(clicks), doubtful_file)
    write_atomically(summary_file, json.dumps(summary, indent=2))
    numbers = {k: v for k, v in flatten(summary).items() if isinstance(v, int | float)}
    del numbers["format"]
    record = Record(
        "labels",
        "labels",
        params=settings.model_dump(mode="json", exclude={"editors"}),
        metrics=numbers,
        tags={"prompt": result.llm["prompt"]} if result.llm else {},
        artifacts=[p.relative_to(project.root).as_posix() for p in (summary_file, doubtful_file)],
    )
    write_records(project, "label", [record])
    print(result)
