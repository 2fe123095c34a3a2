"""The features that the fusions are fitted and evaluated on."""

from citydesk.fusion.features import FeatureExtractor
from citydesk.pipelines.inputs import Inputs
from citydesk.project.folder import Project
from citydesk.project.own_experts import own_experts
from citydesk.recommender.kinds import live_experts
from citydesk.recommender.storage import load_components
from citydesk.stream.retrieval import Retriever

FEWEST_FOR_TRUNK = 5000  # training clicks


def is_too_small(inputs: Inputs) -> bool:
    """For SASRec to know anything that the live signals do not."""
    return len(inputs.log.before(inputs.windows.fusion).counted()) < FEWEST_FOR_TRUNK


def feature_extractors(project: Project, inputs: Inputs) -> list[FeatureExtractor]:
    """That of every live signal, and that of the segments' experts, under one candidate rule."""
    (trunk, *by_segment), _ = load_components(project.experts)
    settings, context = inputs.params.fusion, inputs.log.context_columns
    without = [*settings.gated.without, *["sasrec"] * is_too_small(inputs)]
    live = live_experts(trunk, context, without) + own_experts(project)
    return [
        FeatureExtractor(Retriever(settings.candidates), e, context) for e in (live, by_segment)
    ]
