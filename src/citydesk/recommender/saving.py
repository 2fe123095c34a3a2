"""Writing a bundle: weights, catalogue and aggregate state, and nothing about any reader."""

import tempfile
from pathlib import Path

from citydesk.errors import CitydeskError
from citydesk.recommender.intake import Intake
from citydesk.recommender.ranker import BASELINES, Ranker
from citydesk.recommender.state import SharedState
from citydesk.recommender.storage import ARRAYS, MANIFEST, save_components
from citydesk.stream.component import Component

CATALOGUE = "catalogue.parquet"
OWN = ""  # the name of a bundle's own ranker, which no request can give to another


def write_bundle(ranker: Ranker, state: SharedState, intake: Intake, folder: Path) -> None:
    """The ranker, and the baselines beside it."""
    stream, catalogue = state.stream, state.stream.catalogue
    held = {file.name for file in folder.glob("*")}
    if folder.is_file() or not held <= {MANIFEST, ARRAYS, CATALOGUE}:
        raise CitydeskError(f"{folder} holds other data. Save the bundle to a folder of its own.")
    rankers = {OWN: ranker} | {n: r for n, r in state.rankers.items() if n in BASELINES}
    parts = {name: [r.fusion, *r.extractor.components] for name, r in rankers.items()}
    components: list[Component] = list(dict.fromkeys(c for own in parts.values() for c in own))
    described = {
        name: {"components": list(map(components.index, parts[name]))}
        | {"context": one.extractor.context, "about": one.about.model_dump()}
        for name, one in rankers.items()
    }
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        draft = Path(scratch, "bundle")
        draft.mkdir()
        catalogue.to_frame().to_parquet(draft / CATALOGUE)
        save_components(
            components,
            draft,
            about=ranker.about.model_dump(),
            rankers=described,
            as_of=stream.newest,
            clicks_add=intake.clicks_add,
            withdrawn_early=list(intake.withdrawn_early),
            days=stream.days,
            context=stream.context,
            categories=catalogue.categories.names,
            subcategories=catalogue.subcategories.names,
        )
        if folder.exists():
            folder.rename(Path(scratch, "replaced"))
        draft.rename(folder)
