"""citydesk run"""

import csv
import json
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import click

from citydesk.cli.options import set_option
from citydesk.cli.text import printable, table
from citydesk.pipelines.fingerprint import chosen_by_hand
from citydesk.pipelines.runner import exclusive, reproduce
from citydesk.project.folder import Project
from citydesk.project.params import override
from citydesk.tracking.registry import CHAMPION, HOLD_NOTE, Registry

COLUMNS = {"hr_at_10": "HR@10", "ndcg_at_10": "NDCG@10", "mrr_at_10": "MRR@10"}
RATIO = "MRR@10 over trending's (95% interval)"


@click.command("run")
@set_option("Try a setting as an experiment, which leaves params.yaml and the champion alone.")
@click.option(
    "--automatic",
    is_flag=True,
    help="For a scheduled run: afterwards, remove the files of old runs that had this option.",
)
def command(assignments: tuple[str, ...], automatic: bool) -> None:
    """Train, evaluate and register what has changed.

    This is `dvc repro` with the right environment, one run at a time.

    \b
    Example:
      citydesk run
      citydesk run --automatic
      citydesk run -S experts.sasrec.epochs=4 -S tuning.trials=0
    """
    project = Project.find()
    with exclusive(project):
        registry = Registry.of(project, override(project.params, assignments).tracking)
        with cleaning_up(project, registry) if automatic else nullcontext():
            by_hand = chosen_by_hand(project, registry)  # so that a first run never imports MLflow
            reproduce(project, overrides=assignments, automatic=automatic)
            click.echo(f"\n{leaderboard(project)}\n")
            click.echo(printable(outcome(project, registry, bool(by_hand))))
    click.echo(f"\nThe report for editors is {project.report}")
    click.echo("Compare the runs in MLflow with `citydesk ui`.")


@contextmanager
def cleaning_up(project: Project, registry: Registry) -> Iterator[None]:
    from citydesk.cleanup.automatic import clean_up, expire_clicks

    try:
        expire_clicks(project)
        yield
    finally:
        for note in clean_up(project, registry):
            click.echo(note)


def leaderboard(project: Project) -> str:
    tested, at_page_load = map(_test_rows, (project.leaderboard, project.page_load_leaderboard))
    rows = [
        [
            name,
            row["kind"],
            *(f"{float(row[column]):.3f}" for column in COLUMNS),
            _ratio(row),
            _ratio(at_page_load[name]) if name in at_page_load else "",
        ]
        for name, row in tested.items()
        if row["kind"] != "expert" or name.endswith("_global")
    ]
    title = f"Leaderboard: replay of {int(tested['trending']['questions']):,} test clicks"
    if json.loads(project.ingest_summary.read_text())["synthetic"]:
        title += " of the synthetic newspaper"
    headings = ["model", "kind", *COLUMNS.values(), RATIO, "The same at page load"]
    return f"{title}\n{table(headings, rows)}"


def _test_rows(path: Path) -> dict[str, dict[str, str]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return {row["model"]: row for row in csv.DictReader(file) if row["window"] == "test"}


def _ratio(row: dict[str, str]) -> str:
    columns = "mrr_ratio", "ratio_low", "ratio_high"
    return "{:.2f} ({:.2f} to {:.2f})".format(*(float(row[column]) for column in columns))


def outcome(project: Project, registry: Registry, was_by_hand: bool) -> str:
    """What the last registration decided, and whatever was done by hand since."""
    if was_by_hand and chosen_by_hand(project, registry):
        lines = [f"The champion is version {registry.version_of(CHAMPION)}, chosen by hand."]
        lines += [HOLD_NOTE] * registry.held()
    else:
        lines = [json.loads(project.registration.read_text())["summary"]]
    if project.sample.exists():
        lines += ["", project.sample.read_text("utf-8")]
    return "\n".join(lines)
