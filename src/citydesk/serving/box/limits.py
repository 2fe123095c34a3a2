"""How much one network address may count. Past a limit it still gets its lists."""

from collections import deque
from contextlib import suppress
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
NEW_AGENTS = Limit("agents", 60, 200)
ERASURES = Limit("erasures", 20, 100)


def network_of(address: str) -> str:
    """Whoever has one IPv6 address has the whole /64."""
    with suppress(ValueError):
        if ":" in address:
            parsed = IPv6Address(address)
            return str(parsed.ipv4_mapped or int(parsed) >> 64)
    return address


class AddressLimits:
    """In one worker's memory, under hashes that mean nothing outside it."""

    def __init__(self) -> None:
        self._counters = LRUCache[int, list[int]](MOST_COUNTERS)
        self._recent, self._discarded = deque[bool](), 0

    def allows(self, limit: Limit, network: str, subject: str = "") -> bool:
        """It counts if so. The hour and the day begin with the first that counts in them."""
        key, second = hash((limit.name, network, subject)), int(monotonic())
        if (counter := self._counters.get(key)) is None:
            counter = self._counters[key] = [0, 0, 0, 0]
        hour_ends, hourly, day_ends, daily = counter
        if second >= hour_ends:
            hour_ends, hourly = second + 3600, 0
        if second >= day_ends:
            day_ends, daily = second + 24 * 3600, 0
        if hourly >= limit.hourly or daily >= limit.daily:
            return False
        counter[:] = hour_ends, hourly + 1, day_ends, daily + 1
        return True

    def note_view(self, is_discarded: bool) -> None:
        self._recent.append(is_discarded)
        self._discarded += is_discarded
        if len(self._recent) > RECENT_VIEWS:
            self._discarded -= self._recent.popleft()

    @property
    def discard_too_many(self) -> bool:
        return self._discarded >= FEWEST_DISCARDED and 10 * self._discarded > len(self._recent)
