"""A recommender on disk: weights, catalogue and aggregate state, and nothing about any reader."""

import tempfile
from pathlib import Path

import pandas as pd

from citydesk.data.catalogue import Catalogue
from citydesk.errors import CitydeskError
from citydesk.fusion.features import FeatureExtractor
from citydesk.recommender import kinds  # noqa: F401  (registers every kind of part)
from citydesk.recommender.recommender import About, Recommender
from citydesk.recommender.storage import ARRAYS, MANIFEST, load_components, save_components
from citydesk.stream.stream import Stream

CATALOGUE = "catalogue.parquet"


def save_bundle(model: Recommender, folder: Path | str) -> None:
    folder = Path(folder)
    held = {file.name for file in folder.glob("*")}
    if folder.is_file() or not held <= {MANIFEST, ARRAYS, CATALOGUE}:
        raise CitydeskError(f"{folder} holds other data. Save the bundle to a folder of its own.")
    assert model.extractor.retriever
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        draft = Path(scratch, "bundle")
        draft.mkdir()
        model.catalogue.to_frame().to_parquet(draft / CATALOGUE)
        save_components(
            [model.fusion, model.extractor.retriever, *model.extractor.experts],
            draft,
            about=model.about.model_dump(),
            as_of=model.newest,
            days=model.stream.days,
            context=model.context,
            categories=model.catalogue.categories.names,
            subcategories=model.catalogue.subcategories.names,
        )
        if folder.exists():
            folder.rename(Path(scratch, "replaced"))
        draft.rename(folder)


def load_bundle(folder: Path | str) -> Recommender:
    parts, manifest = load_components(Path(folder))
    if CATALOGUE not in manifest["files"]:
        raise CitydeskError(
            f"{folder} holds parts of a model, and not a bundle. Give one from artifacts/bundles."
        )
    fusion, retriever, *experts = parts
    extractor = FeatureExtractor(retriever, experts)
    if missing := set(fusion.signals) - set(extractor.signals):
        raise CitydeskError(
            f"The bundle in {folder} needs the signal {min(missing)}, which its experts no longer "
            "give. Restore their code, or retrain with `citydesk run`."
        )
    articles = pd.read_parquet(Path(folder, CATALOGUE))
    catalogue = Catalogue.from_frame(
        articles, manifest["categories"], manifest.get("subcategories", ())
    )
    stream = Stream(catalogue, manifest["as_of"], tuple(manifest["days"]))
    context, about = tuple(manifest["context"]), About(**manifest["about"])
    return Recommender(extractor, fusion, stream, context, about)
