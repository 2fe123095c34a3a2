"""Read the newsroom's files, or generate the synthetic newspaper, and add what the service saw."""

import json

import pandas as pd

from citydesk.data.click_file import write_clicks
from citydesk.data.errors import TooFewClicksError
from citydesk.data.synthetic import newspaper
from citydesk.data.tables import timestamps
from citydesk.data.windows import FEWEST_CLICKS
from citydesk.files import write_atomically
from citydesk.ingest.ingestion import ingest
from citydesk.ingest.stories import with_stored
from citydesk.ingest.summary import ClickSummary
from citydesk.pipelines.stage import stage
from citydesk.project.folder import Project
from citydesk.project.params import Params
from citydesk.store.merging import stored_articles, with_stored_clicks


@stage
def run(project: Project, params: Params) -> None:
    version, context = (project.inputs / "served").read_text().strip(), params.experts.context
    # Before the source: a post that is published in between must not seem to have left it.
    stored = stored_articles(project, version)
    if params.data.synthetic:
        clicks, articles = newspaper(params.synthetic, params.seed)
        articles = with_stored(articles, stored)
        summary = ClickSummary(format="synthetic newspaper").count(clicks)
    else:
        clicks, articles, summary = ingest(params.data, project.workspace, stored)
    print(summary)
    adds_ids = summary.clicks_add == "ids"
    clicks, served = with_stored_clicks(clicks, articles, project, version, context, adds_ids)
    if stored is not None:
        served["articles"] = stored["article_id"].nunique() if len(stored) else 0
    counts = {key: value for key, value in served.items() if key not in ("export_end", "version")}
    if said := [f"{key.replace('_', ' ')} {value}" for key, value in counts.items() if value]:
        print("The service's store:", ", ".join(said))
    count = served.get("clicks", 0)
    if not (params.data.synthetic or summary.rows_kept) and count < FEWEST_CLICKS:
        raise TooFewClicksError(
            f"The service has stored {count:,} clicks to train on, and a run needs "
            f"{FEWEST_CLICKS}.\nLet `citydesk serve` gather more, or name an export in data.clicks."
        )
    about = summary.model_dump(mode="json") | {"synthetic": params.data.is_made_up, "store": served}
    write_atomically(project.ingest_summary, json.dumps(about, indent=2))
    write_clicks(clicks, project.clicks)
    articles.to_parquet(project.raw_articles, index=False)
    if len(summary.missing_times):
        missing = pd.DataFrame({"time": timestamps(summary.missing_times)})
        missing.to_parquet(project.missing_clicks, index=False)
