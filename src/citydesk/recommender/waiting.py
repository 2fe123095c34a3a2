"""Clicks on names that no story has yet. A story often arrives just after its first readers."""

import re
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple

from citydesk.data.tables import DAY, NEVER
from citydesk.data.urls import is_url

WAITING_TIME, MOST_WAITING = 2 * DAY, 100_000
MOST_CLUES = 100


class WaitingClick(NamedTuple):
    reader_id: str
    name: str
    time: int
    context: tuple[int, ...]


class WaitingClicks:
    """The oldest give way. Nothing here is ever listed, saved or logged."""

    def __init__(self) -> None:
        self._clicks = OrderedDict[tuple[str, str], WaitingClick]()
        self._readers = defaultdict[str, dict[str, None]](dict)  # by name, in order of arrival
        self.newest = -NEVER

    def __len__(self) -> int:
        return len(self._clicks)

    def __iter__(self) -> Iterator[WaitingClick]:
        return iter(self._clicks.values())

    @property
    def reader_ids(self) -> list[str]:
        return [reader for reader, _ in self._clicks]

    def pages(self) -> dict[str, list[str]]:
        """The readers of each address, in order of the addresses' first clicks."""
        return {name: list(readers) for name, readers in self._readers.items() if is_url(name)}

    def readers_of(self, name: str) -> int:
        return len(self._readers.get(name, ()))

    def add(self, clicks: Iterable[WaitingClick], newest: int) -> None:
        """`newest` is the time of the latest click on anything."""
        self.newest = max(self.newest, newest)
        for click in clicks:
            self._clicks.setdefault(click[:2], click)
            self._readers[click.name][click.reader_id] = None
        while self._clicks:
            oldest = next(iter(self))
            if len(self) <= MOST_WAITING and oldest.time >= self.newest - WAITING_TIME:
                break
            self._remove(oldest.reader_id, oldest.name)

    def take(self, has_story: Callable[[str], bool], clues: Collection[str]) -> list[WaitingClick]:
        """Hand over the clicks whose story has arrived. Their names hold one of the clues."""
        names = list(self._readers)
        if (
            len(clues) <= MOST_CLUES
        ):  # after a crawler's visit, looking up every name takes a second
            holds_clue = re.compile("|".join(map(re.escape, clues))).search
            names = [name for name in names if holds_clue(name.lower())]
        names = list(filter(has_story, names))
        return [self._remove(reader, name) for name in names for reader in [*self._readers[name]]]

    def forget(self, reader_ids: Iterable[str]) -> None:
        gone = set(reader_ids)
        for reader, name in [key for key in self._clicks if key[0] in gone]:
            self._remove(reader, name)

    def _remove(self, reader: str, name: str) -> WaitingClick:
        del self._readers[name][reader]
        if not self._readers[name]:
            del self._readers[name]
        return self._clicks.pop((reader, name))
