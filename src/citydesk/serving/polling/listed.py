"""The stories whose state at their source matters now."""

import asyncio
import json
import os
import time
from contextlib import suppress

import numpy as np

from citydesk.data.catalogue import Catalogue
from citydesk.files import write_atomically
from citydesk.recommender.request import Request
from citydesk.serving.service import Service

LISTED_SECONDS = 180  # for how long after its last answer a story counts as being listed


class ListedStories:
    """One worker asks the site about them, so the others leave theirs in a file each."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._folder = service.project.state / "listed"

    async def share(self) -> None:
        if stories := self._own():
            file = self._folder / f"{os.getpid()}.json"
            with suppress(OSError):  # a full disk is reported by the store
                await asyncio.to_thread(write_atomically, file, json.dumps(stories))

    def of_all_workers(self) -> list[str]:
        stories = self._own()
        for file in self._folder.glob("[0-9]*.json"):
            with suppress(OSError, ValueError):
                if time.time() - file.stat().st_mtime > LISTED_SECONDS:
                    file.unlink()
                else:
                    stories += json.loads(file.read_text())
        known = self._service.live.model.catalogue.ids
        return [story for story in dict.fromkeys(stories) if known.get(story) >= 0]

    def for_a_new_reader(self, count: int) -> list[str]:
        """These are listed as soon as anybody asks."""
        live = self._service.live
        ((articles, _),) = live.model.rank_many([Request(k=count)], live.clock())
        return [live.model.catalogue.ids.names[code] for code in articles.tolist()]

    def _own(self) -> list[str]:
        listed, oldest = self._service.listed, time.monotonic() - LISTED_SECONDS
        return [story for story, moment in listed.items() if moment > oldest]


def unpublished_stories(catalogue: Catalogue) -> list[str]:
    """Those that left last come first: they are the likeliest to come back."""
    codes = np.flatnonzero(catalogue.unpublished)
    order = np.lexsort((catalogue.published[codes], catalogue.revised[codes]))[::-1]
    return [catalogue.ids.names[code] for code in codes[order].tolist()]
