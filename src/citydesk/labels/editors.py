"""Labels that come from the editors: a correction, the article's own, or where it is filed."""

import unicodedata
from collections.abc import Callable, Mapping
from urllib.parse import unquote

import numpy as np
import pandas as pd

from citydesk.data.tables import text_column
from citydesk.data.urls import is_url
from citydesk.ingest.stories import index_of
from citydesk.labels.quality import Labels
from citydesk.labels.settings import STEPS, EditorSettings
from citydesk.labels.terms import fold

LocalityRules = dict[str, str]


def by_id(corrections: Mapping[str, str], articles: pd.DataFrame) -> dict[str, str]:
    """Each under its story's id, if its URL finds one. A later one wins."""
    if not any(map(is_url, corrections)):
        return dict(corrections)
    index = index_of(articles)
    return {index.find(name) or name: locality for name, locality in corrections.items()}


def editors_labels(
    articles: pd.DataFrame, corrections: Mapping[str, str], settings: EditorSettings
) -> Labels:
    """The first label that any of these gives, in this order."""
    # In a file that we labelled before, our guesses must not pass for the editors' word.
    guessed = articles.reindex(columns=["locality_source"])["locality_source"].isin(STEPS[1:])
    found = [
        articles["article_id"].map(by_id(corrections, articles)).astype(object).fillna(""),
        articles["locality"].mask(guessed, ""),
    ]
    if settings.sections:
        sections = articles["category"] + "/" + articles["subcategory"]
        found.append(_apply(_by_folder, sections, settings.sections))
    if settings.tags and "tags" in articles:
        found.append(_apply(_by_tag, text_column(articles["tags"]), settings.tags))
    if settings.url_folders:
        paths = articles["url"].str.replace(r"^(\w+:)?//[^/]*|[?#].*", "", regex=True)
        found.append(_apply(_by_folder, paths.map(unquote), settings.url_folders))
    labels = [column.to_numpy(object) for column in found]
    return np.select([column != "" for column in labels], labels, "")


def _plain(name: str) -> str:
    return fold(unicodedata.normalize("NFKC", name)).strip("/ ")


def _apply(
    decide: Callable[[str, LocalityRules], str], values: pd.Series, mapping: Mapping[str, str]
) -> pd.Series:
    rules = {_plain(name): locality for name, locality in mapping.items()}
    return values.map({value: decide(_plain(value), rules) for value in values.unique()})


def _by_folder(path: str, rules: LocalityRules) -> str:
    """Whole folders only. The deepest rule wins, so news/world overrides news."""
    path = f"/{path}/"
    found = [
        (path.rfind(f"/{name}/") + len(name), len(name), locality)
        for name, locality in rules.items()
        if f"/{name}/" in path
    ]
    return max(found)[-1] if found else ""


def _by_tag(tags: str, rules: LocalityRules) -> str:
    """Tags that disagree give no label."""
    found = {rules.get(tag.strip(), "") for tag in tags.split("|")} - {""}
    return found.pop() if len(found) == 1 else ""
