"""One request for recommendations."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from types import NoneType
from typing import TypeGuard

import numpy as np

from citydesk.data.arrays import Array
from citydesk.data.catalogue import Catalogue
from citydesk.data.context import context_code
from citydesk.data.segments import Segment
from citydesk.data.tables import HOUR, NEVER, as_text, locality_of
from citydesk.errors import CitydeskError

Ids = Iterable[object]
_FLAG, _CONTEXT = (bool, np.bool_, NoneType), (dict, NoneType, Mapping)  # the slow to check last


@dataclass
class Request:
    reader_id: object = None
    k: int = 10
    context: Mapping[str, object] | None = None
    history: Ids | None = None  # reads beyond those observed, oldest first
    among: Ids | None = None
    exclude: Ids | None = None
    reading: object = None  # the article on the reader's screen
    category: str | None = None
    locality: str | None = None
    ranker: str = ""  # by default, the model's own
    max_age_hours: float | None = None
    paywalled: bool | None = True  # False leaves those stories out
    linked: bool = False  # only stories that have a headline and an address

    def __post_init__(self) -> None:
        if not isinstance(self.k, (int, Integral)) or self.k < 1:
            raise CitydeskError(f"k is {self.k!r}. Ask for a whole number of articles, 1 or more.")
        hours = self.max_age_hours
        if hours is not None and (
            isinstance(hours, bool) or not (isinstance(hours, Real) and float(hours) > 0)
        ):
            raise CitydeskError(f"max_age_hours is {hours!r}. Give a number of hours above 0.")
        if not isinstance(self.paywalled, _FLAG):
            raise CitydeskError(f"paywalled is {self.paywalled!r}. Give False to leave those out.")
        if not isinstance(self.context, _CONTEXT):
            raise CitydeskError(f"context is {self.context!r}. Give a dict: {{'region': '25'}}.")
        if _is_many(self.reader_id):
            raise CitydeskError("reader_id holds several ids. Give one, or use recommend_many.")
        if self.category is not None:
            self.category = as_text(self.category) or None
        for name in ("history", "among", "exclude"):
            if (ids := getattr(self, name)) is None:
                continue
            if not _is_many(ids):
                raise CitydeskError(f"{name} is {ids!r}. Give a list of article ids: [{ids!r}].")
            setattr(self, name, list(ids))

    def context_codes(self, columns: tuple[str, ...]) -> list[int]:
        given = self.context or {}
        return [context_code(column, as_text(given.get(column, ""))) for column in columns]

    def just_read(self, catalogue: Catalogue) -> Array:
        return _known(catalogue, [*(self.history or ()), self.reading])

    @property
    def filters(self) -> tuple[object, ...]:
        """Requests with the same ones allow the same articles, but for `among` and `exclude`."""
        paywall = self._leaves_out_paywalled
        return self.category, self.locality, self.max_age_hours, paywall, self.linked

    def filtered(self, catalogue: Catalogue, at: int) -> Array:
        """Which articles pass those filters."""
        category = self.category and catalogue.categories.spelled([self.category])[0]
        allowed = Segment(category, locality_of(self.locality or "") or None).mask(catalogue)
        if self.max_age_hours:
            oldest = at - int(min(float(self.max_age_hours) * HOUR, NEVER))
            allowed &= catalogue.appeared(slice(None)) >= oldest
        if self._leaves_out_paywalled:
            allowed &= ~catalogue.paywalled
        if self.linked:
            allowed &= catalogue.linked
        return allowed

    def narrowed(self, filtered: Array, catalogue: Catalogue) -> Array | None:
        """Which of them it allows. None if it sets no limit at all."""
        if self.among is None and not self.exclude:
            return filtered if any(self.filters) else None
        allowed = filtered.copy()
        if self.among is not None:
            pool = np.zeros_like(allowed)
            pool[_known(catalogue, self.among)] = True
            allowed &= pool
        allowed[_known(catalogue, self.exclude or ())] = False
        return allowed

    @property
    def _leaves_out_paywalled(self) -> bool:
        return self.paywalled is not None and not self.paywalled


def masks_of(requests: Sequence[Request], catalogue: Catalogue, at: int) -> list[Array | None]:
    """The articles that each request allows. Requests may share a mask, so change none."""
    distinct = {request.filters: request for request in requests}
    filtered = {filters: one.filtered(catalogue, at) for filters, one in distinct.items()}
    return [request.narrowed(filtered[request.filters], catalogue) for request in requests]


def id_list(ids: object) -> list[str]:
    """One id, or many, as text."""
    return [as_text(one) for one in (ids if _is_many(ids) else [ids])]


def _is_many(ids: object) -> TypeGuard[Ids]:
    return not isinstance(ids, (str, NoneType)) and isinstance(ids, (list, Iterable))


def _known(catalogue: Catalogue, ids: Ids) -> Array:
    codes = (catalogue.code(as_text(one)) for one in ids)
    return np.array([code for code in codes if code >= 0], np.int32)
