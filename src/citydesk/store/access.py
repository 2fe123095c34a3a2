"""The store as the pipeline and `citydesk.load` see it. Costs one stat call when there is none."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from citydesk.errors import CitydeskError
from citydesk.project.settings import ServingSettings

if TYPE_CHECKING:
    import pandas as pd

    from citydesk.recommender.recommender import Recommender
    from citydesk.store.store import Store


def store_version(root: Path, settings: ServingSettings) -> str:
    """A text that changes whenever training would see something else. Empty for no store."""
    if not _exists(root, settings):
        return ""
    with _opened(root, settings) as store:
        position = store.position()
    if settings.train_on_store:
        return f"{store.identity}:{position.head}:all" if position.head else ""
    return f"{store.identity}:{position.edited}:erasures" if position.edited else ""


def with_store(
    clicks: pd.DataFrame,
    articles: pd.DataFrame,
    root: Path,
    settings: ServingSettings,
    version: str,
    context: Sequence[str],
) -> tuple[pd.DataFrame, pd.DataFrame, dict[str, Any]]:
    """The files' tables with the store's up to a version, less every erased reader."""
    if not (version := version.strip()):
        return clicks, articles, {}
    from citydesk.store import merging

    identity, upto, scope = version.split(":")
    with _opened(root, settings) as store:
        if store.identity != identity:
            raise CitydeskError("The store is not the one that this run began with. Run it again.")
        kept = merging.without_erased(clicks, store)
        summary = {"version": version, "erased_clicks": len(clicks) - len(kept)}
        if scope == "erasures":
            return kept, articles, summary
        all_clicks, all_articles = merging.merged(kept, articles, store, int(upto), context)
    added = {"clicks": len(all_clicks) - len(kept), "articles": len(all_articles) - len(articles)}
    return all_clicks, all_articles, summary | added


def honour_removals(model: Recommender, root: Path, settings: ServingSettings) -> None:
    """Forget the readers who were erased, and withdraw the articles that were withdrawn."""
    if not _exists(root, settings):
        return
    from citydesk.store.live_model import LiveModel

    with _opened(root, settings) as store:
        LiveModel(model, "", store, corrections={}).apply_removals()


def _exists(root: Path, settings: ServingSettings) -> bool:
    location = settings.location(root)
    return isinstance(location, str) or location.exists()


def _opened(root: Path, settings: ServingSettings) -> closing[Store]:
    from citydesk.store.store import Store

    return closing(Store(settings.location(root)))
