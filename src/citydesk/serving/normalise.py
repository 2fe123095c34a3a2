"""Turns what a site sends into what the store keeps: one id for an article, no future clicks."""

from collections.abc import Sequence

from citydesk.data.article_index import ArticleIndex
from citydesk.data.tables import CLOCK_SKEW, MINUTE, NEVER
from citydesk.data.urls import is_placeholder, is_url
from citydesk.ingest.pages import is_private, is_section
from citydesk.recommender.intake import is_bare_id, stored_name
from citydesk.serving.messages import (
    EXAMPLE,
    ArticleRow,
    ClickRow,
    RequestError,
    in_microseconds,
    valid_id,
)
from citydesk.store.articles import StoredArticle
from citydesk.store.live_model import LiveModel
from citydesk.store.rows import StoredClick


def stored_clicks(
    rows: Sequence[ClickRow], live: LiveModel, article_pattern: str | None, by_url: bool = False
) -> list[StoredClick | None]:
    """By row. None for a view of what can be no story, such as a section page.

    With `by_url`, one that has both names waits under its URL: a feed has ids of its own.
    """
    now, clicks_add = live.present(), live.model.intake.clicks_add
    clicks: list[StoredClick | None] = []
    for number, row in enumerate(rows):
        time = now if row.time is None else in_microseconds(row.time)
        # The counts fade from the newest click on, so one from next year would wipe them.
        if time > now + CLOCK_SKEW:
            rule = f"'time' is over {CLOCK_SKEW // MINUTE} minutes ahead"
            raise RequestError(422, f"{rule}. Check the clock and the zone", number)
        if time < 0:
            raise RequestError(422, "'time' is before 1970", number)
        given = list(filter(None, (row.article_id, row.url)))
        name, is_known = article_name(given, live, number)
        if by_url and not is_known and not is_no_story(given[-1], article_pattern):
            name = article_name(given[-1:], live, number)[0]
        is_known |= clicks_add == "ids" and is_bare_id(name) and name != EXAMPLE
        waiting = None if is_known else True
        click = StoredClick(row.reader_id, name, min(time, now), row.context, waiting)
        clicks.append(click if is_known or not is_no_story(name, article_pattern) else None)
    return clicks


def is_no_story(name: str, article_pattern: str | None) -> bool:
    if not is_url(name):
        return is_placeholder(name)
    return is_private(name) or is_section(name, article_pattern)


def stored_articles(
    rows: Sequence[ArticleRow], live: LiveModel, source: str = "api"
) -> list[StoredArticle]:
    catalogue, articles, new = live.model.catalogue, [], ArticleIndex()
    for number, row in enumerate(rows):
        given, url = row.article_id or "", row.url or ""
        name = catalogue.index.identify(given, url)
        if not url and (found := catalogue.index.find(given)) and not row.title:
            name = found  # a mere change, which names its story as a click does
        if (code := catalogue.ids.get(name)) < 0:
            name = new.identify(given, url) if name in new else name
            new.add([name], [url or given])
        article = row.model_dump(exclude_none=True) | {"source": source}
        article |= {"article_id": _valid(name, number), "locality": row.locality or None}
        if code < 0 and given.startswith(("http://", "https://")):
            article.setdefault("url", given)
        is_hidden = (
            row.status == "unpublished" if row.status else code >= 0 and catalogue.unpublished[code]
        )
        if row.published_at:
            article["published_at"] = in_microseconds(row.published_at)
        elif not is_hidden and (code < 0 or catalogue.appeared(code) == NEVER):
            article["published_at"] = live.present()
        # A run may have learned otherwise from the source than the store did.
        article["resend"] = (
            code < 0
            or is_hidden != catalogue.unpublished[code]
            or any(
                article.get(c, catalogue.text[c][code]) != catalogue.text[c][code]
                for c in ("url", "title")
            )
        )
        articles.append(article)
    return articles


def article_name(names: Sequence[str], live: LiveModel, row: int | None = None) -> tuple[str, bool]:
    """The id of the story with one of these names, or else what the first is kept as; and which."""
    catalogue = live.model.catalogue
    for code in map(catalogue.code, names):
        if code >= 0:
            return catalogue.ids.names[code], True
    return _valid(stored_name(min(names, key=is_placeholder)), row), False


def _valid(name: str, row: int | None) -> str:
    try:
        return valid_id(name)
    except ValueError as error:
        raise RequestError(422, str(error), row) from None
