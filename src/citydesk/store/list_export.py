"""Every list that was seen as a Parquet file, with a row for each place."""

import secrets
from collections.abc import Iterator, Mapping
from hashlib import blake2b
from pathlib import Path
from typing import Any

import pyarrow as pa
import sqlalchemy as sa
from pyarrow.parquet import ParquetWriter

from citydesk.errors import CitydeskError
from citydesk.files import private_draft
from citydesk.store.lists import WHOLE_LIST
from citydesk.store.schema import in_chunks, list_clicks, lists
from citydesk.store.store import Store

PAGE = 20_000  # lists in memory at a time
_TEXT, _TIME = pa.string(), pa.timestamp("us", "UTC")
_OF_LIST = {
    "list_id": _TEXT,
    "time": _TIME,
    "reader": _TEXT,
    "box": _TEXT,
    "page": _TEXT,
    "version": _TEXT,
    "test": _TEXT,
    "arm": _TEXT,
    "in_test": pa.bool_(),
}
_OF_PLACE = {"place": pa.int32(), "article_id": _TEXT, "clicked": pa.bool_(), "clicked_at": _TIME}
SCHEMA = pa.schema(_OF_LIST | _OF_PLACE)

Clicks = Mapping[tuple[str, int], sa.Row[Any]]  # by list and place


def export_lists(store: Store, path: Path, **equal: str) -> int:
    """Gives their number. A reader's pseudonym holds within this file only."""
    key, count = secrets.token_bytes(32), 0
    try:
        with private_draft(path) as draft, ParquetWriter(draft, SCHEMA) as writer:
            for page, clicks in _pages(store, equal):
                rows = [row for shown in page for row in _rows(shown, clicks, key)]
                writer.write_table(pa.table(list(zip(*rows, strict=True)), schema=SCHEMA))
                count += len(page)
    except OSError as error:
        cause = error.strerror or error
        raise CitydeskError(f"{path} cannot be written ({cause}). Choose another place.") from None
    return count


def _pages(store: Store, equal: Mapping[str, str]) -> Iterator[tuple[list[sa.Row[Any]], Clicks]]:
    """Each in a short transaction of its own, which holds up no erasure."""
    query = lists.select().filter_by(**equal).order_by(lists.c.number).limit(PAGE)
    query, after = query.where(lists.c.number <= store.position().head), 0
    while True:
        with store.transaction() as db:
            if not (page := list(db.execute(query.where(lists.c.number > after)))):
                return
            clicks = {
                (click.list_id, click.place): click
                for some in in_chunks([shown.list_id for shown in page if shown.clicked])
                for click in db.execute(list_clicks.select().where(list_clicks.c.list_id.in_(some)))
            }
        yield page, clicks
        after = page[-1].number


def _rows(shown: sa.Row[Any], clicks: Clicks, key: bytes) -> Iterator[tuple[Any, ...]]:
    reader = (
        shown.reader_id and blake2b(shown.reader_id.encode(), key=key, digest_size=12).hexdigest()
    )
    test = shown.test or None, shown.arm or None, shown.in_test
    of_list = shown.list_id, shown.time, reader, shown.box, shown.page or None, shown.version, *test
    # Of the site's own box, only the story that was clicked is known.
    for place, article in list(enumerate(shown.articles, start=1)) or [(WHOLE_LIST, None)]:
        if click := clicks.get((shown.list_id, place)):
            yield *of_list, place, click.article_id or None, True, click.time
        else:
            yield *of_list, place, article, False, None
