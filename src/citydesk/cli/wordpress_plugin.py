"""citydesk wordpress-plugin"""

from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import click

PLUGIN = Path(__file__).parents[1] / "serving/box/wordpress"


@click.command("wordpress-plugin")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path), default="citydesk.zip")
def command(file: Path) -> None:
    """Write the plugin that shows the box on a WordPress site.

    FILE is citydesk.zip by default. It is the same for every site, and holds no secret.

    \b
    Example:
      citydesk wordpress-plugin
    """
    try:
        with ZipFile(file, "w", ZIP_DEFLATED, strict_timestamps=False) as archive:
            for path in sorted(PLUGIN.iterdir()):
                archive.write(path, f"citydesk/{path.name}")
    except OSError as error:
        raise click.ClickException(
            f"{file} cannot be written ({error.strerror}). Name another."
        ) from None
    click.echo(f"Wrote {file}. In WordPress, upload it under Plugins > Add New, and activate it.")
    click.echo("Then give the service's address under Settings > Reading.")
