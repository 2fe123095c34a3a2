"""The search for the gated ranker's settings, which the fusion stage and `citydesk tune` share."""

from typing import TYPE_CHECKING, Any

from citydesk.errors import CitydeskError
from citydesk.fusion.features import FeatureExtractor
from citydesk.fusion.settings import GatedSettings
from citydesk.hashing import digest
from citydesk.pipelines.inputs import Inputs
from citydesk.project.folder import Project
from citydesk.project.params import Params
from citydesk.tuning.tuned import read_best_params

if TYPE_CHECKING:
    from citydesk.tuning.search import Search

GATED = "gated"
FIXED = ("questions", "candidates", "without")  # they decide the examples, which all trials share


def kept_findings(project: Project, params: Params) -> dict[str, Any]:
    """What `citydesk tune` found, less each setting that was changed or left the space since."""
    best, now = read_best_params(project), params.fusion.gated.model_dump()
    return {
        name: value
        for name, value in best.gated.items()
        if name in params.tuning.of_gated().space and now[name] == best.gated_instead_of.get(name)
    }


def search_gated(
    project: Project,
    inputs: Inputs,
    extractor: FeatureExtractor,
    more: int = 0,
    timeout: float | None = None,
) -> Search[GatedSettings]:
    from citydesk.evaluation.gated_objective import gated_objective, gated_task
    from citydesk.tuning.search import search

    params, tuning = inputs.params, inputs.params.tuning.of_gated()
    if not tuning.space:
        raise CitydeskError(
            "tuning.space has no setting of the gated ranker. Add one, like `gated.width: [16]`."
        )
    if fixed := [name for name in FIXED if name in tuning.space]:
        raise CitydeskError(f"gated.{fixed[0]} cannot be searched. Remove it from tuning.space.")
    default, device = params.fusion.gated, params.compute.device
    saved = kept_findings(project, params)
    files = project.clicks, project.articles, project.windows, project.experts
    code = project.inputs / "code/fusion", project.inputs / "own_experts"
    return search(
        gated_objective,
        gated_task(inputs.log, inputs.windows, extractor, default, params.seed, device),
        default,
        name=GATED,
        key=digest(*files, *code, *params.experts.context, str(params.fusion.candidates)),
        tuning=tuning,
        compute=params.compute,
        seed=params.seed,
        folder=project.journals,
        more=more,
        timeout=timeout,
        also_try=[saved] if saved else [],
    )
