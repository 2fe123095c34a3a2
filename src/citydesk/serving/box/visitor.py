"""What a request says about the browser that sent it."""

from collections.abc import Mapping
from typing import NamedTuple, Self

from cachetools import LRUCache
from crawlerdetect import CrawlerDetect

from citydesk.serving.box.limits import NEW_AGENTS, AddressLimits, network_of

LONGEST_AGENT = 300  # the search for a robot's name is slow

_crawlers, _verdicts = CrawlerDetect(), LRUCache[str, bool](10_000)


class Visitor(NamedTuple):
    network: str
    counts: bool = True  # not for a robot, or a page that nobody has opened yet
    may_have_id: bool = True
    context: Mapping[str, str] = {}

    @classmethod
    def of(cls, address: str, headers: Mapping[bytes, bytes], limits: AddressLimits) -> Self:
        agent = headers.get(b"user-agent", b"")[:LONGEST_AGENT].decode("latin-1")
        is_early = b"prefetch" in headers.get(b"sec-purpose", b"")  # a prerender says so too
        context = {"device": "mobile" if "Mobi" in agent else "desktop"}
        if region := headers.get(b"cf-region"):
            context["region"] = region[:100].decode("latin-1")
        network = network_of(address)
        counts = not (is_early or _is_robot(agent, network, limits))
        return cls(network, counts, headers.get(b"sec-gpc") != b"1", context)


def _is_robot(agent: str, network: str, limits: AddressLimits) -> bool:
    """A search takes milliseconds. So past an address's limit, a new agent passes for a robot."""
    if agent not in _verdicts:
        if not limits.allows(NEW_AGENTS, network):
            return True
        _verdicts[agent] = not agent.strip() or _crawlers.is_crawler(agent)
    return _verdicts[agent]
