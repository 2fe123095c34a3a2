"""The experts behind the gated ranker, and every kind of component that a bundle may hold."""

from collections.abc import Sequence
from dataclasses import replace

from citydesk.data.context import REFERRER
from citydesk.experts.audiences import Audiences
from citydesk.experts.click_shares import ClickShares
from citydesk.experts.expert import Expert
from citydesk.experts.exposure import Exposure
from citydesk.experts.newest import Newest
from citydesk.experts.popularity import Popularity
from citydesk.experts.referrers import Referrers
from citydesk.experts.related.expert import Related
from citydesk.experts.rules import SessionRules
from citydesk.experts.sasrec.expert import SASRec
from citydesk.experts.sknn import SKNN
from citydesk.experts.taste import Taste
from citydesk.experts.timing import Timing
from citydesk.experts.transitions import Transitions
from citydesk.experts.trending import Recency, Trending
from citydesk.experts.vectors import LiveVectors
from citydesk.fusion.blend import Blend
from citydesk.fusion.methods import FUSIONS

__all__ = [
    "FUSIONS",
    "SKNN",
    "Blend",
    "Newest",
    "Recency",
    "SessionRules",
    "Trending",
    "live_experts",
]


def live_experts(
    trunk: SASRec, context: tuple[str, ...], without: Sequence[str] = ()
) -> list[Expert]:
    """The gated ranker's experts, less the families left out."""
    trunk = replace(trunk, popularity=None)  # the ranker sees live popularity for itself
    if "segments" in without:
        trunk = replace(
            trunk, heads=(), weights=trunk.weights | {"segments": trunk.weights["segments"][:0]}
        )
    experts = [
        Popularity(),
        ClickShares(),
        Timing(),
        Exposure(),
        Transitions(),
        Audiences(context),
        *[Referrers()] * (REFERRER in context),
        LiveVectors(),
        Taste(),
        Related(),
        trunk,
    ]
    return [expert for expert in experts if expert.signals[0].split(":")[0] not in without]
