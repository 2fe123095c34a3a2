"""From what the site says to rows in the store."""

import logging
from collections.abc import Mapping, Sequence
from itertools import batched
from typing import Any

import pandas as pd
from pydantic import ValidationError

from citydesk.ingest.article_tables import with_readable_times
from citydesk.ingest.pages import spelled_as
from citydesk.ingest.story_page import StoryPage
from citydesk.ingest.summary import ArticleSummary
from citydesk.serving import normalise
from citydesk.serving.messages import MAX_ARTICLES, ArticleRow, RequestError
from citydesk.serving.service import Service
from citydesk.store.rows import Writes

log = logging.getLogger(__name__)


def article_row(columns: Mapping[str, Any]) -> ArticleRow | None:
    """A value that breaks a rule is left out. None if that value is the story's id."""
    given = {
        name: value
        for name, value in columns.items()
        if name in ArticleRow.model_fields and pd.notna(value) and value != ""
    }
    try:
        return ArticleRow.model_validate(given)
    except ValidationError as error:
        fault = error.errors()[0]
    if fault["loc"][:1] in ((), ("article_id",)):
        log.warning("Skipped a story of the site: %s", RequestError.invalid(fault).detail)
        return None
    return article_row(given | {str(fault["loc"][0]): None})


def page_columns(page: StoryPage, service: Service) -> dict[str, Any]:
    """With the date read as a feed's is, and the section spelled as the site's other stories do."""
    table = pd.DataFrame([vars(page)])
    table["category"] = spelled_as(table["category"], service.live.model.catalogue.categories.names)
    table = with_readable_times(table, "the page", service.project.params.data, ArticleSummary())
    return table.iloc[0].to_dict()


async def write_rows(service: Service, rows: Sequence[ArticleRow], source: str) -> None:
    for batch in batched(rows, MAX_ARTICLES, strict=False):
        await service.write(Writes(articles=normalise.stored_articles(batch, service.live, source)))
