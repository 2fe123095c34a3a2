"""What a request says about the browser that sent it."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple, Self

from crawlerdetect import CrawlerDetect

from citydesk.serving.box.limits import network_of

LONGEST_AGENT = 300  # the search for a robot's name is slow

_crawlers = CrawlerDetect()


class Visitor(NamedTuple):
    network: str
    counts: bool = True  # not for a robot, or a page that nobody has opened yet
    may_have_id: bool = True
    context: Mapping[str, str] = {}

    @classmethod
    def of(cls, address: str, headers: Mapping[str, str]) -> Self:
        agent = headers.get("user-agent", "")[:LONGEST_AGENT]
        is_early = "prefetch" in headers.get("sec-purpose", "")  # a prerender says so too
        context = {"device": "mobile" if "Mobi" in agent else "desktop"}
        if region := headers.get("cf-region"):
            context["region"] = region[:100]
        counts = not (is_early or _is_robot(agent))
        return cls(network_of(address), counts, headers.get("sec-gpc") != "1", context)


@lru_cache(4096)
def _is_robot(agent: str) -> bool:
    return not agent.strip() or _crawlers.is_crawler(agent)
