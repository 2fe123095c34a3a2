"""A model that follows the store. Whatever it learns, it learns by reading the store in order."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from itertools import chain, groupby
from typing import Any, NamedTuple

import numpy as np

from citydesk.data.article_index import ArticleIndex
from citydesk.data.tables import CLOCK_SKEW, now
from citydesk.data.urls import is_url
from citydesk.errors import CitydeskError
from citydesk.labels.files import LabelFiles
from citydesk.project.folder import Project
from citydesk.recommender.ranker import STARTER
from citydesk.recommender.recommender import Recommender
from citydesk.store.articles import StoredArticle
from citydesk.store.desk_corrections import (
    DeskCorrections,
    corrections_at,
    read_corrections,
    set_localities,
    take_out,
)
from citydesk.store.editorial_changes import EditorialChange
from citydesk.store.project_store import ProjectStore
from citydesk.store.rows import ArticleChange, Position, StoredClick, Withdrawal
from citydesk.store.store import Store

Step = list[StoredClick] | ArticleChange | Withdrawal


class Changes(NamedTuple):
    head: int
    erased: Sequence[str]
    steps: Iterable[Step]
    corrections: Sequence[EditorialChange]


class Progress(NamedTuple):
    head: int  # the model has taken in the store up to this number
    logged: int  # and up to this one, its clicks and articles came with the last run's log
    log_end: int  # the time of that log's last click
    began: int  # when it was built from the bundle
    export_end: int  # the time of the last click that the log has from an export

    @classmethod
    def start(cls, model: Recommender, store: Store) -> Progress:
        identity, _, rest = model.store_version.partition(":")
        is_in_log = identity == store.identity and rest.endswith(":all")
        logged = int(rest.partition(":")[0]) if is_in_log else 0
        return cls(0, logged, model.newest, now(), model.intake.export_end)


class LiveModel:
    def __init__(
        self,
        model: Recommender,
        version: str,
        store: Store,
        corrections: Mapping[str, str],
        progress: Progress | None = None,
    ) -> None:
        self.model = model
        self.version = version
        self.key = ""  # a digest of all that it was loaded from
        self.progress = progress or Progress.start(model, store)
        self._store = store
        self._corrections = corrections
        urls = list(filter(is_url, corrections))
        self._corrected_urls = ArticleIndex(urls, urls)
        if progress is None:
            take_out(model.catalogue, corrections_at(store, model.store_version))
            self._correct_known()
        self.desk = DeskCorrections(model.catalogue)
        # The rest may be about stories that are still to be replayed.
        known = model.catalogue.ids
        self.desk.follow([one for one in read_corrections(store) if known.get(one.subject) >= 0])
        self._has_caught_up = False

    @property
    def name(self) -> str:
        """Its version's number. The starter is called that, registered or not."""
        return STARTER if self.model.about.fusion == STARTER else self.version

    def clock(self) -> int:
        """Now, unless the model has seen a later click."""
        return max(now(), self.model.newest + 1)

    def is_ahead(self) -> bool:
        """Whether it took in clicks while the clock was ahead. Only a new load undoes that."""
        return self.model.newest > self._latest_credible()

    def age(self) -> int:
        """Since it was built from the bundle, also across restarts."""
        return now() - self.progress.began

    def present(self) -> int:
        """The time of what arrives now."""
        return now() if self.is_ahead() else self.clock()

    def embargoed(self) -> list[str]:
        """What `clock` would give away."""
        if not self.is_ahead():
            return []
        catalogue = self.model.catalogue
        early = (catalogue.published > now()) & (catalogue.published <= self.clock())
        return [catalogue.ids.names[code] for code in np.flatnonzero(early).tolist()]

    def fetch(self, position: Position, likely_erased: Sequence[str] = ()) -> Changes:
        """What is new up to a position. It changes nothing, so the model can answer meanwhile.

        The store names an erased reader by a digest. The likely ids are tried first.
        """
        head, logged = self.progress[:2]
        edits, erased = list[ArticleChange | Withdrawal](), list[str]()
        if position.edited > head:
            store, span = self._store, (head, position.head)
            changes = store.article_changes(max(head, logged), position.head)
            edits = sorted([*changes, *store.withdrawals(*span)], key=lambda edit: edit.number)
            erased = store.identify(store.erasures(*span), chain(likely_erased, self._reader_ids()))
        after = head if self._has_caught_up else 0
        is_new = position.edited > after
        corrections = read_corrections(self._store, after, position.head) if is_new else []
        return Changes(position.head, erased, self._steps(edits, head, position.head), corrections)

    def apply(self, changes: Changes) -> None:
        # First: one change that fails must not hold up all later ones.
        self.progress = self.progress._replace(head=changes.head)
        if changes.erased:
            self.model.forget(changes.erased)
        try:
            for step in changes.steps:
                self._take(step)
        finally:
            self.desk.follow(changes.corrections)
            self._has_caught_up = True

    def catch_up(self) -> None:
        """Take in the whole store, a page at a time. For a model that is not yet in service."""
        self.apply(self.fetch(self._store.position()))

    def correction_of(self, code: int) -> str | None:
        """In the project's files."""
        return self._correction(self.model.catalogue.ids.names[code], code)

    def _take(self, step: Step) -> None:
        if isinstance(step, ArticleChange):
            with self.desk.lifted():
                self._add_articles(step.articles)
        elif isinstance(step, Withdrawal):
            act = self.model.restore if step.lifted else self.model.withdraw
            act([step.story or step.article_id])
        else:
            self._observe(step)

    def _steps(
        self, edits: Sequence[ArticleChange | Withdrawal], after: int, upto: int
    ) -> Iterator[Step]:
        yield from self._store.clicks(after, min(self.progress.logged, upto), waiting=True)
        after = max(after, self.progress.logged)
        for edit in edits:
            yield from self._store.clicks(after, edit.number - 1)
            yield edit
            after = max(after, edit.number - 1)
        yield from self._store.clicks(after, upto)

    def _latest_credible(self) -> int:
        return max(now(), self.progress.log_end) + CLOCK_SKEW

    def _reader_ids(self) -> Iterator[str]:
        """Listed only if someone looks that far."""
        yield from self.model.reader_ids
        yield from self.model.waiting.reader_ids

    def _add_articles(self, articles: Sequence[StoredArticle]) -> None:
        # One table for each set of columns, so that what was never posted stays as it was.
        rows = (stored | {"locality": self._locality(stored), "label": None} for stored in articles)
        given = ({name: value for name, value in row.items() if value is not None} for row in rows)
        for columns, alike in groupby(given, key=tuple):
            table: dict[str, Any] = dict(
                zip(columns, zip(*(row.values() for row in alike), strict=True), strict=True)
            )
            if "published_at" in table:
                table["published_at"] = np.array(table["published_at"], "datetime64[us]")
            self.model.intake.add_articles(table)

    def _correct_known(self) -> None:
        """Editors may have corrected more since the last run."""
        catalogue = self.model.catalogue
        found = {catalogue.code(name): locality for name, locality in self._corrections.items()}
        set_localities(catalogue, found)

    def _locality(self, stored: StoredArticle) -> str | None:
        """As in training: a correction, then what was posted, the model's own, and a guess."""
        name, catalogue = stored["article_id"], self.model.catalogue
        has_one = (code := catalogue.ids.get(name)) >= 0 and catalogue.locality[code]
        guess = None if has_one else stored.get("label")
        correction = self._correction(name, code, stored.get("url") or "")
        return correction or stored.get("locality") or guess or None

    def _correction(self, name: str, code: int, new_url: str = "") -> str | None:
        urls = [new_url, *(self.model.catalogue.urls(code).splitlines() if code >= 0 else ())]
        names = name, *filter(None, map(self._corrected_urls.find, urls))
        return next(filter(None, map(self._corrections.get, names)), None)

    def _observe(self, clicks: list[StoredClick]) -> None:
        latest = self._latest_credible()  # a later click came from a wrong clock
        export_end = self.progress.export_end
        clicks = [one for one in clicks if one.time <= latest and not one.is_in_export(export_end)]
        self.model.intake.observe_arrays(
            [click.reader_id for click in clicks],
            [click.article_id for click in clicks],
            [click.time for click in clicks],
            {
                name: [click.context.get(name, "") for click in clicks]
                for name in self.model.stream.context
            },
            [click.history_only for click in clicks],
        )


def corrections_of(project: Project) -> dict[str, str]:
    """A broken file is for `citydesk run` to report. It must not keep a model from serving."""
    with suppress(CitydeskError):
        if "editors" in project.params.labels.steps:
            return LabelFiles.read(project.root).corrections
    return {}


def add_store(model: Recommender, project: Project) -> None:
    """Bring a loaded model up to date with all that was posted to the project's service."""
    with closing(ProjectStore(project)) as store:
        LiveModel(model, "", store, corrections_of(project)).catch_up()
        model.last_publication = store.last_publication(now())
