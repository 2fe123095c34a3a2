"""A model that follows the store. Whatever it learns, it learns by reading the store."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from citydesk.data.addresses import Addresses
from citydesk.data.tables import now
from citydesk.data.urls import is_url
from citydesk.ingest.pages import articles_at
from citydesk.recommender.recommender import Recommender
from citydesk.store.merging import ids_by_url
from citydesk.store.store import Position, Store, StoredArticle, StoredClick, article_table


class Changes(NamedTuple):
    head: int
    articles: Sequence[StoredArticle] = ()
    withdrawn: Sequence[str] = ()
    erased: Sequence[str] = ()
    clicks: Iterable[list[StoredClick]] = ()


class LiveModel:
    def __init__(
        self, model: Recommender, version: str, store: Store, corrections: Mapping[str, str]
    ) -> None:
        self.model = model
        self.version = version
        self.addresses = Addresses(model.catalogue)
        self._store = store
        self._corrections = corrections
        self._head = 0
        self._withdrawn_urls: set[str] = set()

    def clock(self) -> int:
        """Now, unless the model has seen a later click."""
        return max(now(), self.model.newest + 1)

    def fetch(self, position: Position, likely_erased: Sequence[str] = ()) -> Changes:
        """What is new up to a position. It changes nothing, so the model can answer meanwhile.

        The store names an erased reader by a digest. The likely ids are tried first.
        """
        clicks = self._store.clicks(self._head, position.head)
        if position.edited <= self._head:
            return Changes(position.head, clicks=clicks)
        articles, withdrawn, digests = self._store.edits(self._head, position.head)
        erased = self._store.identify(digests, chain(likely_erased, self._reader_ids()))
        return Changes(position.head, articles, withdrawn, erased, clicks)

    def apply(self, changes: Changes) -> None:
        self._head = changes.head  # first: one change that fails must not hold up all later ones
        if changes.erased:
            self.model.forget(changes.erased)
        if changes.withdrawn or changes.articles:
            self._add_articles(changes.articles)
            self._withdraw(changes)
        for page in changes.clicks:
            self._observe(page)

    def catch_up(self) -> None:
        """Take in the whole store, a page at a time. For a model that is not yet in service."""
        self.apply(self.fetch(self._store.position()))
        self.addresses.index()

    def apply_removals(self) -> None:
        changes = self.fetch(self._store.position())
        self.model.forget(changes.erased)
        self._withdraw(changes)

    def _reader_ids(self) -> Iterator[str]:
        """Listed only if someone looks that far."""
        yield from self.model.reader_ids

    def _add_articles(self, articles: Sequence[StoredArticle]) -> None:
        # One table for each set of columns, so that what was never posted stays as it was.
        alike = defaultdict(list)
        for stored in articles:
            row = stored | {"locality": self._locality(stored), "label": None}
            row = {column: value for column, value in row.items() if value is not None}
            alike[tuple(row)].append(row)
        for rows in alike.values():
            self.model.add_articles(article_table(rows))

    def _locality(self, stored: StoredArticle) -> str | None:
        """As in training: a correction, then what was posted, the model's own, and a guess."""
        name, catalogue = stored["article_id"], self.model.catalogue
        has_one = (code := catalogue.ids.get(name)) >= 0 and catalogue.locality[code]
        guess = None if has_one else stored["label"]
        return self._corrections.get(name) or stored["locality"] or guess or None

    def _withdraw(self, changes: Changes) -> None:
        # A URL may be withdrawn before its article arrives under another id.
        self._withdrawn_urls.update(filter(is_url, changes.withdrawn))
        names = chain(changes.withdrawn, self._withdrawn_urls)
        self.model.withdraw([*map(self.addresses.resolve, names)])
        # A story that is known under its own id is not listed under its URL as well.
        code, own_ids = self.model.catalogue.ids.get, ids_by_url(changes.articles).items()
        self.model.withdraw([url for url, own in own_ids if code(url) >= 0 and code(own) >= 0])

    def _observe(self, clicks: list[StoredClick]) -> None:
        ids = [self.addresses.resolve(click.article_id) for click in clicks]
        self._describe_unknown(ids)
        self.model.observe_arrays(
            [click.reader_id for click in clicks],
            ids,
            [click.time for click in clicks],
            {
                name: [click.context.get(name, "") for click in clicks]
                for name in self.model.stream.context
            },
        )

    def _describe_unknown(self, ids: list[str]) -> None:
        """A page known only by its address takes its link, headline and category from that."""
        catalogue = self.model.catalogue
        urls, titles = catalogue.text["url"], catalogue.text["title"]
        bare = [
            name
            for name in filter(is_url, dict.fromkeys(ids))
            if (code := catalogue.ids.get(name)) < 0
            or not (urls[code] or titles[code] or catalogue.category[code] >= 0)
        ]
        if bare:
            self.model.add_articles(articles_at(bare, catalogue.categories.names))


def honour_removals(model: Recommender, location: str | Path) -> None:
    """Forget the readers who were erased, and withdraw the articles that were withdrawn."""
    with closing(Store(location)) as store:
        LiveModel(model, "", store, corrections={}).apply_removals()
