"""A recommender on disk: weights, catalogue and aggregate state, and nothing about any reader."""

from pathlib import Path
from typing import Any

import pandas as pd

from citydesk.data.catalogue import Catalogue
from citydesk.errors import CitydeskError
from citydesk.experts.settings import ExpertSettings
from citydesk.fusion.features import FeatureExtractor
from citydesk.hashing import digest
from citydesk.recommender.intake import guess_clicks_add
from citydesk.recommender.ranker import (
    RELATED,
    STARTER,
    TRENDING,
    About,
    Ranker,
    baselines,
    related,
    starter,
)
from citydesk.recommender.recommender import Recommender
from citydesk.recommender.saving import CATALOGUE, OWN
from citydesk.recommender.storage import load_components
from citydesk.stream.stream import Stream

save_bundle = Recommender.save


def load_bundle(folder: Path | str) -> Recommender:
    rankers, manifest = _read(Path(folder), state=True)
    articles = pd.read_parquet(Path(folder, CATALOGUE))
    catalogue = Catalogue.from_frame(articles, manifest["categories"], manifest["subcategories"])
    # Another version may read a column that this one's log lacked.
    context = tuple(dict.fromkeys([*manifest["context"], *ExpertSettings().context]))
    stream = Stream(catalogue, context, manifest["as_of"], tuple(manifest["days"]))
    clicks_add = manifest.get("clicks_add") or guess_clicks_add(catalogue)
    others = baselines()
    if TRENDING in rankers and (retriever := rankers[TRENDING].extractor.retriever):
        # Those that the bundle lacks share the counts that it has.
        others |= {RELATED: related(*retriever.half_lives), STARTER: starter(*retriever.half_lives)}
    model = Recommender(stream, {OWN: rankers[OWN]} | others | rankers, clicks_add)
    model.checksum = digest(repr([manifest["files"], manifest["components"]]))
    model.withdraw(manifest.get("withdrawn_early", ()))
    return model


def load_ranker(folder: Path) -> Ranker:
    """A bundle's own ranker, before any click."""
    return _read(folder, state=False)[0][OWN]


def _read(folder: Path, *, state: bool) -> tuple[dict[str, Ranker], dict[str, Any]]:
    components, manifest = load_components(folder, state=state)
    if CATALOGUE not in manifest["files"]:
        raise CitydeskError(
            f"{folder} holds parts of a model, and not a bundle. Give one from artifacts/bundles."
        )
    rankers = {}
    for name, stored in manifest["rankers"].items():
        fusion, *rest = (components[position] for position in stored["components"])
        context = None if stored["context"] is None else tuple(stored["context"])
        extractor = FeatureExtractor.of(rest, context)
        if missing := set(fusion.signals) - set(extractor.signals):
            raise CitydeskError(
                f"The bundle in {folder} needs the signal {min(missing)}, which its experts no "
                "longer give. Restore their code, or retrain with `citydesk run`."
            )
        about = {"moves_repeats": False} | stored["about"]  # it answers as it was evaluated
        rankers[name] = Ranker(extractor, fusion, About(**about))
    return rankers, manifest
