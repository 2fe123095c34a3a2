"""citydesk label"""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from citydesk.cli.options import set_option
from citydesk.errors import CitydeskError
from citydesk.files import write_atomically
from citydesk.project.folder import Project
from citydesk.project.params import Params, override

if TYPE_CHECKING:
    import pandas as pd

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
OUTPUT = click.Path(dir_okay=False, writable=True, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)
SHORTHANDS = {
    "home": "labels.home",
    "scope": "labels.scope",
    "steps": "labels.steps",
    "llm_url": "labels.llm.url",
    "llm_model": "labels.llm.model",
    "connections": "labels.llm.connections",
}


def _listed(_context: click.Context, _option: click.Parameter, text: str | None) -> Any:
    return text and [name.strip() for name in text.split(",")]


@click.command("label")
@click.argument("file")
@click.option("--out", type=OUTPUT, help="Write the labelled articles here: .csv or .parquet.")
@click.option("--home", help='The home town, such as "Trondheim, Norway".')
@click.option("--scope", type=click.Choice(["town", "region", "country"]), help="What is local.")
@click.option("--steps", callback=_listed, help="Some of editors,keywords,llm,classifier.")
@click.option("--corrections", type=FILE, multiple=True, help="A CSV: article_id or url, locality.")
@click.option("--keywords", type=FILE, multiple=True, help="A CSV of term and locality.")
@click.option("--llm-url", help="An OpenAI-compatible server. A key goes in CITYDESK_LLM_KEY.")
@click.option("--llm-model", help="The model's name on that server.")
@click.option("--connections", type=int, help="Requests to the LLM in flight at once.")
@click.option("--prompt", type=FILE, help="Your own template for the LLM's prompt.")
@click.option("--cache", type=FOLDER, help="Keep the LLM's answers here, not in your user cache.")
@click.option("--dry-run", is_flag=True, help="Say how many articles the LLM would be sent.")
@click.option("--places", type=OUTPUT, help="Write the gazetteer's names here, as a keyword file.")
@click.option("--doubtful", type=OUTPUT, help="Write a CSV for an editor to fill in.")
@click.option("--project", type=FOLDER, help="Use this project's settings, files and answers.")
@set_option("Change any setting of params.yaml.")
def command(file: str, out: Path | None, dry_run: bool, **options: Any) -> None:
    """Label the articles in FILE as local or nonlocal.

    Each article takes the first answer that it gets: from the editors, from keywords, from an
    LLM if you name one, and from a classifier that learns from the others.

    \b
    Example:
      citydesk label articles.csv --out labelled.csv --home "Trondheim, Norway"
    """
    from platformdirs import user_cache_path

    from citydesk.ingest.articles import read_articles
    from citydesk.labels.chain import count_llm_requests, label_articles
    from citydesk.labels.files import LabelFiles

    if not (out or dry_run):
        raise click.UsageError("Name the file to write with --out, or use --dry-run.")
    inputs = [Path(file), *options["corrections"], *options["keywords"]]
    _check_outputs([path for path in (out, options["places"], options["doubtful"]) if path], inputs)
    project = Project.find(options["project"]) if options["project"] else None
    params = override(project.params if project else Params(), _changes(options))
    root = project.root if project else None
    files = LabelFiles.read(root, options["corrections"], options["keywords"], options["prompt"])
    usual_cache = project.label_cache if project else user_cache_path("citydesk") / "labels"
    job = (read_articles(file, params.data), params.labels, files, options["cache"] or usual_cache)
    if dry_run:
        click.echo(
            f"{count_llm_requests(*job):,} of {len(job[0]):,} articles would be sent to an LLM."
        )
        return
    result = label_articles(*job)
    _write(result.articles, out)
    _write(result.places(), options["places"])
    _write(result.doubtful(), options["doubtful"])
    click.echo(result)


def _check_outputs(outputs: list[Path], inputs: list[Path]) -> None:
    taken = {path.resolve() for path in inputs}
    for path in outputs:
        if path.suffix.lower() not in (".csv", ".parquet"):
            raise CitydeskError(f"{path} must end in .csv or .parquet. Rename it.")
        if path.resolve() in taken:
            raise CitydeskError(f"{path} is named twice and would be overwritten. Use a new name.")
        taken.add(path.resolve())


def _changes(options: dict[str, Any]) -> list[str]:
    """The options, as the -S assignments that they are short for."""
    given = {key: options[name] for name, key in SHORTHANDS.items() if options[name] is not None}
    spelled = [f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in given.items()]
    return [*spelled, *options["assignments"]]


def _write(table: pd.DataFrame, path: Path | None) -> None:
    from citydesk.data.spreadsheet import write_csv

    try:
        if path and path.suffix.lower() == ".csv":
            write_csv(table, path)
        elif path:
            write_atomically(path, table.to_parquet(index=False))
    except OSError as error:
        raise CitydeskError(f"{path} cannot be written: {error.strerror}. Name another.") from None
