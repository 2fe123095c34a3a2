"""What is known about each article, as arrays that grow."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from citydesk.data import tables
from citydesk.data.arrays import Array, grown
from citydesk.data.article_index import MAX_ADDRESSES, ArticleIndex, former_ids
from citydesk.data.tables import LOCALITIES, NEVER
from citydesk.data.urls import is_url
from citydesk.data.vocabulary import Vocabulary
from citydesk.errors import CitydeskError

KEPT_TEXT = ("title", "subtitle", "url", "image", "addresses", "subcategory")
LOCAL, NONLOCAL = LOCALITIES.index("local"), LOCALITIES.index("nonlocal")

# Each column's type, and its value for an article of which nothing is known.
DESCRIBED = {
    "category": (np.int32, -1),
    "subcategory": (np.int32, -1),
    "locality": (np.int8, 0),
    "published": (np.int64, NEVER),
    "admitted": (np.int64, -NEVER),
    "paywalled": (np.bool_, False),
    "linked": (np.bool_, False),
    "revised": (np.int64, 0),
}
OBSERVED = {
    "first_click": (np.int64, NEVER),
    "last_click": (np.int64, -NEVER),
    "reads": (np.int32, 0),
    "withdrawn": (np.bool_, False),
    "unpublished": (np.bool_, False),
    "retired": (np.bool_, False),
    "revived": (np.int64, -NEVER),
}
COLUMNS = DESCRIBED | OBSERVED

type ArticleColumns = pd.DataFrame | Mapping[str, Sequence[Any]]


class Catalogue:
    category: Array
    subcategory: Array
    locality: Array
    published: Array
    admitted: Array  # when a page that no source lists had enough readers to be a story
    paywalled: Array
    linked: Array  # whether it has a headline, and an address that a browser can open
    revised: Array  # the revision at which each article last changed
    first_click: Array
    last_click: Array
    reads: Array
    withdrawn: Array  # by an editor
    unpublished: Array  # at its source, as of now: a replay of the past does not know it
    retired: Array  # unread for so long that who read it has been forgotten
    revived: Array  # when a click last brought it back from that

    def __init__(self, articles: pd.DataFrame | None = None) -> None:
        self.ids, self.categories, self.subcategories = Vocabulary(), Vocabulary(), Vocabulary()
        self.text: dict[str, list[str]] = {column: [] for column in KEPT_TEXT}
        self.revision = 0
        self.by_publication = np.empty(0, np.int32)
        self._storage: dict[str, Array] = {
            name: np.empty(0, dtype) for name, (dtype, _) in COLUMNS.items()
        }
        self._resize()
        self._index, self._indexed = ArticleIndex(), -1
        if articles is not None:
            self.update(articles)

    def __len__(self) -> int:
        return len(self.ids)

    def __setstate__(self, state: dict[str, object]) -> None:
        # Copying would part the columns from the storage that they are views of.
        vars(self).update(state)
        self._resize()

    def appeared(self, articles: Array | slice | int) -> Array:
        """When they were published, or else first clicked. A stray early click ages nothing."""
        published = self.published[articles]
        return np.where(published == NEVER, self.first_click[articles], published)

    @property
    def index(self) -> ArticleIndex:
        """Built when it is first needed. It then looks at each changed article once."""
        if self._indexed != self.revision:
            changed = np.flatnonzero(self.revised > self._indexed).tolist()
            self._index.add([self.ids.names[code] for code in changed], map(self.urls, changed))
            self._indexed = self.revision
        return self._index

    def urls(self, code: int) -> str:
        """All the article's addresses, a line each, the present one last."""
        return f"{self.text['addresses'][code]}\n{self.text['url'][code]}".strip("\n")

    def code(self, name: str) -> int:
        """The position of the article with this id, or with this URL in any spelling. Or -1."""
        if (code := self.ids.get(name)) >= 0 or not name:
            return code
        return self.ids.get(self.index.find(name) or "")

    def find(self, names: Sequence[str]) -> Array:
        return np.array([self.code(name) for name in names], np.int32)

    def identify(self, article_id: str, url: str, addresses: str = "") -> str:
        """The id of the article that a source's row is about, or else its own.

        A story that is known only by its address, or from a feed, takes the id that it is given.
        """
        if self.ids.get(article_id) < 0 and (url or is_url(article_id)):
            known_as = (name for name in former_ids(addresses) if self.ids.get(name) >= 0)
            if former := next(known_as, None) or self.index.replaces(article_id, url):
                self.index.rename(former, article_id)
                self.ids.rename(self.ids.get(former), article_id)
            elif self.ids.get(known := self.index.identify(article_id, url)) >= 0:
                return known
        return article_id

    def codes(self, ids: Sequence[str]) -> Array:
        """The articles' positions. Unknown ones join the catalogue."""
        if "" in ids:
            raise CitydeskError("An article_id is empty. Give every row one.")
        known = len(self)
        codes = self.ids.add(ids)
        if len(self) > known:
            self._resize()
            self.revision += 1
            self.revised[known:] = self.revision
        return codes

    def update(self, articles: ArticleColumns, *, by_url: bool = False) -> Array:
        """Add articles, or change known ones. A column that is left out stays as it was.

        With `by_url`, a row whose id is new may be about a known article at the same address.
        Gives the rows' positions.
        """
        tables.require_columns(articles, ("article_id",), "articles")
        given = {
            column: [tables.as_text(value) for value in _values(articles[column])]
            for column in ("article_id", "category", "locality", "status", *KEPT_TEXT)
            if column in articles
        }
        # Whatever can be refused is read first, so that a bad row changes nothing.
        changes, ids = _typed(articles, given), given["article_id"]
        if by_url and "" not in ids:
            urls, earlier = (given.get(name, [""] * len(ids)) for name in ("url", "addresses"))
            ids = list(map(self.identify, ids, urls, earlier, strict=True))
        codes = self.codes(ids)
        for column, known in (("category", self.categories), ("subcategory", self.subcategories)):
            if column in given:
                given[column] = known.spelled(given[column])
                changes[column] = known.add(given[column])
        self.revision += 1
        for name, values in {**changes, "revised": self.revision}.items():
            getattr(self, name)[codes] = values
        self._set_text(codes.tolist(), given)
        if "published" in changes or len(self.by_publication) < len(self):
            order: Array = np.append(
                self.by_publication, range(len(self.by_publication), len(self))
            )
            order = order.astype(np.int32)
            self.by_publication = order[self.published[order].argsort(kind="stable")]
        return codes

    def _set_text(self, codes: list[int], given: Mapping[str, list[str]]) -> None:
        for code, earlier in zip(codes, given.get("addresses", ()), strict=False):
            for url in earlier.splitlines():
                self._remember(code, url)
        for code, url in zip(codes, given.get("url", ()), strict=False):
            if self.text["url"][code] not in ("", url):
                self._remember(code, self.text["url"][code])
            self.text["url"][code] = url
        for column in given.keys() & self.text.keys() - {"addresses", "url"}:
            for code, text in zip(codes, given[column], strict=True):
                self.text[column][code] = tables.web_address(text) if column == "image" else text
        if given.keys() & {"title", "url"}:
            titles, urls = self.text["title"], self.text["url"]
            self.linked[codes] = [bool(titles[c].strip()) and is_url(urls[c]) for c in codes]

    def _remember(self, code: int, url: str) -> None:
        earlier = dict.fromkeys([*self.text["addresses"][code].splitlines(), url])
        self.text["addresses"][code] = "\n".join([*earlier][-MAX_ADDRESSES:])

    def unobserved(self) -> Catalogue:
        """The same articles at the same positions, before any click."""
        blank = copy.copy(self)
        for name in ("ids", "categories", "subcategories"):
            setattr(blank, name, Vocabulary(getattr(self, name).names))
        blank._index, blank._indexed = ArticleIndex(), -1
        blank.text = {column: list(texts) for column, texts in self.text.items()}
        blank._storage = {name: column.copy() for name, column in self._storage.items()}
        for name, (_, unknown) in OBSERVED.items():
            if name != "withdrawn":  # an editor's decision, which no click made
                blank._storage[name][:] = unknown
        blank._resize()
        return blank

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(
            {
                "article_id": pd.array(self.ids.names, dtype="str"),
                "category": np.array([*self.categories.names, ""], object)[self.category],
                "locality": np.array(LOCALITIES, object)[self.locality],
                "published_at": tables.timestamps(self.published),
                "paywalled": self.paywalled,
                **self.text,
                **{name: getattr(self, name) for name in OBSERVED},
            }
        )

    @classmethod
    def from_frame(
        cls, frame: pd.DataFrame, categories: Sequence[str], subcategories: Sequence[str] = ()
    ) -> Catalogue:
        """The reverse of `to_frame`. State is keyed by these codes, so they are kept."""
        catalogue = cls()
        catalogue.categories = Vocabulary(categories)
        catalogue.subcategories = Vocabulary(subcategories)
        catalogue.update(frame)
        for name in OBSERVED.keys() & set(frame):
            getattr(catalogue, name)[:] = frame[name]
        return catalogue

    def _resize(self) -> None:
        for name, (_, unknown) in COLUMNS.items():
            self._storage[name] = grown(self._storage[name], len(self), unknown)
            setattr(self, name, self._storage[name][: len(self)])
        for texts in self.text.values():
            texts.extend([""] * (len(self) - len(texts)))


def _values(column: pd.Series | Sequence[Any]) -> Sequence[Any]:
    return column.tolist() if isinstance(column, pd.Series) else column


def _typed(articles: ArticleColumns, text: Mapping[str, list[str]]) -> dict[str, object]:
    """The catalogue's values for those of the columns that are neither text nor a category."""
    values: dict[str, object] = {}
    if "locality" in text:
        code = {one: LOCALITIES.index(tables.locality_of(one)) for one in {*text["locality"]}}
        values["locality"] = [code[one] for one in text["locality"]]
    if "status" in text:
        values["unpublished"] = [tables.is_unpublished(status) for status in text["status"]]
    if "paywalled" in articles:
        values["paywalled"] = [_is_paywalled(value) for value in _values(articles["paywalled"])]
    if "published_at" in articles:
        values["published"] = tables.microseconds(
            pd.Series(articles["published_at"], name="published_at")
        )
    if "admitted_at" in articles:
        admitted = tables.microseconds(pd.Series(articles["admitted_at"], name="admitted_at"))
        values["admitted"] = np.where(admitted == NEVER, -NEVER, admitted)
    return values


def _is_paywalled(value: object) -> bool:
    if isinstance(value, str) and value:
        raise CitydeskError(f"'paywalled' holds the text {value!r:.40}. Give True or False.")
    return not pd.isna(value) and bool(value)
