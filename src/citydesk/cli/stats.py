"""citydesk stats"""

import json
from contextlib import closing
from datetime import timedelta
from pathlib import Path
from typing import Any

import click

from citydesk.cli.text import printable, table
from citydesk.data.tables import now
from citydesk.errors import CitydeskError
from citydesk.evaluation.ab.words import MADE_UP
from citydesk.project.folder import Project
from citydesk.store.list_export import export_lists
from citydesk.store.list_totals import read_totals
from citydesk.store.project_store import ProjectStore

TABLES = {"days": ("day", "box"), "places": ("box", "place"), "versions": ("box", "version")}
FIGURES = {
    "views": ("views", ","),
    "clicks": ("clicks", ","),
    "click_rate": ("click rate", ".2%"),
    "local_share": ("local share of clicks", ".0%"),
    "local_share_shown": ("of stories shown", ".0%"),
}


@click.command("stats")
@click.option("--days", default=14, type=click.IntRange(1, 36_500), help="How many, up to today.")
@click.option("--box", help="Only this box. [default: all]")
@click.option("--json", "as_json", is_flag=True, help="The same as JSON, with each day's places.")
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE.parquet",
    help="Write every list that the store still has, with a row for each place.",
)
def command(days: int, box: str | None, as_json: bool, out: Path | None) -> None:
    """How often the boxes are seen and clicked: by day, place and version.

    \b
    Example:
      citydesk stats --days 30
      citydesk stats --out lists.parquet
    """
    project, only = Project.find(), {"box": box} if box else {}
    if out and out.suffix.lower() != ".parquet":
        raise CitydeskError(f"{out} would hold Parquet. Give it a name like lists.parquet.")
    with closing(ProjectStore(project)) as store:
        if out:
            count = export_lists(store, out, **only)
            click.echo(printable(f"Wrote {count:,} lists to {out}, which only you may read."))
            return
        since = store.day_of(now()) - timedelta(days - 1)
        wanted = TABLES | ({"places_by_day": ("day", "box", "place")} if as_json else {})
        tables = {name: read_totals(store, by, since, **only) for name, by in wanted.items()}
    if as_json:
        click.echo(json.dumps(tables | {"made_up": store.is_made_up}, indent=2, default=str))
    elif tables["days"]:
        click.echo("\n\n".join(_table(by, tables[name]) for name, by in TABLES.items()))
        click.echo(f"\n{MADE_UP}\n" * store.is_made_up, nl=False)
    else:
        click.echo(
            f"No box{f' named {box!r}' if box else ''} has been seen since {since}. The script "
            "reports its boxes by itself; a site that draws its own uses POST /v1/impressions."
        )


def _table(by: tuple[str, ...], rows: list[dict[str, Any]]) -> str:
    lines = [
        [str(row[key]) for key in by]
        + [
            "-" if row[key] is None else format(row[key], form)
            for key, (_, form) in FIGURES.items()
        ]
        for row in rows
    ]
    return table([*by, *(heading for heading, _ in FIGURES.values())], lines)
