"""A live model's state in one private file, so that a start replays only what came after it.

It is a cache. One that is damaged, or made from anything but today's inputs, is not used.
"""

import io
import json
import logging
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from citydesk.data.arrays import Array, Arrays
from citydesk.data.catalogue import Catalogue
from citydesk.data.vocabulary import Vocabulary
from citydesk.recommender.ranker import BASELINES
from citydesk.recommender.recommender import Recommender
from citydesk.recommender.waiting import WaitingClick
from citydesk.store.live_model import LiveModel, Progress
from citydesk.stream.component import Component
from citydesk.stream.histories import Links
from citydesk.stream.stream import Stream

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Snapshot:
    """A copy that the model's further life does not change."""

    key: str  # a digest of all that the model was loaded from
    progress: Progress
    details: dict[str, Any]
    articles: pd.DataFrame
    arrays: Arrays

    @classmethod
    def of(cls, live: LiveModel, key: str) -> Snapshot:
        model, stream, catalogue = live.model, live.model.stream, live.model.catalogue
        details = {
            "as_of": stream.as_of,
            "newest": stream.newest,
            "days": stream.days,
            "has_log": stream.has_log,
            "reads": stream.histories.size,
            "readers": list(stream.readers.names),
            "categories": list(catalogue.categories.names),
            "subcategories": list(catalogue.subcategories.names),
            "clicks_add": model.intake.clicks_add,
            "withdrawn_early": list(model.intake.withdrawn_early),
            "waiting": [list(model.waiting), model.waiting.newest],
        }
        arrays = {"by_publication": catalogue.by_publication, **stream.histories.links._asdict()}
        for position, component in enumerate(_components(model)):
            arrays |= {f"{position}/{name}": array for name, array in component.state().items()}
        copies = {name: np.array(array) for name, array in arrays.items()}
        with live.desk.lifted():  # a start lays the desk's corrections over it again
            articles = catalogue.to_frame().copy()
        return cls(key, live.progress, details, articles, copies)

    def model_from(self, weights: Recommender) -> Recommender:
        """`weights` is the same version, just loaded. It is used up."""
        kept, arrays = self.details, self.arrays
        catalogue = Catalogue.from_frame(self.articles, kept["categories"], kept["subcategories"])
        catalogue.by_publication = arrays["by_publication"]
        stream = Stream(catalogue, weights.stream.context, kept["as_of"], tuple(kept["days"]))
        stream.newest, stream.has_log = kept["newest"], kept["has_log"]
        stream.readers = Vocabulary(kept["readers"])
        stream.histories.links = Links(*(arrays[name] for name in Links._fields))
        stream.histories.size = kept["reads"]
        for position, component in enumerate(_components(weights)):
            component.restore({name: arrays[f"{position}/{name}"] for name in component.state()})
        model = Recommender(stream, weights.state.rankers, kept["clicks_add"])
        model.load_ranker = weights.load_ranker
        stream.replace_reads(model.state.consumers)
        model.withdraw(kept["withdrawn_early"])
        clicks, newest = kept["waiting"]
        model.waiting.add((WaitingClick._make([*one[:3], tuple(one[3])]) for one in clicks), newest)
        return model

    def save(self, path: Path) -> None:
        texts = {"header": [self.key, self.progress], "details": self.details}
        members = {name: _array(json.dumps(value).encode()) for name, value in texts.items()}
        members["articles"] = _array(self.articles.to_parquet())
        draft = path.with_suffix(".draft")
        try:
            # It says who read what.
            with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                np.savez(file, allow_pickle=False, **members, **self.arrays)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)

    @classmethod
    def read(cls, path: Path, key: str) -> Snapshot | None:
        if not (progress := progress_of(path, key)):
            return None
        try:
            with np.load(path) as file:  # a ZIP file, which has checksums
                arrays = dict(file)
            details = json.loads(arrays.pop("details").tobytes())
            articles = pd.read_parquet(io.BytesIO(arrays.pop("articles").tobytes()))
        except Exception as error:  # damage can show as nearly any error
            log.warning(
                "The snapshot is damaged (%s), so the store is replayed.", type(error).__name__
            )
            return None
        return cls(key, progress, details, articles, arrays)


def progress_of(path: Path, key: str) -> Progress | None:
    """How far the snapshot has got, if there is one and it has this key."""
    try:
        with np.load(path) as file:
            own_key, progress = json.loads(file["header"].tobytes())
    except Exception:
        return None
    return Progress(*progress) if own_key == key else None


def delete_snapshot(path: Path) -> None:
    for file in (path, path.with_suffix(".draft")):
        file.unlink(missing_ok=True)


def _components(model: Recommender) -> list[Component]:
    rankers = (model.state.rankers[name] for name in (model.default, *BASELINES))
    return list(dict.fromkeys(one for ranker in rankers for one in ranker.extractor.components))


def _array(content: bytes) -> Array:
    return np.frombuffer(content, np.uint8)
