"""Asks WordPress whether the stories that are being listed are still published."""

import asyncio
import re

from citydesk.data.urls import parse_url
from citydesk.ingest import wordpress
from citydesk.ingest.wordpress import PostState
from citydesk.serving.polling.listed import ListedStories, unpublished_stories
from citydesk.serving.polling.rows import article_row, write_rows
from citydesk.serving.polling.source import SourcePoller
from citydesk.serving.service import Service

NEW_READERS_STORIES = 100
MAX_UNPUBLISHED = 100  # the poll brings the others back, since WordPress marks them as modified
_POST_ID = re.compile(r"[1-9][0-9]{0,17}")


class WordPressChecks:
    def __init__(self, service: Service, poller: SourcePoller, listed: ListedStories) -> None:
        self._service, self._poller, self._listed = service, poller, listed
        self._confirmed: set[str] = set()  # WordPress has had a post of this id at this address

    async def check(self) -> None:
        service, poller, posts = self._service, self._poller, self._posts()
        entries = poller.entries.items()
        newest = [poller.own_ids[story] for story, row in entries if row.status == "published"]
        states = await asyncio.to_thread(
            wordpress.post_states, poller.api or "", list(posts.values()), newest[:3]
        )
        sources = await asyncio.to_thread(service.store.sources, list(posts))
        catalogue, changes = service.live.model.catalogue, []
        is_numbered_alike = all(own == story for story, own in poller.own_ids.items())
        hosts = {parse_url(row.url).host for _, row in entries if row.url} | {""}
        for story, post in posts.items():
            if (state := states.get(post)) is None or (code := catalogue.ids.get(story)) < 0:
                continue
            url, source = catalogue.text["url"][code], sources.get(story)
            if state.url and catalogue.index.find(state.url) == story:
                self._confirmed.add(story)
            is_from_there = source == "wordpress" or (
                source != "api" and url and parse_url(url).host in hosts
            )
            if not (
                story in poller.own_ids
                or story in self._confirmed
                or (is_numbered_alike and is_from_there)
            ):
                continue
            if source == "api" and state.is_published:
                continue  # what was posted stands
            if state != PostState(not catalogue.unpublished[code], state.url and url):
                status = "published" if state.is_published else "unpublished"
                changes.append(
                    article_row({"article_id": story, "status": status, "url": state.url})
                )
        await write_rows(service, list(filter(None, changes)), "wordpress")

    def _posts(self) -> dict[str, str]:
        """The post that each story may be."""
        stories = [
            *self._listed.for_a_new_reader(NEW_READERS_STORIES),
            *self._listed.of_all_workers(),
            *unpublished_stories(self._service.live.model.catalogue)[:MAX_UNPUBLISHED],
        ]
        posts = {story: self._poller.own_ids.get(story, story) for story in stories}
        return {story: post for story, post in posts.items() if _POST_ID.fullmatch(post)}
