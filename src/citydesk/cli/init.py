"""citydesk init"""

import json
import os
import shlex
from pathlib import Path

import click

from citydesk.cli.options import set_option
from citydesk.errors import CitydeskError
from citydesk.project.folder import Project
from citydesk.project.params import check_params, override
from citydesk.project.scaffold import require_vacant, write_project

NO_LOCALITY = (
    "\nNo article says whether it is local. To have that worked out, set labels.home in "
    'params.yaml\nto your town, such as "Trondheim, Norway".'
)
NO_DATES = "\nNo article has a date, so each is listed only from its first click. Add published_at."


@click.command("init")
@click.argument("folder", type=click.Path(path_type=Path))
@click.option("--clicks", metavar="PATH", help="The click log: a file, a folder or a glob.")
@click.option(
    "--articles", metavar="SOURCE", help="An article table, a feed or a WordPress address."
)
@click.option("--ebnerd", metavar="FOLDER", help="An EB-NeRD download, in place of those two.")
@set_option("Write this setting into params.yaml.")
def command(folder: Path, assignments: tuple[str, ...], **sources: str | None) -> None:
    """Start a project in FOLDER.

    A site's address is enough: the service then learns from its readers' clicks.
    Files are read where they lie, so an export that is replaced each night is picked up by the
    next run. With neither, the project uses the synthetic newspaper.

    \b
    Example:
      citydesk init newsroom --articles https://example.com/feed
      citydesk init newsroom --clicks clicks.csv --articles articles.csv
      citydesk init newsroom --clicks 'exports/*.csv' -S data.timezone=Europe/Oslo
      citydesk init newsroom --clicks ga4-export/ -S "labels.home=Trondheim, Norway"
    """
    require_vacant(folder)
    root = folder.resolve()
    data = {key: _seen_from(root, source) for key, source in sources.items() if source is not None}
    params = override(check_params({"data": data}, "The options"), assignments)
    if params.data.synthetic:
        click.echo("No files were given, so this project uses the synthetic newspaper.")
    else:
        from citydesk.ingest.ingestion import ingest
        from citydesk.ingest.origins import origins_of

        params = override(params, ["serving.retrain=true", *assignments])
        ingested = ingest(params.data, root)
        click.echo(str(ingested.summary))
        if origins := origins_of(ingested.articles["url"].tolist(), params.data.address):
            params = override(params, [f"serving.origins={json.dumps(origins)}", *assignments])
            click.echo(f"\nThe box may be shown on: {', '.join(params.serving.origins)}")
        if not ingested.articles["locality"].any() and not params.labels.home:
            click.echo(NO_LOCALITY)
        is_undated = ingested.articles["published_at"].isna().all()
        if is_undated and ingested.clicks.empty and not params.data.address:
            click.echo(NO_DATES)
    try:
        write_project(root, params)
        if params.data.address:
            from citydesk.tracking.starter import keep_first_ingest

            keep_first_ingest(Project(root), ingested)
    except OSError as error:
        raise CitydeskError(
            f"{folder} cannot be written ({error.strerror}). Name another."
        ) from None
    click.echo(f"\nThe settings are in {folder / 'params.yaml'}. Next:")
    has_log = params.data.clicks or not params.data.articles
    enter = "" if root == Path.cwd() else f"cd {shlex.quote(str(folder))} && "
    click.echo(f"  {enter}citydesk {'run' if has_log else 'serve'}")


def _seen_from(root: Path, source: str) -> str:
    """A path inside the project moves with it; any other is absolute."""
    if not source:
        raise CitydeskError("A path is empty. Name a file, or leave the option out.")
    if "://" in source:
        return source
    path = Path(os.path.normpath(Path(source).expanduser().absolute()))
    return str(path.relative_to(root) if path.is_relative_to(root) else path)
