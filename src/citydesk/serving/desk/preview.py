"""A box as a new reader would get it, with why each story is there. It counts as no view."""

import asyncio
from typing import NamedTuple

from citydesk.editorial.rules import Box
from citydesk.evaluation.ab.design import OWN
from citydesk.recommender.explain import chief_sources
from citydesk.recommender.request import Request
from citydesk.report import words
from citydesk.serving.desk.stories import Story, story_at
from citydesk.serving.lists import filters_of
from citydesk.serving.service import Service

NO_REASON = "Nothing else stands out"
SOURCES = words.EXPERTS | {
    **dict.fromkeys(("trending", "popularity"), "It is being read a lot"),
    **dict.fromkeys(("newest", "recency"), "It is new"),
    **dict.fromkeys(("transitions", "rules"), "Readers go on to it from here"),
    **dict.fromkeys(("vectors", "audiences", "sknn"), "Similar readers are reading it"),
    "related": "It is like the story above",
    "fallback": "It is new or much read",
}


class Preview(NamedTuple):
    ranker: str
    stories: list[tuple[Story, list[str]]]  # each with its reasons


async def preview(service: Service, box: Box, ranker: str, reading: str | None) -> Preview:
    if ranker == OWN:
        return Preview(ranker, [])
    live = None
    while live is not service.live:
        loaded = await service.rankers.ready(ranker, live := service.live)
    request = Request(reading=reading, ranker=loaded, linked=True, **filters_of(box))
    model, at = live.model, live.clock()
    ((articles, _),) = model.rank_many([request], at)
    stories = [story_at(service, code) for code in articles.tolist()]
    fusion, features = model.ranker(loaded).fusion, model.features(request, articles, at)
    sources = await asyncio.to_thread(chief_sources, fusion, features, articles)
    has_share = service.loader.rules.rules.min_local_share > 0
    reasons = (_reasons(*own, has_share) for own in zip(stories, sources, strict=True))
    return Preview(ranker, list(zip(stories, reasons, strict=True)))


def _reasons(story: Story, sources: list[str], has_share: bool) -> list[str]:
    if story.is_pinned:
        return ["An editor pinned it"]
    reasons = [SOURCES.get(name) or SOURCES.get(name.split(":")[0], name) for name in sources]
    if has_share and story.locality == "local":
        reasons.append("It counts towards the local share")
    return list(dict.fromkeys(reasons)) or [NO_REASON]
