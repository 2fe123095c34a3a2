"""The `citydesk` command. Each subcommand is the object `command` in the module of its name."""

import importlib
from typing import Any

import click

from citydesk.environment import quieten
from citydesk.errors import CitydeskError

COMMANDS = (
    "init", "inspect", "run", "report", "ui", "models", "recommend", "serve",
    "rules", "label", "tune", "study",
)  # fmt: skip


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return importlib.import_module(f"citydesk.cli.{cmd_name}").command

    def invoke(self, ctx: click.Context) -> Any:
        quieten()
        try:
            return super().invoke(ctx)
        except CitydeskError as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="citydesk")
def main() -> None:
    """Train, track and serve recommenders for local news.

    \b
    Example:
      citydesk init newsroom --clicks clicks.csv --articles articles.csv
      cd newsroom && citydesk run
    """
