"""A story as the desk shows it, and the search for one."""

import asyncio
import re
from typing import NamedTuple
from unicodedata import normalize

from citydesk.data.catalogue import Catalogue
from citydesk.data.tables import LOCALITIES, NEVER, now
from citydesk.errors import CitydeskError
from citydesk.serving.service import Service

MOST_FOUND = 20
AT_A_TIME = 2_000  # headlines, between which lists are answered


class Story(NamedTuple):
    id: str
    title: str
    url: str
    category: str
    locality: str
    published: int | None
    reads: int
    is_pinned: bool
    is_blocked: bool
    obstacle: str  # why else no box shows it

    @property
    def name(self) -> str:
        return self.title or f"Story {self.id}"


def story_at(service: Service, code: int) -> Story:
    live = service.live
    catalogue = live.model.catalogue
    rules = service.loader.rules.current().bound_to(catalogue)
    category, published = catalogue.category[code], int(catalogue.published[code])
    return Story(
        catalogue.ids.names[code],
        catalogue.text["title"][code],
        catalogue.text["url"][code],
        catalogue.categories.names[category] if category >= 0 else "",
        LOCALITIES[catalogue.locality[code]],
        None if published == NEVER else published,
        int(catalogue.reads[code]),
        code in rules.pins(live.clock()),
        bool(rules.blocked[code]),
        _obstacle(catalogue, code),
    )


def story_named(service: Service, name: str) -> Story:
    if (code := service.live.model.catalogue.code(name)) < 0:
        raise CitydeskError(f"There is no story “{name[:100]}”. Find it by its headline.")
    return story_at(service, code)


async def search(service: Service, query: str) -> list[Story]:
    """The story at this address, or else the newest whose headlines have every word."""
    catalogue = service.live.model.catalogue
    found = [catalogue.code(query)]
    if found[0] < 0 or query.isalnum():  # a word may happen to be an id
        found += await _with_words(catalogue, query)
    if catalogue is not service.live.model.catalogue:  # the champion has changed meanwhile
        return await search(service, query)
    return [story_at(service, code) for code in dict.fromkeys(found) if code >= 0]


async def _with_words(catalogue: Catalogue, query: str) -> list[int]:
    words = sorted(set(re.findall(r"\w+", normalize("NFC", query).casefold())), key=len)
    titles, newest, found = catalogue.text["title"], catalogue.by_publication[::-1], list[int]()
    for start in range(0, len(newest) if words else 0, AT_A_TIME):
        found += [
            code
            for code in newest[start : start + AT_A_TIME].tolist()
            if words[-1] in (title := titles[code].casefold()) and all(w in title for w in words)
        ]
        if len(found) >= MOST_FOUND:
            break
        await asyncio.sleep(0)
    return found[:MOST_FOUND]


def _obstacle(catalogue: Catalogue, code: int) -> str:
    if catalogue.withdrawn[code]:
        return "It has been withdrawn."
    if catalogue.unpublished[code]:
        return "It is no longer on the site."
    if now() < catalogue.published[code] < NEVER:
        return "It is not out yet."
    return "" if catalogue.linked[code] else "It lacks a headline or an address."
