"""citydesk backup"""

from pathlib import Path

import click

from citydesk.cli.text import printable
from citydesk.project.folder import Project


@click.command("backup")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def command(file: Path) -> None:
    """Save all that cannot be rebuilt in one file.

    That is the store, the registry with its models, and the project's own files. It is safe while
    the service and a run go on. FILE holds reader ids, the token and the editors' password, so only
    you can read it. An earlier backup of that name is replaced once the new one is whole.

    \b
    Example:
      citydesk backup /backups/newsroom.zip
    """
    from citydesk.backup.create import back_up

    try:
        left_out = back_up(Project.find(), file)
    except OSError as error:
        raise click.ClickException(
            f"No backup was made: {error}. Check the disk's free space and permissions."
        ) from None
    click.echo(f"Wrote {file} ({file.stat().st_size / 1e6:,.1f} MB).")
    click.echo("Left out: git's history, DVC's cache, and what a run makes again.")
    for part in left_out:
        click.echo(printable(f"Left out, and yours to back up: {part}."))
