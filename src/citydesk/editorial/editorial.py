"""The editors' last word on a list: blocks, then pins, ages, caps and the local share."""

import logging
import math
import time
from pathlib import Path

from citydesk.data.addresses import Addresses
from citydesk.data.arrays import Array
from citydesk.data.catalogue import LOCAL, Catalogue
from citydesk.data.tables import category_key
from citydesk.editorial.bound import BoundRules
from citydesk.editorial.list_builder import ListBuilder, Ranked
from citydesk.editorial.rules import ANY_CATEGORY, EditorialRules, parse_rules
from citydesk.errors import CitydeskError
from citydesk.fusion.ranking import Ranking

log = logging.getLogger(__name__)

SAVING_SECONDS = 1.0


class Editorial:
    def __init__(self, rules: EditorialRules) -> None:
        self.rules = rules
        self._empty = rules == EditorialRules()
        self._bound: BoundRules | None = None

    def arrange(
        self, catalogue: Catalogue, at: int, k: int, ranked: Ranked, capped: bool = True
    ) -> Ranking:
        """Up to k articles in the order to show them, each with the model's own score."""
        articles, scores = ranked(None, k)
        if self._empty:
            return articles[:k], scores[:k]
        if self._bound is None or self._bound.catalogue is not catalogue:
            self._bound = BoundRules(self.rules, catalogue)
        rules = self._bound.refreshed()

        builder = ListBuilder(catalogue, ranked, (articles, scores), rules.caps if capped else None)
        pins = builder.pin({a: place for a, place in rules.pins(at).items() if place <= k}, k)

        def allowed(codes: Array | slice) -> Array:
            age = at - catalogue.appeared(codes)
            return ~rules.blocked[codes] & (age <= rules.lifetimes[catalogue.category[codes]])

        def local(codes: Array | slice) -> Array:
            return allowed(codes) & (catalogue.locality[codes] == LOCAL)

        # Local articles choose first, or others could use up the caps of their categories.
        owed = math.ceil(round(self.rules.min_local_share * k, 6))
        owed -= sum(int(catalogue.locality[article] == LOCAL) for article in pins)
        builder.fill(min(k, len(pins) + owed), local)
        builder.fill(k, allowed)
        return builder.in_order(pins)


class EditorialFile:
    """The rules in a file, followed as it changes. No file means no rules."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.problem: str | None = None
        self._seen = self._signature()
        self._editorial = Editorial(parse_rules(self._content(), path.name))

    def arrange(
        self, catalogue: Catalogue, at: int, k: int, ranked: Ranked, capped: bool = True
    ) -> Ranking:
        self.refresh()
        return self._editorial.arrange(catalogue, at, k, ranked, capped)

    @property
    def rules(self) -> EditorialRules:
        return self._editorial.rules

    def refresh(self) -> None:
        """A broken file leaves the previous rules in force, and sets `problem`."""
        signature = self._signature()
        if signature == self._seen:
            return
        try:
            content = self._content()
            if not content and self._being_saved():
                return
            self._editorial = Editorial(parse_rules(content, self.path.name))
            self.problem = None
        except CitydeskError as error:
            self.problem = f"{error} The previous rules stay in force."
            log.warning(self.problem)
        self._seen = signature

    def _signature(self) -> tuple[int, ...] | None:
        try:
            found = self.path.stat()
        except OSError:
            return None
        return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns

    def _content(self) -> bytes:
        try:
            return self.path.read_bytes()
        except FileNotFoundError:
            return b""
        except OSError as error:
            raise CitydeskError(f"{self.path} cannot be read ({error.strerror}).") from error

    def _being_saved(self) -> bool:
        """Text editors empty or remove a file for an instant. That must not lift a block."""
        for path in (self.path, self.path.parent):
            try:
                return abs(time.time() - path.stat().st_mtime) < SAVING_SECONDS
            except OSError:
                continue
        return False


def unknown_names(rules: EditorialRules, catalogue: Catalogue) -> list[str]:
    """The articles and categories that the rules name and the catalogue lacks."""
    code = Addresses(catalogue).code
    articles = [*rules.block.articles, *(pin.article for pin in rules.pins)]
    known = {ANY_CATEGORY, *map(category_key, catalogue.categories.names)}
    categories = [*rules.block.categories, *rules.max_age_hours, *rules.max_per_category]
    unknown = [f"article {name}" for name in articles if code(name) < 0]
    unknown += [f"category {name}" for name in categories if category_key(name) not in known]
    return list(dict.fromkeys(unknown))
