"""The editors' last word on a list: blocks, then pins, ages, caps and the local share."""

import logging
import math
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from citydesk.data.arrays import Array
from citydesk.data.catalogue import LOCAL, Catalogue
from citydesk.data.tables import category_key
from citydesk.editorial.bound import BoundRules
from citydesk.editorial.desk_rules import DeskRules
from citydesk.editorial.list_builder import ListBuilder, Offered, Ranked
from citydesk.editorial.rules import ANY_CATEGORY, EditorialRules, parse_rules
from citydesk.errors import CitydeskError
from citydesk.experts.related.headlines import Repeats
from citydesk.files import write_atomically
from citydesk.fusion.ranking import Ranking

log = logging.getLogger(__name__)

MAX_FILE_BYTES = 5_000_000


class Editorial:
    def __init__(self, rules: EditorialRules) -> None:
        self._bound: BoundRules | None = None
        self.change_to(rules, {})

    def change_to(self, rules: EditorialRules, addresses: Mapping[str, str]) -> None:
        self.rules, self._addresses = rules, addresses
        self.has_rules = rules != EditorialRules(boxes=rules.boxes)
        if self._bound:
            self._bound.change_to(rules, addresses)

    def current(self) -> Editorial:
        return self

    def bound_to(self, catalogue: Catalogue) -> BoundRules:
        if self._bound is None or self._bound.catalogue is not catalogue:
            self._bound = BoundRules(self.rules, self._addresses, catalogue)
        return self._bound.refreshed()

    def arrange(
        self, catalogue: Catalogue, at: int, k: int, ranked: Ranked, offered: Offered,
        capped: bool = True, repeats: Repeats | None = None,
    ) -> Ranking:  # fmt: skip
        """Up to k articles in the order to show them, each with the model's own score."""
        articles, scores = ranked(None, k)
        if not self.has_rules:
            return (
                repeats.moved_down(articles, scores, k) if repeats else (articles[:k], scores[:k])
            )
        rules = self.bound_to(catalogue)
        caps = rules.caps if capped else None
        builder = ListBuilder(catalogue, ranked, (articles, scores), caps, repeats)
        places = rules.pins(at)
        catalogue.retired[list(places)] = False
        pins = builder.pin({a: place for a, place in places.items() if place <= k}, k, offered)

        def allowed(codes: Array | slice) -> Array:
            return rules.passes(codes, at)

        def local(codes: Array | slice) -> Array:
            return allowed(codes) & (catalogue.locality[codes] == LOCAL)

        # Local articles choose first, or others could use up the caps of their categories.
        owed = math.ceil(round(self.rules.min_local_share * k, 6))
        owed -= sum(int(catalogue.locality[article] == LOCAL) for article in pins)
        builder.fill(min(k, len(pins) + owed), local)
        builder.fill(k, allowed)
        return builder.in_order(pins)


NO_RULES = Editorial(EditorialRules())


class EditorialFile:
    """The rules in a file, followed as it changes. Only a sound file replaces them.

    `copy` keeps the last sound content, for a process that finds the file missing, empty or broken.
    """

    def __init__(self, path: Path, copy: Path | None = None) -> None:
        self.path, self._copy = path, copy
        self.problem: str | None = None
        self.rules, self.desk = EditorialRules(), DeskRules()
        self._editorial = Editorial(self.rules)
        self._in_force, self._since, self._until = (self.rules, self.desk), 0.0, math.inf
        self._uncopied: bytes | None = None
        self._seen: tuple[int, ...] | None = None
        self._follow(starting=True)

    def current(self) -> Editorial:
        """The file's rules and the desk's together."""
        self.refresh()
        rules, desk, second = self.rules, self.desk, time.time()
        if (rules, desk) != self._in_force or not self._since <= second < self._until:
            self._editorial.change_to(desk.added_to(rules, second), desk.addresses)
            ends = [pin.until.timestamp() for pin in desk.live_pins(second)]
            self._since, self._until = second, min(ends, default=math.inf)
        self._in_force = rules, desk  # the same objects compare at once
        return self._editorial

    def refresh(self) -> None:
        """Sets `problem` while the last rules stand in for the file."""
        if self._signature() != self._seen:
            self._follow()

    def save_copy(self) -> None:
        """Raises an OSError for as long as the copy lags behind the rules in force."""
        if self._copy and self._uncopied:
            saved = self._copy.read_bytes() if self._copy.exists() else b""
            if saved != self._uncopied and (saved or self._has_rules()):
                self._copy.parent.mkdir(mode=0o700, exist_ok=True)
                write_atomically(self._copy, self._uncopied)
        self._uncopied = None

    def _follow(self, starting: bool = False) -> None:
        try:
            problem = self._read_file()
        except CitydeskError as error:
            problem = str(error)
            if not self._fall_back(starting) and starting:
                raise
        else:
            if problem and not self._fall_back(starting):
                problem = None  # there were no rules to lose
        problem = problem and f"{problem} The previous rules stay in force."
        if problem and problem != self.problem:
            log.warning(problem)
        self.problem = problem

    def _read_file(self) -> str | None:
        """Puts the file's rules in force, or says why it has none."""
        signature, content = self._signature(), _read(self.path)
        self._seen = signature  # not after a failed read, which may pass by itself
        if not content.strip():
            return (
                f"{self.path.name} is missing or empty. Restore it from {self._copy}, "
                "or write {} in it to lift every rule."
            )
        self.rules = parse_rules(content, self.path.name)
        self._uncopied = content
        with suppress(OSError):  # a full disk must not hold up a block
            self.save_copy()
        return None

    def _fall_back(self, starting: bool) -> bool:
        """Whether any rule is left. Another process may have seen newer ones than this one."""
        if self._copy and not self._uncopied:
            try:
                if content := _read(self._copy):
                    self.rules = parse_rules(content, str(self._copy))
            except CitydeskError:
                if starting:
                    raise
        return self._has_rules()

    def _has_rules(self) -> bool:
        return self.rules != EditorialRules()

    def _signature(self) -> tuple[int, ...]:
        try:
            found = self.path.stat()
        except OSError:
            return ()
        return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except FileNotFoundError:
        return b""
    except OSError as error:
        raise CitydeskError(f"{path} cannot be read ({error.strerror}).") from error
    if len(content) > MAX_FILE_BYTES:
        raise CitydeskError(f"{path} holds more than {MAX_FILE_BYTES:,} bytes. Shorten it.")
    return content


def unknown_names(rules: EditorialRules, catalogue: Catalogue) -> list[str]:
    """The articles and categories that the rules name and the catalogue lacks."""
    articles = [*rules.block.articles, *(pin.article for pin in rules.pins)]
    categories = [*rules.block.categories, *rules.max_age_hours, *rules.max_per_category]
    categories += [box.category for box in rules.boxes.values() if box.category]
    return _unknown(articles, categories, catalogue)


def unknown_pins_and_blocks(rules: EditorialRules, catalogue: Catalogue) -> list[str]:
    """Those of them that an editor counts on right now."""
    pinned = [pin.article for pin in rules.pins if pin.until.timestamp() > time.time()]
    return _unknown([*rules.block.articles, *pinned], rules.block.categories, catalogue)


def _unknown(articles: Iterable[str], categories: Iterable[str], catalogue: Catalogue) -> list[str]:
    known = {ANY_CATEGORY, *map(category_key, catalogue.categories.names)}
    unknown = [f"article {name}" for name in articles if catalogue.code(name) < 0]
    unknown += [f"category {name}" for name in categories if category_key(name) not in known]
    return list(dict.fromkeys(unknown))
