"""How much one network address may count. Past a limit it still gets its lists."""

from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import IPv6Address
from time import monotonic
from typing import NamedTuple

from cachetools import LRUCache

MOST_COUNTERS = 100_000  # the one that has been idle longest gives way
RECENT_VIEWS, FEWEST_DISCARDED = 500, 10


class Limit(NamedTuple):
    name: str
    hourly: int
    daily: int


VIEWS = Limit("views", 300, 1_000)
VIEWS_OF_A_STORY = Limit("story", 2, 5)
UNKNOWN_PAGES = Limit("unknown", 20, 100)  # several of them may turn out to be one story
BOXES_SEEN = Limit("seen", 300, 1_000)
BOX_CLICKS = Limit("clicks", 20, 20)
# With no id each page view is a unit, so one caller could pick an arm and decide its test.
SEEN_IN_TESTS, CLICKS_IN_TESTS = Limit("test seen", 50, 50), Limit("test clicks", 3, 3)
NEW_AGENTS = Limit("agents", 60, 200)
ERASURES = Limit("erasures", 20, 100)


def network_of(address: str) -> str:
    """Whoever has one IPv6 address has the whole /64."""
    with suppress(ValueError):
        if ":" in address:
            parsed = IPv6Address(address)
            return str(parsed.ipv4_mapped or int(parsed) >> 64)
    return address


@dataclass(slots=True)
class _Counter:
    """The hour and the day begin with the first call in them."""

    hour_ends: int = 0
    hourly: int = 0
    day_ends: int = 0
    daily: int = 0
    lists: tuple[str, ...] = ()

    def has_room(self, limit: Limit) -> bool:
        second = int(monotonic())
        if second >= self.hour_ends:
            self.hour_ends, self.hourly = second + 3600, 0
        if second >= self.day_ends:
            self.day_ends, self.daily, self.lists = second + 24 * 3600, 0, ()
        return self.hourly < limit.hourly and self.daily < limit.daily


class AddressLimits:
    """In one worker's memory, under hashes that mean nothing outside it."""

    def __init__(self) -> None:
        self._counters = LRUCache[int, _Counter](MOST_COUNTERS)
        self._recent, self._discarded = deque[bool](), 0

    def allows(self, limit: Limit, network: str, subject: str = "", list_id: str = "") -> bool:
        """It counts if so, but only once for the same list."""
        key = hash((limit.name, network, subject))
        if (counter := self._counters.get(key)) is None:
            counter = self._counters[key] = _Counter()
        has_room = counter.has_room(limit)
        if list_id in counter.lists:
            return True
        if has_room:
            counter.hourly += 1
            counter.daily += 1
            counter.lists += (list_id,) if list_id else ()
        return has_room

    def has_room(self, limit: Limit, network: str) -> bool:
        counter = self._counters.get(hash((limit.name, network, "")))
        return counter is None or counter.has_room(limit)

    def note_view(self, is_discarded: bool) -> None:
        self._recent.append(is_discarded)
        self._discarded += is_discarded
        if len(self._recent) > RECENT_VIEWS:
            self._discarded -= self._recent.popleft()

    @property
    def discard_too_many(self) -> bool:
        return self._discarded >= FEWEST_DISCARDED and 10 * self._discarded > len(self._recent)
