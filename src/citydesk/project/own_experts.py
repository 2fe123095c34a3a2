"""A project's own experts: the list EXPERTS in its own_experts.py."""

import sys
import traceback
from collections.abc import Iterable, Iterator
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType

import numpy as np

from citydesk.data.arrays import Array
from citydesk.errors import CitydeskError
from citydesk.experts.expert import Expert
from citydesk.fusion.features import FeatureExtractor, Features
from citydesk.project.folder import Project
from citydesk.stream.component import Component


def own_experts(project: Project | None) -> list[Expert]:
    """Importing the file also lets bundles that hold these experts load."""
    if project is None or not project.own_experts.exists():
        return []
    experts = getattr(_import(project.own_experts), "EXPERTS", None)
    if not isinstance(experts, list) or not all(isinstance(one, Expert) for one in experts):
        raise CitydeskError("own_experts.py must set EXPERTS to a list, such as [MyExpert()].")
    return experts


def checked(
    examples: Iterable[tuple[Features, Array]], extractor: FeatureExtractor
) -> Iterator[tuple[Features, Array]]:
    """The same examples, unless an own expert gives a score that would silence it in training."""
    own = [expert for expert in extractor.experts if type(expert).__module__ == "own_experts"]
    for features, targets in examples:
        for expert in own:
            scores = features.columns(tuple(expert.signals))[:, features.candidates >= 0]
            bad = scores[np.isinf(scores) if expert.abstains else ~np.isfinite(scores)]
            if len(bad):
                raise CitydeskError(
                    f"{type(expert).__name__} in own_experts.py gave the score {bad[0]}. Scores "
                    "must be finite. For no opinion, set `abstains = True` and give NaN."
                )
        yield features, targets


def _import(file: Path) -> ModuleType:
    before = {name: kind for name, kind in Component.kinds.items() if kind.__module__ == file.stem}
    spec = spec_from_file_location(file.stem, file)
    assert spec
    module = sys.modules[file.stem] = module_from_spec(spec)
    try:
        # From its source each time: a cached copy can miss an edit made within the same second.
        exec(compile(file.read_bytes(), file, "exec"), vars(module))
    except Exception as error:
        Component.kinds.update(before)
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f", line {frame.lineno}" for frame in frames if frame.filename == str(file)]
        place = file.name + "".join(lines[-1:])
        raise CitydeskError(f"{place}: {type(error).__name__}: {error}. Correct it.") from error
    return module
