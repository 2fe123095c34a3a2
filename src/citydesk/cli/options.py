"""Options that several commands share."""

from collections.abc import Callable
from typing import Any

import click


def set_option(help: str) -> Callable[[Any], Any]:
    return click.option("-S", "--set", "assignments", multiple=True, metavar="KEY=VALUE", help=help)
