"""Read the newsroom's files, or generate the synthetic newspaper, and add what the service saw."""

import json

from citydesk.data.synthetic import newspaper
from citydesk.files import write_atomically
from citydesk.ingest.ingestion import ingest
from citydesk.ingest.summary import ClickSummary
from citydesk.pipelines.stage import stage
from citydesk.project.folder import Project
from citydesk.project.params import Params
from citydesk.store.merging import with_store


@stage
def run(project: Project, params: Params) -> None:
    if params.data.synthetic:
        clicks, articles = newspaper(params.synthetic, params.seed)
        summary = ClickSummary(format="synthetic newspaper").count(clicks)
    else:
        clicks, articles, summary = ingest(params.data, project.workspace)
    print(summary)
    version, context = (project.inputs / "served").read_text().strip(), params.experts.context
    clicks, articles, served = with_store(clicks, articles, project, version, context)
    if served:
        print("The service's store:", ", ".join(f"{key} {value}" for key, value in served.items()))
    about = summary.model_dump(mode="json") | {"synthetic": params.data.synthetic, "store": served}
    write_atomically(project.ingest_summary, json.dumps(about, indent=2))
    clicks.to_parquet(project.clicks, index=False)
    articles.to_parquet(project.raw_articles, index=False)
