"""From a box and a reader to a list that has an id, and from that id back to a click's place."""

from functools import lru_cache
from typing import Any

from citydesk.data.catalogue import Catalogue
from citydesk.data.tables import DAY, now
from citydesk.editorial.rules import DEFAULT_BOX, Box
from citydesk.errors import CitydeskError
from citydesk.evaluation.ab.design import OWN, ABTest
from citydesk.recommender.request import Request
from citydesk.serving.list_ids import ListIds, new_nonce
from citydesk.serving.messages import RecommendationQuery
from citydesk.serving.service import Service
from citydesk.store.editorial_changes import choice_of, ranker_of
from citydesk.store.rows import PAGE_VIEW, Impression, ListClick, ShownList, StoredClick

FILTERS = "category", "locality", "max_age_hours", "paywalled"
REMEMBERED_NAMES = 2_000  # most views are of few pages, and reading an address is slow


def new_page_view() -> str:
    return PAGE_VIEW + new_nonce(now())


def filters_of(box: Box) -> dict[str, Any]:
    return {"k": box.length, **{name: getattr(box, name) for name in FILTERS}}


class Lists:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._found_in: tuple[Catalogue, int] | None = None
        self.ids = ListIds(
            service.store.secret, int(service.project.params.serving.keep_days * DAY)
        )

    @property
    def boxes(self) -> dict[str, Box]:
        rules = self._service.loader.rules
        rules.refresh()
        return rules.rules.all_boxes

    def rankers(self) -> set[str]:
        """All that a box may ask for."""
        service = self._service
        chosen = {ranker_of(name, box, service.choices) for name, box in self.boxes.items()}
        return chosen.union(*(test.arms for test in service.tests)) - {OWN}

    async def rankers_of(self, name: str, box: Box) -> list[str]:
        """What draws this box now: each arm of its test, or else its one ranker."""
        test = self.test_of(name)
        named = test.arms if test else [ranker_of(name, box, self._service.choices)]
        return [ranker if await self._is_ready(ranker, True) else "" for ranker in named]

    async def for_site(self, query: RecommendationQuery) -> dict[str, Any]:
        """A call that names no box is the default one's, but for its length and filters."""
        name, boxes = query.box or DEFAULT_BOX, self.boxes
        if name not in boxes:
            raise CitydeskError(
                f"There is no box {name!r:.70}. editorial.yaml has {', '.join(boxes)}."
            )
        given = query.model_fields_set.intersection(("k", *FILTERS))
        filters = filters_of(boxes[name]) if query.box else {}
        request = Request(
            query.reader_id or None,
            context=query.model_extra,
            exclude=query.exclude or None,
            reading=query.reading or None,
            ranker=query.ranker,
            **filters | {one: getattr(query, one) for one in given},
        )
        return await self.draw(request, name, boxes[name], query.reader_id or new_page_view())

    async def draw(
        self, request: Request, name: str, box: Box, unit: str, in_browser: bool = False
    ) -> dict[str, Any]:
        """A request that names its ranker takes no part in a test."""
        service, test_name, arm = self._service, "", ""
        if not request.ranker:
            test = self.test_of(name)
            if test and (in_browser or OWN not in test.arms):
                test_name, arm = test.name, test.arm_of(unit, service.store.secret)
            request.ranker = arm or ranker_of(name, box, service.choices)
            if not await self._is_ready(request.ranker, in_browser):
                request.ranker = test_name = arm = ""
        if request.ranker == OWN and in_browser:
            answer: dict[str, Any] = {"articles": [], "model_version": OWN}
        else:
            answer = await service.recommend(request)
        time, listed = now(), answer["articles"]
        shown = ShownList(
            new_nonce(time),
            time,
            name,
            answer["model_version"],
            test_name,
            arm,
            unit,
            None if request.reader_id is None else unit,
            self.story(str(request.reading or "")),
            [article["article_id"] for article in listed],
            [article["locality"] == "local" for article in listed],
        )
        return answer | {"list_id": self.ids.seal(shown), "arm": arm or None}

    def has_rival(self, name: str, box: Box) -> bool:
        """Whether the site's own box is in its test, or was in the one that chose its ranker."""
        if (test := self.test_of(name)) and OWN in test.arms:
            return True
        choice = choice_of(name, box, self._service.choices)
        return bool(choice and choice.value.get("against_own"))

    def story(self, name: str) -> str:
        """The id of the story with this id or address. Empty if there is none."""
        catalogue = self._service.live.model.catalogue
        if self._found_in != (catalogue, catalogue.revision):
            self._found_in = catalogue, catalogue.revision
            self._code = lru_cache(REMEMBERED_NAMES)(catalogue.code)
        return catalogue.ids.names[code] if (code := self._code(name)) >= 0 else ""

    def click_on_article(self, list_id: str, click: StoredClick) -> Impression | None:
        """None unless this reader was given this article in that list."""
        shown = self.ids.open(list_id)
        if shown and shown.reader_id in (None, click.reader_id):
            for place, listed in enumerate(shown.articles, start=1):
                if click.article_id in (listed, self.story(listed)):  # its id may have changed
                    return click_at(shown, place, click.time, click.reader_id)
        return None

    def test_of(self, box: str) -> ABTest | None:
        return next((test for test in self._service.tests if test.covers(box)), None)

    async def _is_ready(self, ranker: str, in_browser: bool) -> bool:
        """A ranker that does not load must not leave the site without its box."""
        service = self._service
        if ranker == OWN:
            return in_browser
        if ranker not in service.rankers.failing:
            try:
                await service.rankers.ready(ranker, service.live)
            except Exception as error:
                service.rankers.failing[ranker] = error
        return ranker not in service.rankers.failing


def click_at(shown: ShownList, place: int, time: int, reader_id: str | None) -> Impression:
    article, is_local = shown.articles[place - 1], shown.local[place - 1]
    return Impression(shown, ListClick(place, article, is_local, time, reader_id))
