"""Turns what a site sends into what the store keeps: one id for an article, no future clicks."""

from collections.abc import Sequence

from citydesk.data.tables import MINUTE
from citydesk.data.urls import is_url
from citydesk.ingest.pages import is_section
from citydesk.serving.messages import ArticleRow, ClickRow, RequestError, in_microseconds, valid_id
from citydesk.store.live_model import LiveModel
from citydesk.store.store import StoredArticle, StoredClick

CLOCK_SKEW_MINUTES = 5


def stored_clicks(
    rows: Sequence[ClickRow], live: LiveModel, article_pattern: str | None
) -> list[StoredClick]:
    """Views of the home page and of section pages are left out, as they are from a log."""
    now, known = live.clock(), live.model.catalogue.ids
    clicks = []
    for number, row in enumerate(rows):
        time = now if row.time is None else in_microseconds(row.time)
        # The counts fade from the newest click on, so one from next year would wipe them.
        if time > now + CLOCK_SKEW_MINUTES * MINUTE:
            rule = f"'time' is over {CLOCK_SKEW_MINUTES} minutes ahead"
            raise RequestError(422, f"{rule}. Check the clock and the zone", number)
        if time < 0:
            raise RequestError(422, "'time' is before 1970", number)
        article = article_id(row.article_id or row.url or "", live, number)
        is_unknown_page = is_url(article) and known.get(article) < 0
        if not (is_unknown_page and is_section(article, article_pattern)):
            clicks.append(StoredClick(row.reader_id, article, min(time, now), row.context))
    return clicks


def stored_articles(rows: Sequence[ArticleRow], live: LiveModel) -> list[StoredArticle]:
    articles = []
    for number, row in enumerate(rows):
        name = row.article_id or row.url or ""
        article = row.model_dump(exclude_none=True)
        article["article_id"] = article_id(name, live, number)
        article["locality"] = row.locality or None
        if name.startswith(("http://", "https://")) and live.addresses.code(name) < 0:
            article.setdefault("url", name)
        if row.published_at:
            article["published_at"] = in_microseconds(row.published_at)
        articles.append(article)
    return articles


def article_id(name: str, live: LiveModel, row: int | None = None) -> str:
    try:
        return valid_id(live.addresses.resolve(name))
    except ValueError as error:
        raise RequestError(422, str(error), row) from None
