"""The localities that editors have settled at the desk. They outrank every other label."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager

import numpy as np
import pandas as pd

from citydesk.data.catalogue import Catalogue
from citydesk.data.tables import LOCALITIES, NEVER, now
from citydesk.project.folder import Project
from citydesk.store.editorial_changes import EditorialChange, add_change
from citydesk.store.project_store import ProjectStore
from citydesk.store.schema import editorial_changes
from citydesk.store.store import Store, begin_edit

LABEL = "label"


def add_correction(
    store: Store, story: str, locality: str, before: str, title: str = "", url: str = ""
) -> int:
    """`before` is the story's locality without the desk, which a run that takes this in forgets."""
    value = {"locality": locality, "before": before, "title": title, "url": url}
    return add_change(store, LABEL, story, value)


def undo_correction(store: Store, change: EditorialChange) -> None:
    """The row keeps this write's number, which tells whether a run began before it."""
    standing = editorial_changes.update().filter_by(number=change.number, undone=None)
    with store.transaction() as db:
        value = change.value | {"ended": begin_edit(db)}
        db.execute(standing.values(undone=now(), value=value))


def read_corrections(store: Store, after: int = 0, upto: int = NEVER) -> list[EditorialChange]:
    """Those between two numbers, and the earlier ones that were undone. Oldest first."""
    number, undone = editorial_changes.c["number", "undone"]
    query = editorial_changes.select().filter_by(kind=LABEL).order_by(number)
    with store.transaction() as db:
        rows = db.execute(query.where((number > after) | undone.is_not(None), number <= upto))
        return [EditorialChange(**row) for row in rows.mappings()]


def corrections_at(store: Store, version: str) -> list[EditorialChange]:
    """Those that a run takes in, which began at this `store_version`."""
    identity, _, rest = version.partition(":")
    head = int(rest.partition(":")[0]) if identity == store.identity else 0
    made = read_corrections(store, upto=head)
    return [one for one in made if not one.undone or one.value.get("ended", 0) > head]


def corrections_table(project: Project, version: str) -> pd.DataFrame:
    """The same as a file of corrections, with the last one for each story."""
    with closing(ProjectStore(project)) as store:
        taken = corrections_at(store, version)
    rows = [(one.subject, one.value["url"], one.value["locality"]) for one in taken]
    table = pd.DataFrame(rows, columns=["article_id", "url", "locality"])
    return table.drop_duplicates("article_id", keep="last")


def take_out(catalogue: Catalogue, corrections: Iterable[EditorialChange]) -> None:
    """Gives the stories the localities that they had before a run took these in."""
    found = {_story(catalogue, one): one.value["before"] for one in corrections}
    set_localities(catalogue, found)


def set_localities(catalogue: Catalogue, by_code: dict[int, str]) -> None:
    """Of the stories that are known."""
    known = {catalogue.ids.names[code]: by_code[code] for code in by_code if code >= 0}
    if known:
        catalogue.update({"article_id": list(known), "locality": list(known.values())})


def _story(catalogue: Catalogue, correction: EditorialChange) -> int:
    code = catalogue.code(correction.subject)
    return code if code >= 0 else catalogue.code(correction.value["url"])


class DeskCorrections:
    """Lays them over a catalogue, and keeps what lies under each, so that it can be undone."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._codes: dict[int, int] = {}  # of their stories, by number
        self._in_force = defaultdict[int, dict[int, EditorialChange]](dict)  # by code and number
        self._under: dict[int, int] = {}  # by code
        self._without_story: dict[int, EditorialChange] = {}  # by number
        self._stories = len(catalogue)

    @property
    def settled(self) -> list[int]:
        """The stories' codes."""
        return list(self._under)

    def of(self, code: int) -> EditorialChange | None:
        return max(self._in_force.get(code, {}).values(), default=None)

    def under(self, code: int) -> str:
        """The story's locality without the desk."""
        return LOCALITIES[self._under.get(code, self._catalogue.locality[code])]

    def follow(self, corrections: Sequence[EditorialChange]) -> None:
        """Takes in those that are new or undone, and those whose story has just come."""
        changed = set[int]()
        for one in (*self._with_new_story(), *corrections):
            self._without_story.pop(one.number, None)
            if one.undone:
                if (code := self._codes.pop(one.number, -1)) >= 0:
                    del self._in_force[code][one.number]
                    changed.add(code)
            elif (code := _story(self._catalogue, one)) >= 0:
                self._codes[one.number], self._in_force[code][one.number] = code, one
                self._under.setdefault(code, int(self._catalogue.locality[code]))
                changed.add(code)
            else:
                self._without_story[one.number] = one
        localities = {
            code: last.value["locality"]
            if (last := self.of(code))
            else LOCALITIES[self._under.pop(code)]
            for code in changed
        }
        set_localities(self._catalogue, localities)

    @contextmanager
    def lifted(self) -> Iterator[None]:
        """Meanwhile the catalogue holds what lies under them, and a change goes to that."""
        catalogue, codes = self._catalogue, np.fromiter(self._under, np.int32)
        settled = catalogue.locality[codes]
        catalogue.locality[codes] = np.fromiter(self._under.values(), np.int8)
        try:
            yield
        finally:
            self._under.update(zip(self.settled, catalogue.locality[codes].tolist(), strict=True))
            catalogue.locality[codes] = settled

    def _with_new_story(self) -> list[EditorialChange]:
        first, self._stories = self._stories, len(self._catalogue)
        if first == self._stories or not self._without_story:
            return []
        names = {*self._catalogue.ids.names[first:], *self._catalogue.text["url"][first:]}
        waiting = self._without_story.values()
        return [one for one in waiting if one.subject in names or one.value["url"] in names]
