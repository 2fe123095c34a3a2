"""A recommender on disk: weights, catalogue and aggregate state, and nothing about any reader."""

import tempfile
from pathlib import Path
from typing import Any

import pandas as pd

from citydesk.data.catalogue import Catalogue
from citydesk.errors import CitydeskError
from citydesk.experts.settings import ExpertSettings
from citydesk.fusion.features import FeatureExtractor
from citydesk.hashing import digest
from citydesk.recommender.intake import guess_clicks_add
from citydesk.recommender.ranker import BASELINES, About, Ranker, baselines
from citydesk.recommender.recommender import Recommender
from citydesk.recommender.storage import ARRAYS, MANIFEST, load_components, save_components
from citydesk.stream.component import Component
from citydesk.stream.stream import Stream

CATALOGUE = "catalogue.parquet"
OWN = ""  # the name of a bundle's own ranker, which no request can give to another


def save_bundle(model: Recommender, folder: Path | str) -> None:
    """Its default ranker, and its baselines."""
    folder = Path(folder)
    held = {file.name for file in folder.glob("*")}
    if folder.is_file() or not held <= {MANIFEST, ARRAYS, CATALOGUE}:
        raise CitydeskError(f"{folder} holds other data. Save the bundle to a folder of its own.")
    rankers = {OWN: model.ranker()} | {
        n: r for n, r in model.state.rankers.items() if n in BASELINES
    }
    parts = {name: [r.fusion, *r.extractor.components] for name, r in rankers.items()}
    components: list[Component] = list(dict.fromkeys(c for own in parts.values() for c in own))
    described = {
        name: {"components": list(map(components.index, parts[name]))}
        | {"context": ranker.extractor.context, "about": ranker.about.model_dump()}
        for name, ranker in rankers.items()
    }
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        draft = Path(scratch, "bundle")
        draft.mkdir()
        model.catalogue.to_frame().to_parquet(draft / CATALOGUE)
        save_components(
            components,
            draft,
            about=model.about.model_dump(),
            rankers=described,
            as_of=model.newest,
            clicks_add=model.intake.clicks_add,
            withdrawn_early=list(model.intake.withdrawn_early),
            days=model.stream.days,
            context=model.stream.context,
            categories=model.catalogue.categories.names,
            subcategories=model.catalogue.subcategories.names,
        )
        if folder.exists():
            folder.rename(Path(scratch, "replaced"))
        draft.rename(folder)


def load_bundle(folder: Path | str) -> Recommender:
    rankers, manifest = _read(Path(folder), state=True)
    articles = pd.read_parquet(Path(folder, CATALOGUE))
    catalogue = Catalogue.from_frame(articles, manifest["categories"], manifest["subcategories"])
    # Another version may read a column that this one's log lacked.
    context = tuple(dict.fromkeys([*manifest["context"], *ExpertSettings().context]))
    stream = Stream(catalogue, context, manifest["as_of"], tuple(manifest["days"]))
    clicks_add = manifest.get("clicks_add") or guess_clicks_add(catalogue)
    model = Recommender(stream, {OWN: rankers[OWN]} | baselines() | rankers, clicks_add)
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
        rankers[name] = Ranker(extractor, fusion, About(**stored["about"]))
    return rankers, manifest
