"""Articles in the store: each one's present row, and the states that it has had."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pandas as pd
import sqlalchemy as sa

from citydesk.data.tables import NEVER, timestamps
from citydesk.store import schema
from citydesk.store.schema import articles, changes

StoredArticle = dict[str, Any]

COLUMNS = [name for name in articles.c.keys() if name != "number"]  # noqa: SIM118
_RECORDS = "source", "polled", "label_source", "doubt"  # of where the other columns came from
SAID = [name for name in COLUMNS if name not in ("article_id", "label", *_RECORDS)]
NOT_IN_CHANGES = ("body", "tags", *_RECORDS)  # no model holds them
MOST_CHANGES = 50  # of one article, beside its first


_own = changes.alias()
_NUMBERS = sa.select(_own.c.number).where(_own.c.article_id == sa.bindparam("id"))
_PRUNE = changes.delete().where(
    changes.c.article_id == sa.bindparam("id"),
    changes.c.number > _NUMBERS.order_by(_own.c.number).limit(1).scalar_subquery(),
    changes.c.number.not_in(_NUMBERS.order_by(_own.c.number.desc()).limit(MOST_CHANGES)),
)


def article_table(rows: Sequence[StoredArticle]) -> pd.DataFrame:
    table = pd.DataFrame(rows, dtype=object)
    if "published_at" in table:
        times = table["published_at"].astype("Int64")
        table["published_at"] = timestamps(times.to_numpy("int64", na_value=NEVER))
    return table


def write_articles(db: sa.Connection, rows: Sequence[StoredArticle], number: int) -> list[bool]:
    """Whether each row changed anything. One with `resend` is passed on to the workers anyway."""
    stored = _present(db, {row["article_id"] for row in rows})
    changed, flags = dict[str, StoredArticle](), []
    for row in rows:
        name = row["article_id"]
        before = stored.get(name) or dict.fromkeys(COLUMNS)
        given = {column: row[column] for column in COLUMNS if row.get(column) is not None}
        differs = any(before[column] != given[column] for column in given.keys() - {"source"})
        flags.append(differs or (bool(row.get("resend")) and name not in changed))
        if flags[-1]:
            # New text may give the label chain an answer where it had none.
            after = before | {"label": before["label"] or None} | given
            stored[name] = changed[name] = after | {"polled": _polled(before, given)}
    if changed:
        insert = schema.DIALECTS[db.engine.name].insert(articles)
        upsert = insert.on_conflict_do_update(index_elements=["article_id"], set_=insert.excluded)
        db.execute(upsert, [row | {"number": number} for row in changed.values()])
        db.execute(changes.insert(), [_change(row, number) for row in changed.values()])
        db.execute(_PRUNE, [{"id": name} for name in changed])
    return flags


def read_articles(db: sa.Connection) -> list[StoredArticle]:
    """In order of their last change, each with its earlier `addresses`, a line each."""
    urls = defaultdict[str, dict[str, None]](dict)
    history = sa.select(changes.c.article_id, changes.c.article)
    for name, article in db.execute(history.order_by(changes.c.number)):
        if url := article.get("url"):
            urls[name][url] = None
    query = sa.select(*articles.c[tuple(COLUMNS)]).order_by(articles.c.number, "article_id")
    return [
        {**row, "addresses": "\n".join(u for u in urls[row["article_id"]] if u != row["url"])}
        for row in db.execute(query).mappings()
    ]


def read_article(db: sa.Connection, article_id: str) -> StoredArticle:
    """Empty if it was never stored."""
    return _present(db, [article_id]).get(article_id, {})


def read_doubtful(db: sa.Connection, after: int, upto: int) -> Sequence[Sequence[str]]:
    """The service's own labels that are in doubt, of articles that changed between two numbers."""
    query = sa.select(*articles.c["article_id", "label", "label_source", "doubt"])
    changed = articles.c.number.between(after + 1, upto)
    return db.execute(query.where(schema.DOUBTFUL, changed, articles.c.locality.is_(None))).all()


def by_source(rows: Iterable[StoredArticle]) -> Iterator[StoredArticle]:
    """A row for what was posted of each article, and then one for what was read from the site."""
    for row in rows:
        polled = {*(row["polled"] or "").split()}
        posted = {column for column in SAID if row[column] is not None} - polled
        blank = dict.fromkeys(SAID) | {name: row[name] for name in ("article_id", "addresses")}
        if posted or not polled:
            yield blank | {column: row[column] for column in posted} | {"source": "api"}
        if polled:
            source = row["source"] if row["source"] != "api" else "page"
            yield blank | {column: row[column] for column in polled} | {"source": source}


def _polled(before: StoredArticle, given: StoredArticle) -> str:
    """A poll that only repeats what was posted takes nothing over."""
    polled = {*(before["polled"] or "").split()}
    if given.get("source", "api") == "api":
        return " ".join(sorted(polled - given.keys()))
    return " ".join(sorted(polled | {c for c in SAID if given.get(c, before[c]) != before[c]}))


def _present(db: sa.Connection, ids: Iterable[str]) -> dict[str, StoredArticle]:
    query = sa.select(*articles.c[tuple(COLUMNS)])
    return {
        row["article_id"]: dict(row)
        for some in schema.in_chunks(list(ids))
        for row in db.execute(query.where(articles.c.article_id.in_(some))).mappings()
    }


def _change(row: StoredArticle, number: int) -> dict[str, Any]:
    article = {k: v for k, v in row.items() if v is not None and k not in NOT_IN_CHANGES}
    return {"number": number, "article_id": row["article_id"], "article": article}
