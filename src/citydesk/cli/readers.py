"""citydesk readers"""

import json

import click

from citydesk.cli.text import printable
from citydesk.project.folder import Project

OUT_OF_REACH = "Backups from before now, DVC's remotes and other copies of the project"


def _valid(_context: click.Context, _argument: click.Parameter, reader_id: str) -> str:
    if not reader_id.strip() or reader_id != reader_id.encode(errors="replace").decode():
        raise click.BadParameter("a reader's id is text, and not blank.")
    return reader_id


reader_argument = click.argument("reader_id", metavar="ID", callback=_valid)


@click.group("readers")
def command() -> None:
    """Show or erase all that the project holds on one reader.

    \b
    Example:
      citydesk readers show r7
      citydesk readers erase r7
    """


@command.command()
@reader_argument
def show(reader_id: str) -> None:
    """Print a reader's clicks as JSON, and the files that hold them.

    \b
    Example:
      citydesk readers show r7 > r7.json
    """
    from citydesk.cleanup.readers import reader_data

    data = reader_data(Project.find(), reader_id)
    click.echo(json.dumps(data, indent=2, default=lambda time: time.isoformat()))
    if not (data["clicks"] or data["lists"] or data["reads"] or data["files"]):
        click.echo("Nothing is held on this reader.", err=True)


@command.command()
@reader_argument
def erase(reader_id: str) -> None:
    """Erase a reader from the store and from the project's copies of the log, for good.

    Later clicks with this id are dropped. It works with or without a running service, and lists
    the files that it may not change.

    \b
    Example:
      citydesk readers erase r7
    """
    from citydesk.cleanup.readers import erase_from_files, erase_from_store
    from citydesk.pipelines.runner import exclusive

    project = Project.find()
    clicks = erase_from_store(project, reader_id)
    click.echo(f"Erased. Clicks deleted from the store: {clicks:,}. Later ones will be dropped.")
    with exclusive(project):
        copies = erase_from_files(project, reader_id)
    for file in copies.removed:
        click.echo(printable(f"Removed from {file}"))
    click.echo("\nNot changed:")
    for file, reason in copies.kept.items():
        click.echo(printable(f"  {file}: {reason}"))
    click.echo(f"  {OUT_OF_REACH}.")
