"""Stage: give every article a locality, and list the doubtful ones for an editor."""

import json
from dataclasses import replace

import pandas as pd

from citydesk.data.click_file import read_counted
from citydesk.data.spreadsheet import write_csv
from citydesk.data.synthetic.words import HOME
from citydesk.files import write_atomically
from citydesk.ingest.formats.delimited import read_csv
from citydesk.ingest.stories import index_of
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
    files, settled = LabelFiles.read(project.root), settled_at_desk(project, articles)
    corrections = _without(files.corrections, settled) | settled  # a later one wins
    files = replace(files, corrections=corrections)
    result = label_articles(articles, settings, files, project.label_cache)
    clicks = read_counted(project.clicks, ["article_id"])["article_id"].value_counts()
    summary = result.summary()
    summary_file, doubtful_file = project.labels / "summary.json", project.reports / "doubtful.csv"

    # The service has the desk's from its store. The chain would bring back one that is undone.
    lasting = _without(result.labeller.corrections, settled)
    replace(result.labeller, corrections=lasting).save(project.labels / "chain")
    result.reasons().to_parquet(project.label_reasons, index=False)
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


def settled_at_desk(project: Project, articles: pd.DataFrame) -> dict[str, str]:
    """Under the ids that their stories have now. Those about other stories are left out."""
    if not project.desk_corrections.exists() or (table := read_csv(project.desk_corrections)).empty:
        return {}
    stories = table["article_id"].tolist()
    if not set(stories) <= set(articles["article_id"]):
        find = index_of(articles).find
        stories = [find(name) or find(url) for name, url in zip(stories, table["url"], strict=True)]
    return {story: label for story, label in zip(stories, table["locality"], strict=True) if story}


def _without(corrections: dict[str, str], others: dict[str, str]) -> dict[str, str]:
    return {name: label for name, label in corrections.items() if name not in others}
