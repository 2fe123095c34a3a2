"""The `citydesk` command. Each subcommand is the object `command` in the module of its name."""

import ast
import importlib
from pathlib import Path
from typing import Any

import click

from citydesk.environment import quieten
from citydesk.errors import CitydeskError

COMMANDS = (
    "demo", "init", "inspect", "run", "report", "ui", "models", "recommend", "serve",
    "ab", "stats", "rules", "readers", "backup", "restore", "label", "tune", "study",
    "wordpress-plugin",
)  # fmt: skip
CONTEXT = {"help_option_names": ["-h", "--help"], "show_default": True}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return importlib.import_module(f"citydesk.cli.{_module(cmd_name)}").command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, _summary(name)) for name in COMMANDS])

    def invoke(self, ctx: click.Context) -> Any:
        quieten()
        try:
            return super().invoke(ctx)
        except CitydeskError as error:
            raise click.ClickException(str(error)) from None
        except PermissionError as error:
            raise click.ClickException(f"{error}. Run this as the user who owns it.") from None


def _module(name: str) -> str:
    return name.replace("-", "_")


def _summary(name: str) -> str:
    """The first line of a command's help, from its source, so that --help imports none of them."""
    body = ast.parse(Path(__file__).with_name(f"{_module(name)}.py").read_bytes()).body
    functions = {node.name: node for node in body if isinstance(node, ast.FunctionDef)}
    return str(ast.get_docstring(functions["command"])).partition("\n")[0]


@click.group(cls=Commands, context_settings=CONTEXT)
@click.version_option(package_name="citydesk")
def main() -> None:
    """Train, track and serve recommenders for local news.

    \b
    Example:
      citydesk init newsroom --clicks clicks.csv --articles articles.csv
      cd newsroom && citydesk run
    """
