"""citydesk restore"""

from pathlib import Path

import click

from citydesk.project.folder import Project


@click.command("restore")
@click.argument(
    "file", required=False, type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
@click.argument("folder", metavar="[DIR]", required=False, type=click.Path(path_type=Path))
@click.option("--store-only", is_flag=True, help="Leave the project's files and models alone.")
@click.option("--force", is_flag=True, help="Overwrite what is there, though it may be newer.")
@click.option(
    "--without-backup", is_flag=True, help="Go on with what is left of a lost store, or a new one."
)
def command(
    file: Path | None, folder: Path | None, store_only: bool, force: bool, without_backup: bool
) -> None:
    """Bring back a project, or its lost store, from a backup.

    DIR is by default the project around the current folder, or else that folder. An empty one gets
    everything. A project that has lost its store gets only that. What it has recorded of later
    withdrawals and erasures is applied again. Stop the service first.

    \b
    Example:
      citydesk restore /backups/newsroom.zip newsroom
      citydesk restore --without-backup
    """
    if without_backup == bool(file):
        raise click.UsageError("Give either a backup's FILE or --without-backup.")
    from citydesk.backup.restore import accept_store, restore

    if file:
        here = Project.around() or Project(Path.cwd())
        steps = restore(file, folder or here.root, force=force, store_only=store_only)
    else:
        steps = accept_store(Project.find())
    try:
        for step in steps:
            click.echo(step)
    except OSError as error:
        raise click.ClickException(
            f"The restore stopped: {error}. Check the disk's free space and permissions, and "
            "restore again."
        ) from None
