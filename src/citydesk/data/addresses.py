"""Finds a catalogue's articles by id or by any spelling of their URL."""

from weakref import WeakKeyDictionary

import numpy as np

from citydesk.data.article_index import ArticleIndex
from citydesk.data.catalogue import Catalogue
from citydesk.data.urls import is_url

# An index takes a while to build, so all who look into one catalogue share it, with its revision.
_INDEXES: WeakKeyDictionary[Catalogue, tuple[ArticleIndex, int]] = WeakKeyDictionary()


class Addresses:
    """Follows one catalogue as it grows, looking at each changed article once."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue

    def resolve(self, name: str) -> str:
        """The id of a known article, or else the id that a new one gets."""
        if not is_url(name):
            return name
        # A story read before it was posted is known under its URL too. With a fragment, the name
        # matches no id, so the article that has this URL wins over that stand-in.
        return self.index().find(f"{name}#") or self.index().resolve(name)

    def code(self, name: str) -> int:
        """The article's code, or -1."""
        return self._catalogue.ids.get(self.resolve(name))

    def index(self) -> ArticleIndex:
        catalogue = self._catalogue
        index, revision = _INDEXES.get(catalogue) or (ArticleIndex(), -1)
        if catalogue.revision != revision:
            changed = np.flatnonzero(catalogue.revised > revision).tolist()
            ids, urls = catalogue.ids.names, catalogue.text["url"]
            index.add([ids[code] for code in changed], [urls[code] for code in changed])
            _INDEXES[catalogue] = index, catalogue.revision
        return index
