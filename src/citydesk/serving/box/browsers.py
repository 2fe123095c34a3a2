"""What the service makes of a page view, a box that was seen, and a click in one."""

from functools import partial
from typing import Any

from citydesk.data.catalogue import LOCAL
from citydesk.data.context import REFERRER, context_value
from citydesk.data.tables import MINUTE, web_address
from citydesk.data.urls import as_link, canonical_url
from citydesk.editorial.rules import Box
from citydesk.evaluation.ab.design import OWN
from citydesk.ingest.origins import with_spellings
from citydesk.project.params import Params
from citydesk.project.settings import with_scheme
from citydesk.recommender.intake import stored_name
from citydesk.recommender.request import Request
from citydesk.serving import monitoring
from citydesk.serving.box import limits, messages
from citydesk.serving.box.erasures import Erasures
from citydesk.serving.box.visitor import Visitor
from citydesk.serving.lists import Lists, click_at, filters_of, new_page_view
from citydesk.serving.messages import MAX_ID_BYTES, RequestError
from citydesk.serving.normalise import is_no_story
from citydesk.serving.service import Service
from citydesk.store.rows import BOX_READER, Impression, ListClick, ShownList, StoredClick, Writes

READING_TIME = MINUTE  # of the story before, which nobody has timed
STORY_FIELDS = tuple(messages.DrawnStory.model_fields)


class Browsers:
    def __init__(self, service: Service, lists: Lists) -> None:
        self._service, self._lists, self.limits = service, lists, limits.AddressLimits()
        self.origins = _origins(service.project.params)
        self.erasures = Erasures(service)

    async def view(self, view: messages.View, visitor: Visitor) -> list[dict[str, Any] | None]:
        """Counts it, and draws its boxes."""
        lists, referrer = self._lists, web_address(view.referrer)
        reader_id = BOX_READER + view.reader if view.reader and visitor.may_have_id else None
        story, before = lists.story(view.url), lists.story(referrer)
        site = {REFERRER: context_value(REFERRER, referrer)[:200]} if referrer else {}
        context, unit = {**visitor.context, **site}, reader_id or new_page_view()
        earlier = list(filter(None, map(lists.ids.open, view.shown)))
        if earlier:  # a box that came later joins its page's view
            unit = reader_id or next((one.unit for one in earlier if not one.reader_id), unit)
        elif view.counts and visitor.counts and not (story and story == before):
            click = StoredClick(unit, story, self._service.live.present(), context)
            self._count(click, view.url, before, visitor.network)
        # With no id, training sees a history of one story. So the one before is only left out.
        taken = [*filter(None, [before]), *(name for one in earlier for name in one.articles)]
        request = partial(Request, reader_id, context=context, reading=story or None, linked=True)
        boxes, drawn = lists.boxes, list[dict[str, Any] | None]()
        for name in view.boxes:
            if box := boxes.get(name):
                asked = request(exclude=taken or None, **filters_of(box))
                answer = await lists.draw(asked, name, box, unit, in_browser=True)
                taken += [article["article_id"] for article in answer["articles"]]
            drawn.append(_drawn(box, answer, lists.has_rival(name, box)) if box else None)
        return drawn

    def seen(self, seen: messages.Seen, visitor: Visitor) -> None:
        """It counts only where a click in it would, or the click rate would fall."""
        shown, network = self._lists.ids.open(seen.list_id), visitor.network
        allows, has_room = self.limits.allows, self.limits.has_room
        if not (shown and visitor.counts and has_room(limits.BOX_CLICKS, network)):
            return
        if allows(limits.BOXES_SEEN, network):
            in_test = bool(shown.test) and has_room(limits.CLICKS_IN_TESTS, network)
            in_test = in_test and allows(limits.SEEN_IN_TESTS, network)
            is_empty = seen.empty and shown.version == OWN
            self._service.write_soon(impressions=[Impression(shown, None, is_empty, in_test)])

    async def click(self, click: messages.Click, visitor: Visitor) -> None:
        """It is on disk when this returns."""
        shown, network = self._lists.ids.open(click.list_id), visitor.network
        if not (shown and visitor.counts and (clicked := self._clicked(shown, click))):
            return
        allows = partial(self.limits.allows, network=network, list_id=shown.list_id)
        if allows(limits.BOX_CLICKS):
            in_test = bool(shown.test) and click.counts and allows(limits.CLICKS_IN_TESTS)
            clicked = clicked._replace(may_be_in_test=in_test, counts=click.counts)
            await self._service.write(Writes(impressions=[clicked]))

    def _clicked(self, shown: ShownList, click: messages.Click) -> Impression | None:
        live = self._service.live
        if shown.version == OWN:
            story, catalogue = self._lists.story(click.url), live.model.catalogue
            is_local = bool(story and catalogue.locality[catalogue.code(story)] == LOCAL)
            return Impression(shown, ListClick(0, story, is_local, live.present(), shown.reader_id))
        is_listed = 1 <= click.place <= len(shown.articles)
        return click_at(shown, click.place, live.present(), shown.reader_id) if is_listed else None

    def forget(self, reader: str, visitor: Visitor) -> None:
        is_allowed = self.limits.allows(limits.ERASURES, visitor.network)
        if not (is_allowed and self.erasures.add(BOX_READER + reader)):
            raise RequestError(429, "Too many erasures have been asked for. Try again in an hour.")

    def _count(self, click: StoredClick, url: str, before: str, network: str) -> None:
        """A page that no story has yet waits for one, if it is the site's own."""
        allows, subject = self.limits.allows, click.article_id
        if not subject:
            if not self._may_be_a_story(url):
                return
            click = click._replace(article_id=stored_name(url), waiting=True)
            subject = canonical_url(url)
        has_room = allows(limits.VIEWS, network)
        has_room = has_room and (not click.waiting or allows(limits.UNKNOWN_PAGES, network))
        counts = has_room and allows(limits.VIEWS_OF_A_STORY, network, subject)
        self.limits.note_view(not counts)
        self._service.problems.mark("limits", self.limits.discard_too_many)
        rows = []
        if counts:
            monitoring.stored("views").inc()
            if before:
                # Training asks as that page loads, with the context that its box was given.
                context = {name: text for name, text in click.context.items() if name != REFERRER}
                earlier = StoredClick(click.reader_id, before, click.time - READING_TIME, context)
                rows.append(earlier._replace(history_only=True))
            rows.append(click)
        elif has_room and not click.waiting and click.reader_id.startswith(BOX_READER):
            rows.append(click._replace(history_only=True))  # many readers may share an address
        self._service.write_soon(rows)

    def _may_be_a_story(self, url: str) -> bool:
        name, pattern = stored_name(url), self._service.project.params.data.article_pattern
        is_own = "/".join(url.lower().split("/", 3)[:3]) in self.origins
        can_be_stored = "\0" not in name and len(name.encode()) <= MAX_ID_BYTES  # once unquoted
        return is_own and can_be_stored and not is_no_story(name, pattern)


def _origins(params: Params) -> set[str]:
    serving = params.serving
    sources = [*serving.sites, *filter(None, (serving.feed, params.data.address))]
    return with_spellings(list(map(with_scheme, serving.origins)) or sources)


def _drawn(box: Box, answer: dict[str, Any], has_rival: bool) -> dict[str, Any]:
    return {
        "heading": box.heading,
        "layout": box.layout,
        "articles": [
            {name: article[name] for name in STORY_FIELDS} | {"url": as_link(article["url"])}
            for article in answer["articles"]
        ],
        "list_id": answer["list_id"],
        "arm": answer["arm"],
        "is_own": answer["model_version"] == OWN,
        "own": box.own if has_rival or answer["model_version"] == OWN else None,
    }
