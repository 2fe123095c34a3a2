"""Train on a log as the box would have recorded it with no reader's consent.

    python benchmarks/no_ids.py FOLDER CLICKS.parquet ARTICLES.parquet

Each click is a view of its own. Its story before is the reader's previous one, within a visit.
FOLDER must be new, and holds the trained project afterwards.
"""

import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pandas as pd
from measure import CITYDESK

from citydesk.data.context import REFERRER
from citydesk.data.tables import microseconds
from citydesk.project.folder import Project
from citydesk.serving.box.browsers import READING_TIME
from citydesk.store.project_store import ProjectStore
from citydesk.store.rows import PAGE_VIEW, StoredClick, Writes
from citydesk.stream.events import VISIT_GAP


def views(clicks, columns):
    previous = {}
    for number, click in enumerate(clicks.to_dict("records")):
        name, story, time = f"{PAGE_VIEW}{number}", str(click["article_id"]), click["time"]
        context = {column: str(click[column]) for column in columns if column in click}
        before, then = previous.get(click["reader_id"], (story, time))
        if before != story and time - then <= VISIT_GAP:
            known = {column: text for column, text in context.items() if column != REFERRER}
            yield StoredClick(name, before, time - READING_TIME, known, history_only=True)
        yield StoredClick(name, story, time, context)
        previous[click["reader_id"]] = story, time


def main(folder, clicks, articles):
    subprocess.run([CITYDESK, "init", folder, "--articles", articles], check=True)
    project, log = Project(Path(folder)), pd.read_parquet(clicks).sort_values("time", kind="stable")
    rows = views(log.assign(time=microseconds(log["time"])), project.params.experts.context)
    with closing(ProjectStore(project)) as store:
        store.write(Writes(list(rows)))
    subprocess.run([CITYDESK, "run"], cwd=folder, check=True)


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) == 4 else sys.exit(__doc__)
