"""The disk that a small site's project takes, night after night of `citydesk run --automatic`.

The project starts from a week's export. Each day, the service's store then gets 4,000 clicks and a
dozen stories from the synthetic newspaper. To save hours, the stages and their jobs run in this
process, with no search and with few training steps. The networks keep their default
widths, but SASRec learns a vector for fewer stories, at 256 bytes each.
"""

import argparse
import io
import os
import shlex
import tempfile
import time
from concurrent.futures import Future
from contextlib import chdir, closing, contextmanager, redirect_stderr, redirect_stdout
from importlib import import_module
from pathlib import Path
from unittest.mock import patch

import pandas as pd

from citydesk.cli import main
from citydesk.data.synthetic import newspaper
from citydesk.data.synthetic.settings import SyntheticSettings
from citydesk.project.folder import Project
from citydesk.store.rows import StoredClick, Writes
from citydesk.store.store import Store

EXPORTED_DAYS, CLICKS_A_DAY = 7, 4000
QUICK = [
    "tuning.trials=0",
    "experts.sasrec.epochs=1",
    "experts.sasrec.batch=64",
    "experts.sasrec.most_clicks=20000",
    "fusion.gated.questions=4000",
    "fusion.gated.epochs=2",
    "fusion.mlp.questions=200",
    "fusion.mlp.epochs=1",
    "evaluation.questions=1000",
]
PARTS = {
    "Store and log": ".citydesk",
    "MLflow's database": "mlruns/mlflow.db",
    "MLflow's files": "mlruns/artifacts",
    "DVC's cache": ".dvc/cache",
    "artifacts/": "artifacts",
    "All": ".",
}


def site(days):
    """The clicks and the articles up to today, each with the number of its day."""
    clicks, articles = newspaper(SyntheticSettings(scale=12 / 91.4, days=days, audience=22))
    clicks = clicks.drop_duplicates(["reader_id", "article_id"])
    readers = clicks["reader_id"].value_counts().sample(frac=1, random_state=0).cumsum()
    clicks = clicks[clicks["reader_id"].isin(readers.index[readers <= days * CLICKS_A_DAY])]
    first = clicks["time"].min().floor("D")
    shift = pd.Timestamp.now("UTC").floor("D") - pd.Timedelta(days=days + 1) - first
    return [
        table.assign(day=(table[column] - first).dt.days, **{column: table[column] + shift})
        for table, column in ((clicks, "time"), (articles, "published_at"))
    ]


def post(project, clicks, articles):
    stories = articles[["article_id", "category", "subcategory", "locality", "title", "url"]]
    stories = stories.assign(published_at=articles["published_at"].astype("int64"))
    reads = [
        StoredClick(
            row.reader_id,
            row.article_id,
            row.time.value // 1000,
            {"region": row.region, "device": row.device},
        )
        for row in clicks.itertuples()
    ]
    with closing(Store(project.store)) as store:
        store.write(Writes(articles=stories.to_dict("records")))
        store.write(Writes(clicks=reads))


def run_stage_here(executable, command, **options):
    project, module = Project.find(), shlex.split(command)[2]
    import_module(module).run(project, project.params)


@contextmanager
def run_jobs_here(function, shared, jobs, *_):
    def submit(number):
        future = Future()
        future.set_result(function(shared, jobs[number]))
        return future

    yield submit


def citydesk(*arguments):
    with redirect_stdout(io.StringIO()) as said, redirect_stderr(said):
        main([str(word) for word in arguments], standalone_mode=False)
    return said.getvalue()


def megabytes(path):
    """As `du` counts: whole blocks, and folders too."""
    return sum(each.lstat().st_blocks for each in [path, *path.rglob("*")]) * 512 / 1e6


def simulate(folder, nights):
    clicks, articles = site(EXPORTED_DAYS + nights)
    for name, table in (("clicks", clicks), ("articles", articles)):
        exported = table[table["day"] < EXPORTED_DAYS].drop(columns="day")
        exported.to_parquet(folder / f"{name}.parquet")
    project = Project(folder / "newsroom")
    files = "--clicks", folder / "clicks.parquet", "--articles", folder / "articles.parquet"
    citydesk("init", project.root, *files, *(word for each in QUICK for word in ("-S", each)))
    project.state.mkdir(exist_ok=True)
    print(f"| Night | Clicks | Promoted | {' | '.join(PARTS)} | CPU seconds |")
    print("|---" * (len(PARTS) + 4) + "|")
    for night in range(1, nights + 1):
        day, started = EXPORTED_DAYS + night - 1, time.process_time()
        post(project, clicks[clicks["day"] == day], articles[articles["day"] == day])
        with chdir(project.root), (project.root / "run.log").open("a") as log:
            log.write(said := citydesk("run", "--automatic"))
        sizes = " | ".join(f"{megabytes(project.root / part):.1f}" for part in PARTS.values())
        print(
            f"| {night} | {(clicks['day'] <= day).sum():,} | {'is the new champion' in said} "
            f"| {sizes} | {time.process_time() - started:.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nights", type=int, default=60)
    parser.add_argument("--keep", type=Path, help="an empty folder to leave the project in")
    arguments = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"
    with (
        tempfile.TemporaryDirectory() as scratch,
        patch("dvc.stage.run._run", run_stage_here),
        patch("citydesk.compute.parallel._local_workers", run_jobs_here),
    ):
        simulate((arguments.keep or Path(scratch)).resolve(), arguments.nights)
