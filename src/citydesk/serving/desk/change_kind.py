"""What a page says about each kind of change that it stores."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from citydesk.serving.service import Service
from citydesk.store.editorial_changes import EditorialChange


class ChangeKind(NamedTuple):
    describe: Callable[[EditorialChange], str]  # in a sentence
    # If that takes more than marking its row, which this then does too.
    undo: Callable[[Service, EditorialChange], Awaitable[None]] | None = None
