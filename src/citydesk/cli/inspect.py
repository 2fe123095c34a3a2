"""`citydesk inspect`"""

import click

from citydesk.cli.options import set_option
from citydesk.project.folder import Project
from citydesk.project.params import Params, override


@click.command("inspect")
@click.argument("file", required=False)
@click.option("--articles", metavar="SOURCE", help="Articles to match the clicks with.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@set_option("A data setting, on top of the project's if there is one.")
def command(
    file: str | None, articles: str | None, as_json: bool, assignments: tuple[str, ...]
) -> None:
    """Show how a click log or an article source is read.

    FILE is a file, a folder, a glob or an address.

    \b
    Example:
      citydesk inspect ga4-export/ --articles https://example.com/wp-json
      citydesk inspect clicks.csv -S data.dates=day_first -S data.timezone=Europe/Oslo
    """
    if not file and not articles:
        raise click.UsageError("Name the file to inspect.")

    from citydesk.ingest.inspection import inspect

    project = Project.around()
    params = override(project.params if project else Params(), assignments)
    summary = inspect(file, articles, params.data)
    click.echo(summary.model_dump_json(indent=2) if as_json else summary)
